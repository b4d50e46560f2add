"""Times the rendering of one Jsonnet program in kubemeld and in go-jsonnet, and checks that they agree."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

# Go tries the last library path first. It runs inside Python, which adds about 10 MiB, and has no natives.
GO_JSONNET = """
import _gojsonnet, sys
sys.stdout.buffer.write(_gojsonnet.evaluate_file(sys.argv[1], jpathdir=sys.argv[:1:-1]).encode())
"""


class Run(NamedTuple):
    cpu_seconds: float
    peak_mib: float
    value: str


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(name: str, command: list[str]) -> Run:
    """GNU time measures the peak, since a child of ours inherits ours. Its CPU figure is too coarse."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = cpu_of_children()
        done = subprocess.run(["time", "-f%M", "-o", peak.name, *command], capture_output=True, check=False)
        cpu = cpu_of_children() - start
        if done.returncode:
            sys.exit(f"{name}: {done.stderr.decode(errors='replace')[:1000]}")
        # The two spell numbers differently. Adding zero makes -0 the same as 0.
        value = json.loads(done.stdout, parse_int=lambda text: float(text) + 0, parse_float=lambda text: float(text) + 0)
        return Run(cpu, int(peak.read()) / 1024, json.dumps(value, sort_keys=True))


def difference(expected: str, actual: str) -> str:
    at = len(os.path.commonprefix([expected, actual]))
    return "".join(f"\n  ...{text[max(at - 60, 0) : at + 60]}..." for text in (expected, actual))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench render", description=__doc__)
    default = str(Path(__file__).parent / "platform/main.jsonnet")
    parser.add_argument("entry", nargs="?", default=default, help="by default, a platform of services and dashboards")
    parser.add_argument("-J", "--jpath", action="append", default=[], help="a library folder; the first match wins")
    parser.add_argument("--baseline", metavar="BINARY", help="another kubemeld to time")
    parser.add_argument("--repeat", type=int, default=3, help="report the median of this many runs")
    args = parser.parse_args()
    if args.repeat < 1:
        parser.error("--repeat must be at least 1")

    evaluate = ["eval", "-o", "json", *(f"-J{folder}" for folder in args.jpath), args.entry]
    commands = {"go-jsonnet": [sys.executable, "-c", GO_JSONNET, args.entry, *args.jpath]}
    commands["kubemeld"] = [os.environ["KUBEMELD"], *evaluate]
    if args.baseline:
        commands["baseline"] = [str(Path(args.baseline).resolve()), *evaluate]
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    # In turns, so that a busy spell on the machine falls on all alike.
    for name in list(commands) * args.repeat:
        runs[name].append(run(name, commands[name]))

    expected = runs["go-jsonnet"][0].value
    print(f"{'':12}{'CPU s':>10}{'peak MiB':>10}  output")
    for name, samples in runs.items():
        cpu, peak = statistics.median(s.cpu_seconds for s in samples), statistics.median(s.peak_mib for s in samples)
        print(f"{name:12}{cpu:10.3f}{peak:10.0f}  {'equal' if all(s.value == expected for s in samples) else 'DIFFERS'}")
    for sample in runs["kubemeld"]:
        if sample.value != expected:
            sys.exit(f"go-jsonnet and kubemeld differ:{difference(expected, sample.value)}")


if __name__ == "__main__":
    main()
