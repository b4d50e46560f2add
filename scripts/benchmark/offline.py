"""Times `validate` with no cluster beside `show`, and with --baseline shows what a run that uses none of it pays."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(command: list[str]) -> tuple[float, float]:
    """The seconds and the peak MiB."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        timed = ["time", "-f%M", "-o", peak.name, *command]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
        elapsed = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{' '.join(command)}: {done.stderr[:1000]}")
        return elapsed, int(peak.read()) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench offline", description=__doc__)
    default = [str(Path(__file__).parent / "fleet.jsonnet"), "--tla-code=shops=200", "--tla-code=release=1"]
    parser.add_argument("input", nargs="*", default=default, help="after --, any inputs and flags; by default 1,000 objects")
    parser.add_argument("--baseline", metavar="BINARY", help="another kubemeld, whose `show` is timed too")
    parser.add_argument("--repeat", type=int, default=9, help="report the median of this many runs")
    args = parser.parse_args()

    kubemeld = os.environ["KUBEMELD"]
    commands = {"show": [kubemeld, "show"], "validate": [kubemeld, "validate", "--kube-version=1.34"]}
    commands["validate, rendering once"] = [*commands["validate"], "--repeat-eval=false"]
    if args.baseline:
        commands["show, baseline"] = [str(Path(args.baseline).resolve()), "show"]
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for name in list(commands) * max(args.repeat, 1):
        samples[name].append(run([*commands[name], *args.input]))
    print(f"{'':26}{'seconds':>10}{'peak MiB':>10}")
    for name, runs in samples.items():
        elapsed, peak = (statistics.median(column) for column in zip(*runs, strict=True))
        print(f"{name:26}{elapsed:10.3f}{peak:10.0f}")


if __name__ == "__main__":
    main()
