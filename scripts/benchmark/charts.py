"""Times a config that renders charts, beside another build of kubemeld."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from server import running


def seconds(command: list[str], environment: dict[str, str]) -> float:
    """Runs a command that must succeed. For `diff`, that means that nothing has changed."""
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)}: exit {done.returncode}: {done.stderr.decode(errors='replace')[:1000]}")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench charts", description=__doc__)
    parser.add_argument("arguments", nargs="+", help="the config and its flags, after --; it must name no server")
    parser.add_argument("--baseline", metavar="BINARY", help="another kubemeld to time")
    parser.add_argument("--repeat", type=int, default=9, help="report the median of this many runs")
    args = parser.parse_args()
    builds = {"kubemeld": os.environ["KUBEMELD"]}
    if args.baseline:
        builds["baseline"] = str(Path(args.baseline).resolve())

    with running() as server:
        environment = os.environ | {"KUBECONFIG": str(server.kubeconfig), "XDG_CACHE_HOME": str(server.folder / "cache")}
        seconds([builds["kubemeld"], "update", *args.arguments], environment)
        print(f"{'seconds':16}{''.join(f'{name:>10}' for name in builds)}")
        for verb, title in (("show", "repeated show"), ("diff", "unchanged diff")):
            samples: dict[str, list[float]] = {name: [] for name in builds}
            # In turns, so that a busy spell on the machine falls on all alike. The first turn fills the caches.
            for name in list(builds) * (args.repeat + 1):
                samples[name].append(seconds([builds[name], verb, *args.arguments], environment))
            print(f"{title:16}{''.join(f'{statistics.median(runs[1:]):10.2f}' for runs in samples.values())}")


if __name__ == "__main__":
    main()
