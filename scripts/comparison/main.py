"""Deploys each chart with Helm and with kubemeld, and compares what the two clusters then hold.

A chart is installed, deployed again with the same values, and upgraded. These files may lie beside its folder:

  CHART.install.json   the values of the install and the repeat
  CHART.upgrade.json   all the values of the upgrade; without it there is no upgrade
  CHART.before.json    an array of objects to create first, such as a CRD that the chart looks for

A value counts as generated only if two runs of Helm differ in it. kubemeld's must then have the same
shape, and change at the same steps. KUBEMELD names the program to test, by default a new release build.
The exit code is 1 if anything differs.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chart import Chart, read_chart
from differences import Comparison, may_have_generated_values
from server import running
from steps import run_steps
from summary import Summary
from tools import Helm, Kubemeld


def program(name: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return Path(found).absolute()


def chart_folder(name: str) -> Path:
    folder = Path(os.path.abspath(name))
    if not (folder / "Chart.yaml").is_file():
        raise argparse.ArgumentTypeError(f"{name} has no Chart.yaml")
    return folder


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("helm-comparison", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("charts", metavar="CHART", nargs="+", type=chart_folder, help="a folder, with its dependencies")
    parser.add_argument("--helm", metavar="PATH", type=program, default="helm", help="the helm that both tools use")
    arguments = parser.parse_args()
    try:
        arguments.kubemeld = program(os.environ["KUBEMELD"])
    except argparse.ArgumentTypeError as error:
        parser.error(f"KUBEMELD: {error}")
    return arguments


def compare(chart: Chart, helm: Helm, kubemeld: Kubemeld) -> Comparison:
    """Runs both tools side by side, and Helm once more if the chart may generate values."""
    with ThreadPoolExecutor() as pool:
        theirs, ours = pool.map(run_steps, [helm, kubemeld], [chart, chart])
    theirs_again = run_steps(helm, chart) if may_have_generated_values(theirs, ours) else {}
    return Comparison(theirs, theirs_again, ours)


def main() -> int:
    arguments = parse_arguments()
    charts = [read_chart(folder) for folder in arguments.charts]
    summary = Summary()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "helm").symlink_to(arguments.helm)
        with running(folder / "for-helm") as one, running(folder / "for-kubemeld") as other:
            helm = Helm(arguments.helm, one, folder)
            kubemeld = Kubemeld(arguments.kubemeld, other, folder)
            for chart in charts:
                start = time.monotonic()
                comparison = compare(chart, helm, kubemeld)
                summary.print_chart(chart.name, comparison, time.monotonic() - start)
    summary.print_totals()
    return 1 if summary.kinds else 0


if __name__ == "__main__":
    sys.exit(main())
