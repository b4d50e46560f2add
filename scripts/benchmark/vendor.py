"""Times a command in the project of the working directory, with its libraries in `vendor` and with a warm cache alone."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from charts import seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench vendor", description=__doc__)
    parser.add_argument("arguments", nargs="+", help="the command, after --; it must need no cluster")
    parser.add_argument("--repeat", type=int, default=25, help="report the median of this many runs")
    args = parser.parse_args()
    kubemeld = os.environ["KUBEMELD"]
    project = Path.cwd()

    with tempfile.TemporaryDirectory() as name:
        environment = os.environ | {"KUBECONFIG": "/dev/null", "XDG_CACHE_HOME": f"{name}/cache"}
        copies = {title: Path(name) / str(number) for number, title in enumerate(["tracked", "ignored", "absent"])}
        for title, copy in copies.items():
            shutil.copytree(project, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", "vendor"))
            os.chdir(copy)
            subprocess.run(["git", "init", "--quiet"], check=True)
            if title != "absent":
                seconds([kubemeld, "vendor"], environment)
            if title == "tracked":
                subprocess.run(["git", "add", "--force", "vendor"], check=True)

        samples: dict[str, list[float]] = {title: [] for title in copies}
        # In turns, so that a busy spell on the machine falls on all alike. The first turn is not counted.
        for title in list(copies) * (args.repeat + 1):
            os.chdir(copies[title])
            samples[title].append(seconds([kubemeld, *args.arguments], environment))
        os.chdir(project)

    medians = {title: statistics.median(runs[1:]) for title, runs in samples.items()}
    for title, median in medians.items():
        print(f"vendor is {title:8}{median:8.3f} s{median / medians['tracked']:7.2f} x")


if __name__ == "__main__":
    main()
