"""The requests that Parca and Alloy make with the configurations in deploy/scrape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

import yaml  # type: ignore[import]

from .dashboard import DEPLOY

PARAMETER = "__param_"


@dataclass
class Scrape:
    name: str
    path: str
    labels: dict[str, str]
    params: dict[str, list[str]]

    def target(self, seconds: int) -> str:
        """For the second of two hosts. Both scrapers add `seconds` to a job's own `params`, which
        all its hosts share, and only without those to a new set."""
        return self.without_time() + f"&seconds={seconds}" * (2 if self.params else 1)

    def without_time(self) -> str:
        own = {name.removeprefix(PARAMETER): [value] for name, value in self.labels.items()
               if name.startswith(PARAMETER)}
        return f"{self.path}?{urlencode(own | self.params, doseq=True)}"


def parca() -> Iterator[Scrape]:
    for job in yaml.safe_load((DEPLOY / "scrape/parca.yaml").read_text())["scrape_configs"]:
        for name, kind in job["profiling_config"]["pprof_config"].items():
            if kind["enabled"] and kind["delta"]:
                yield Scrape(name, kind["path"], job["static_configs"][0].get("labels", {}),
                             job.get("params", {}))


def alloy() -> Iterator[Scrape]:
    text = (DEPLOY / "scrape/config.alloy").read_text()
    blocks = {f"{kind}.{name}": body for kind, name, body
              in re.findall(r'^([\w.]+) "(\w+)" \{(.*?)^\}', text, re.DOTALL | re.MULTILINE)}

    def labels(body: str) -> dict[str, str]:
        source = re.search(r"targets += (\S+)\.output", body)
        return (labels(blocks[source[1]]) if source else {}) | dict(
            re.findall(r'target_label = "(\w+)"\s+replacement += "(.*?)"', body))

    for body in blocks.values():
        params = {name: [value] for name, value in re.findall(r'"(\w+)" = \["(.*?)"\]', body)}
        for name, path in re.findall(
                r'profile\.(?:custom ")?(\w+)"? \{\s+enabled = true\s+path += "(.*?)"'
                r"\s+delta += true", body):
            yield Scrape(name, path, labels(body), params)
