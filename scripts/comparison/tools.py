"""The command lines of Helm and kubemeld."""

import json
import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from chart import Chart
from server import Cluster

Result = subprocess.CompletedProcess[str]
TIMEOUT = "60s"


@dataclass
class Tool(ABC):
    """A program that deploys charts to a cluster of its own."""

    program: Path
    cluster: Cluster
    # Holds the `helm` that both tools use.
    helm_folder: Path

    @abstractmethod
    def deploy(self, chart: Chart, step: str, scratch: Path) -> Result:
        """Installs or upgrades the chart, with the values of that step."""

    def run(self, arguments: list[str], chart: Chart, scratch: Path) -> Result:
        """Runs the program with none of the user's settings, so that it knows no other cluster."""
        environment = {
            "PATH": f"{self.helm_folder}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(scratch),
            "KUBECONFIG": str(self.cluster.kubeconfig),
        }
        command = [str(self.program), *arguments, "--kubeconfig", str(self.cluster.kubeconfig), "-n", chart.name]
        return subprocess.run(
            command, env=environment, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )


class Helm(Tool):
    def deploy(self, chart: Chart, step: str, scratch: Path) -> Result:
        values = scratch / "values.json"
        values.write_text(json.dumps(chart.values[step]))
        flags = ["--reset-values", "--values", str(values), "--timeout", TIMEOUT]
        return self.run(["upgrade", "--install", chart.name, str(chart.folder), *flags], chart, scratch)


class Kubemeld(Tool):
    def deploy(self, chart: Chart, step: str, scratch: Path) -> Result:
        config = write_config(chart, step, scratch)
        return self.run(["update", str(config), "--gc-tag", chart.name, "--timeout", TIMEOUT], chart, scratch)

    def diff(self, chart: Chart, step: str, scratch: Path) -> Result:
        config = write_config(chart, step, scratch)
        return self.run(["diff", str(config), "--gc-tag", chart.name], chart, scratch)


def write_config(chart: Chart, step: str, scratch: Path) -> Path:
    """Writes the Jsonnet file that renders the chart with the values of that step."""
    release = json.dumps(chart.name)
    path = json.dumps(os.path.relpath(chart.folder, scratch.resolve()))
    values = json.dumps(chart.values[step])
    config = scratch / "main.jsonnet"
    config.write_text(f"std.native('helmTemplate')({release}, {path}, {{calledFrom: std.thisFile, values: {values}}})\n")
    return config
