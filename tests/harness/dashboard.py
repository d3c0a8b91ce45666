"""The queries of the Grafana dashboard, with its variables filled in as Grafana would."""

import json
import re
from collections.abc import Iterator
from typing import Any

from . import CHECKOUT

DEPLOY = CHECKOUT / "deploy"
MATCHER = re.compile(r'(\w+)(=~|!~|!=|=)["`]([^"`]*)["`]')


def queries(kind: str, **choices: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Gives each panel's title and target, for the data source `kind`."""
    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    values = {item["name"]: item.get("allValue") or item.get("current", {}).get("value", "")
              for item in dashboard["templating"]["list"]} | choices

    def fill(text: str) -> str:
        text = text.replace("$__rate_interval", "5m")
        return re.sub(r"\$\{(\w+)(:regex)?\}", lambda match: values[match[1]], text)

    for panel in dashboard["panels"]:
        if kind in panel.get("datasource", {}).get("type", ""):
            for target in panel["targets"]:
                yield panel["title"], json.loads(fill(json.dumps(target)))


def selects(selector: str, labels: dict[str, Any]) -> bool:
    for name, operator, wanted in MATCHER.findall(selector):
        pattern = wanted if "~" in operator else re.escape(wanted)
        if bool(re.fullmatch(pattern, labels.get(name, ""))) == operator.startswith("!"):
            return False
    return True
