"""Reads pprof's format, with no code in common with the daemon's writer."""

import gzip
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

Key = TypeVar("Key")


@dataclass(frozen=True)
class Frame:
    name: str
    file: str
    address: int
    source: str
    line: int

    @property
    def is_kernel(self) -> bool:
        return self.file == "[kernel]"


@dataclass(frozen=True)
class Sample:
    frames: tuple[Frame, ...]  # root first
    values: tuple[int, ...]
    labels: dict[str, str | int]

    @property
    def names(self) -> list[str]:
        return [frame.name for frame in self.frames]

    def calls(self, *path: str) -> bool:
        """Whether the stack holds these functions, each called directly by the one before."""
        names = self.names
        return any(tuple(names[start:start + len(path)]) == path for start in range(len(names)))


@dataclass(frozen=True)
class Profile:
    sample_types: list[str]  # as "cpu/nanoseconds"
    samples: list[Sample]
    start_ns: int
    duration_ns: int
    comments: list[str]

    @property
    def end_ns(self) -> int:
        return self.start_ns + self.duration_ns

    @property
    def range(self) -> str:
        """The parameters that ask for the same time again."""
        return f"from={self.start_ns / 1e9:.6f}&to={self.end_ns / 1e9:.6f}"

    @property
    def weight(self) -> int:
        return sum(sample.values[-1] for sample in self.samples)

    @property
    def count(self) -> int:
        return sum(sample.values[0] for sample in self.samples)

    def keep(self, is_wanted: Callable[[Sample], bool]) -> "Profile":
        return replace(self, samples=list(filter(is_wanted, self.samples)))

    def where(self, **labels: str | int) -> "Profile":
        return self.keep(lambda sample: labels.items() <= sample.labels.items())

    def under(self, *path: str) -> "Profile":
        return self.keep(lambda sample: sample.calls(*path))

    def weight_by(self, key: Callable[[Sample], Key]) -> Counter[Key]:
        weights: Counter[Key] = Counter()
        for sample in self.samples:
            weights[key(sample)] += sample.values[-1]
        return weights

    def values_of(self, label: str) -> set[str | int | None]:
        return {sample.labels.get(label) for sample in self.samples}

    def __repr__(self) -> str:
        """The heaviest stacks, which is what a failed assertion should show."""
        stacks = self.weight_by(lambda sample: " ".join(
            [str(sample.labels.get(name)) for name in ("thread", "state")]
            + [";".join(sample.names)[:600]]))
        lines = (f"{weight / 1e6:10.1f} ms {stack}\n" for stack, weight in stacks.most_common(12))
        return f"{self.weight / 1e6:.1f} ms in {self.duration_ns / 1e6:.1f} ms\n{''.join(lines)}"


def _take_varint(data: bytes, offset: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[offset]
        offset += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, offset


class Message:
    """Any protobuf message. A field of 64 bits is kept as its bytes."""

    def __init__(self, data: bytes) -> None:
        self.fields: defaultdict[int, list[Any]] = defaultdict(list)
        offset = 0
        while offset < len(data):
            tag, offset = _take_varint(data, offset)
            value, offset = (8, offset) if tag & 7 == 1 else _take_varint(data, offset)
            if tag & 7 == 0:
                self.fields[tag >> 3].append(value)
            elif tag & 7 in (1, 2) and offset + value <= len(data):
                self.fields[tag >> 3].append(data[offset:offset + value])
                offset += value
            else:
                raise ValueError(f"field {tag >> 3} is cut short or has wire type {tag & 7}")

    def number(self, field: int) -> int:
        return int(self.fields[field][-1]) if self.fields[field] else 0

    def numbers(self, field: int) -> Iterator[int]:
        for item in self.fields[field]:
            if isinstance(item, int):
                yield item
                continue
            offset = 0
            while offset < len(item):
                value, offset = _take_varint(item, offset)
                yield value

    def messages(self, field: int) -> Iterable["Message"]:
        return map(Message, self.fields[field])


def decode(compressed: bytes) -> Profile:
    """Raises on anything malformed. The numbers are the fields of pprof's profile.proto."""
    profile = Message(gzip.decompress(compressed))
    strings = [text.decode() for text in profile.fields[6]]
    files = {0: ""} | {item.number(1): strings[item.number(5)] for item in profile.messages(3)}
    functions = {item.number(1): strings[item.number(2)] for item in profile.messages(5)}
    sources = {item.number(1): strings[item.number(4)] for item in profile.messages(5)}
    locations = {
        item.number(1): [Frame(functions[line.number(1)], files[item.number(2)], item.number(3),
                               sources[line.number(1)], line.number(2))
                         for line in item.messages(4)]
        for item in profile.messages(4)
    }
    if not all(locations.values()):
        raise ValueError("a location has no name")

    def decode_sample(sample: Message) -> Sample:
        leaf_first = [frame for location in sample.numbers(1) for frame in locations[location]]
        # As in pprof itself, a number that is 0 and has no unit is no label.
        labels = {strings[label.number(1)]: strings[label.number(2)] or label.number(3)
                  for label in sample.messages(3) if any(map(label.number, (2, 3, 4)))}
        return Sample(tuple(reversed(leaf_first)), tuple(sample.numbers(2)), labels)

    return Profile(
        sample_types=[f"{strings[item.number(1)]}/{strings[item.number(2)]}"
                      for item in profile.messages(1)],
        samples=list(map(decode_sample, profile.messages(2))),
        start_ns=profile.number(9),
        duration_ns=profile.number(10),
        comments=[strings[index] for index in profile.numbers(13)],
    )
