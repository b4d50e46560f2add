"""A chart's folder, and the files beside it that say how to deploy it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from server import Json


@dataclass
class Chart:
    # Also the name of its release, its namespace and its tag.
    name: str
    folder: Path
    # The values of each step, in the order of the steps.
    values: dict[str, Json]
    # What both clusters get before the install.
    prerequisites: list[Json]


def read_chart(folder: Path) -> Chart:
    """Reads `CHART.install.json`, `CHART.upgrade.json` and `CHART.before.json`, each of which may be missing."""

    def beside(suffix: str, default: Any) -> Any:
        file = folder.with_name(f"{folder.name}.{suffix}.json")
        return json.loads(file.read_text()) if file.exists() else default

    install = beside("install", {})
    upgrade = beside("upgrade", None)
    values = {"install": install, "repeat": install}
    if upgrade is not None:
        values["upgrade"] = upgrade
    return Chart(folder.name, folder.resolve(), values, beside("before", []))
