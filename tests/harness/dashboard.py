"""The queries of the Grafana dashboard, with its variables filled in as Grafana would."""

import json
import re
from collections.abc import Iterator
from typing import Any

from . import CHECKOUT

DEPLOY = CHECKOUT / "deploy"
MATCHER = re.compile(r'(\w+)(=~|!~|!=|=)["`]([^"`]*)["`]')


def load() -> dict[str, Any]:
    dashboard: dict[str, Any] = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    return dashboard


def _fill(query: dict[str, Any], choices: dict[str, str]) -> dict[str, Any]:
    values = {item["name"]: item.get("allValue") or item.get("current", {}).get("value", "")
              for item in load()["templating"]["list"]} | choices
    text = json.dumps(query).replace("$__rate_interval", "5m")
    filled: dict[str, Any] = json.loads(
        re.sub(r"\$\{(\w+)(:regex)?\}", lambda match: values[match[1]], text))
    return filled


def queries(kind: str, **choices: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Gives each panel's title and target, for the data source `kind`."""
    for panel in load()["panels"]:
        if kind in panel.get("datasource", {}).get("type", ""):
            for target in panel["targets"]:
                yield panel["title"], _fill(target, choices)


def lists(**choices: str) -> dict[str, tuple[str, str]]:
    """By the name of each variable that Pyroscope fills, its label and the selector that Grafana
    sends for it. Grafana has no field for a selector, and adds "{}" to the profile type."""
    filled = {item["name"]: _fill(item["query"], choices)
              for item in load()["templating"]["list"] if item["type"] == "query"}
    return {name: (query["labelName"], query["profileTypeId"] + "{}")
            for name, query in filled.items()}


def selects(selector: str, labels: dict[str, Any]) -> bool:
    for name, operator, wanted in MATCHER.findall(selector):
        pattern = wanted if "~" in operator else re.escape(wanted)
        if bool(re.fullmatch(pattern, labels.get(name, ""))) == operator.startswith("!"):
            return False
    return True
