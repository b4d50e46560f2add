"""Times `diff --against --each` of a large fleet, after a change to one environment and after a change to all."""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from environments import write_project
from offline import run

# The command asks no server. Should it try, it finds this port closed.
SERVER = "https://127.0.0.1:1"


def environment_code(name: str) -> str:
    """Two namespaces of 26 objects."""
    return f"local app = import 'app.libsonnet'; app('{name}') + app('{name}-b')"


def commit_project(root: Path, count: int) -> None:
    write_project(root, count, SERVER)
    for folder in (root / "environments").iterdir():
        (folder / "main.jsonnet").write_text(environment_code(folder.name))
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.test"]
    for command in (["init", "--quiet"], ["add", "."], [*identity, "commit", "--quiet", "--message=Base"]):
        subprocess.run(["git", *command], cwd=root, check=True)


def replace_in(file: Path, old: str, new: str) -> None:
    text = file.read_text()
    assert old in text, file
    file.write_text(text.replace(old, new))


def report(label: str, binaries: dict[str, str], repeat: int) -> None:
    arguments = ["diff", "--against=HEAD", "--each", "environments", "--exit-zero"]
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in binaries}
    for name in list(binaries) * repeat:
        samples[name].append(run([binaries[name], *arguments]))
    for name, runs in samples.items():
        elapsed, peak = (statistics.median(column) for column in zip(*runs, strict=True))
        print(f"{label:32}{name:10}{elapsed:10.2f}{peak:10.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench against", description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many environments, each of 52 objects")
    parser.add_argument("--baseline", metavar="BINARY", help="another kubemeld to time")
    parser.add_argument("--repeat", type=int, default=3, help="report the median of this many runs")
    args = parser.parse_args()
    if args.count < 1 or args.repeat < 1:
        parser.error("--count and --repeat must be at least 1")

    binaries = {"kubemeld": os.environ["KUBEMELD"]}
    if args.baseline:
        binaries["baseline"] = str(Path(args.baseline).resolve())
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        commit_project(root, args.count)
        os.chdir(root)
        print(f"{'what has changed':42}{'seconds':>10}{'peak MiB':>10}")
        replace_in(root / "environments/team-1/main.jsonnet", "team-1-b", "team-1-c")
        report("one environment", binaries, args.repeat)
        replace_in(root / "lib/fleet.jsonnet", "example.test/shop:", "example.test/store:")
        report("every Deployment", binaries, args.repeat)
        replace_in(root / "lib/fleet.jsonnet", "tier: 'storefront'", "tier: 'shop'")
        report("every object but Namespaces", binaries, args.repeat)


if __name__ == "__main__":
    main()
