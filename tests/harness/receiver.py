"""A server that takes pushes and answers as it is told, and readers of both protocols' bodies."""

import gzip
import ssl
import struct
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import pprof


@dataclass(frozen=True)
class Answer:
    status: int = 200  # 0 hangs until the receiver closes
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class Push:
    time_s: float
    path: str
    headers: Message
    body: bytes
    status: int


@dataclass(frozen=True)
class Series:
    labels: dict[str, str]
    profile: pprof.Profile


class Receiver:
    """Gives the answers of `script` in turn, and then `default`."""

    def __init__(self, script: Sequence[Answer] = (), default: Answer = Answer(),
                 tls: ssl.SSLContext | None = None) -> None:
        self.script, self.default = list(script), default
        self.pushes: list[Push] = []
        self._is_closing = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                receiver._answer(self)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _answer(self, request: BaseHTTPRequestHandler) -> None:
        body = request.rfile.read(int(request.headers["Content-Length"]))
        answer = self.script.pop(0) if self.script else self.default
        self.pushes.append(Push(time.monotonic(), request.path, request.headers, body,
                                answer.status))
        if not answer.status:
            self._is_closing.wait()
            return
        request.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(answer.body)

    def accepted(self) -> list[Push]:
        return [push for push in self.pushes if push.status == 200]

    def __enter__(self) -> "Receiver":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing.set()
        self._server.shutdown()
        self._server.server_close()


def _text(message: pprof.Message, number: int) -> str:
    return b"".join(message.fields[number]).decode()


def read_pyroscope(body: bytes) -> Iterator[Series]:
    for series in pprof.Message(body).messages(1):
        labels = {_text(label, 1): _text(label, 2) for label in series.messages(1)}
        for payload in series.messages(2):
            yield Series(labels, pprof.decode(payload.fields[1][0]))


def read_otlp(body: bytes) -> Iterator[Series]:
    request = pprof.Message(gzip.decompress(body))
    [tables] = request.messages(2)
    locations, functions, attributes, stacks = (list(tables.messages(n)) for n in (2, 3, 6, 7))
    strings = [text.decode() for text in tables.fields[5]]

    def value_of(pair: pprof.Message) -> str:
        [value] = pair.messages(2)
        return _text(value, 1)

    def read_sample(sample: pprof.Message) -> pprof.Sample:
        frames = [pprof.Frame(strings[functions[line.number(1)].number(1)], "", 0, "", 0)
                  for index in stacks[sample.number(1)].numbers(1)
                  for line in locations[index].messages(3)]
        return pprof.Sample(tuple(reversed(frames)), tuple(sample.numbers(4)),
                            {strings[attributes[index].number(1)]: value_of(attributes[index])
                             for index in sample.numbers(2)})

    for entry in request.messages(1):
        [resource], [scope] = entry.messages(1), entry.messages(2)
        labels = {_text(pair, 1): value_of(pair) for pair in resource.messages(1)}
        for profile in scope.messages(2):
            types = [f"{strings[item.number(1)]}/{strings[item.number(2)]}"
                     for item in profile.messages(1)]
            yield Series(labels, pprof.Profile(
                types, list(map(read_sample, profile.messages(2))),
                struct.unpack("<Q", profile.fields[3][0])[0], profile.number(4), []))
