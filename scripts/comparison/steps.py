"""Takes a chart through its steps with one tool, and records what each step leaves."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import audit
import objects
from chart import Chart
from fields import Fields, fields_of
from kubelet import completing_hooks
from objects import Key
from tools import Kubemeld, Result, Tool

# What `kubemeld diff` must exit with, just before these steps.
DIFF_EXIT_CODES = {"repeat": 0, "upgrade": 10}


@dataclass
class Step:
    result: Result
    # The objects that the tool has created or changed, in this step or an earlier one.
    objects: dict[Key, Fields]
    hooks: list[Key]
    writes: list[audit.Write]
    diff: Result | None


# The steps by name, up to the first that has failed.
Run = dict[str, Step]


def run_steps(tool: Tool, chart: Chart) -> Run:
    """Runs the steps in a new namespace, and then deletes all that is new in the cluster."""
    cluster = tool.cluster
    original = objects.list_all(cluster)
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": chart.name}}
    for manifest in [namespace, *chart.prerequisites]:
        objects.create(cluster, manifest, chart.name)
    before = {key: fields_of(key, stored) for key, stored in objects.list_all(cluster).items()}
    run: Run = {}
    with tempfile.TemporaryDirectory() as scratch, completing_hooks(cluster):
        for name in chart.values:
            run[name] = run_step(tool, chart, name, Path(scratch), before)
            if run[name].result.returncode:
                break
    objects.delete_all_but(cluster, original)
    return run


def run_step(tool: Tool, chart: Chart, name: str, scratch: Path, before: dict[Key, Fields]) -> Step:
    """Runs one step. `before` is what the cluster held before the install."""
    start = audit.position(tool.cluster)
    diff = tool.diff(chart, name, scratch) if isinstance(tool, Kubemeld) and name in DIFF_EXIT_CODES else None
    result = tool.deploy(chart, name, scratch)
    stored = objects.list_all(tool.cluster)
    writes = audit.writes_since(tool.cluster, start)
    after = {key: fields_of(key, each) for key, each in stored.items() if not key.is_record()}
    written = {key: fields for key, fields in after.items() if fields != before.get(key)}
    return Step(result, written, audit.hooks_run(writes, stored), writes, diff)
