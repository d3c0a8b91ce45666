"""Stand-ins for real backends, which answer as their sources do. Each is a Receiver's `default`."""

import json
import threading
from collections.abc import Callable, Iterator

from .receiver import Answer, OtlpSample, Series, read_otlp


class Pyroscope:
    """Its distributor stores or refuses each series by itself. `refuse` gives a series' status, or
    None. The push API answers with the first error alone, which does not say whose it is."""

    def __init__(self, read: Callable[[bytes], Iterator[Series]],
                 refuse: Callable[[Series], int | None]) -> None:
        self.stored: list[Series] = []
        self._read, self._refuse = read, refuse
        self._lock = threading.Lock()

    def __call__(self, body: bytes) -> Answer:
        statuses = []
        with self._lock:
            for series in self._read(body):
                if status := self._refuse(series):
                    statuses.append(status)
                else:
                    self.stored.append(series)
        if not statuses:
            return Answer()
        message = {429: "push rate limit (4.0 MiB) exceeded while adding 12 KiB",
                   500: "service is unavailable"}[statuses[0]]
        return Answer(statuses[0], body=json.dumps({"message": message}).encode())


class Elastic:
    """A Collector with Elastic's exporter and no queue. It stores the profiles that it can, and
    then answers 503 for the others."""

    def __init__(self) -> None:
        self.stored: list[Series] = []

    def __call__(self, body: bytes) -> Answer:
        error = b""
        for series in read_otlp(body):
            samples = [item for item in series.profile.samples if isinstance(item, OtlpSample)]
            if series.profile.sample_types != ["samples/count"]:
                error = b'expected sampling type of  [["samples","count"]] but got'
            elif any(None in sample.frame_types for sample in samples):
                error = b"failed to get 'profile.frame.type': missing attribute"
            else:
                self.stored.append(series)
        return Answer(503, body=error) if error else Answer()
