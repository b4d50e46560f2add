"""Times kubemeld beside kubectl's server-side apply and the floor, which is the bare requests.

`compare` runs them at each distance, and kubemeld also with a collection tag.
`cases` times kubemeld alone where it could slow down:
an empty cache, a crowded cluster and a huge diff. `render`, which has its own --help, times it beside go-jsonnet.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from environments import go_jsonnet_command, write_project
from server import Request, Server, running

KUBEMELD = str(Path(os.environ["KUBEMELD"]).resolve())
KUBECTL = str(Path(os.environ["KUBEBUILDER_ASSETS"]) / "kubectl")
PHASES = ["create", "unchanged", "change", "diff"]
Figures = dict[str, float]


def fleet(shops: int, release: int = 1) -> list[str]:
    return [str(Path(__file__).parent / "fleet.jsonnet"), f"--tla-code=shops={shops}", f"--tla-code=release={release}"]


def rendered(shops: int, release: int = 1) -> list[Any]:
    return list(json.loads(subprocess.check_output([KUBEMELD, "eval", "-o", "json", *fleet(shops, release)])))


def collection(obj: Any, scoped: bool = True) -> str:
    version = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
    namespace = obj["metadata"].get("namespace") if scoped else None
    return f"{version}{f'/namespaces/{namespace}' if namespace else ''}/{obj['kind'].lower()}s"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(server: Server, command: list[str]) -> tuple[float, float]:
    """The seconds and the peak MiB of one command. GNU time measures that, since a child of ours inherits our peak."""
    env = {"PATH": os.environ["PATH"], "HOME": str(server.folder), "KUBECONFIG": str(server.kubeconfig)}
    peak = server.folder / "peak"
    start = time.perf_counter()
    done = subprocess.run(["time", "-f%M", "-o", peak, *command], env=env, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(command)}: {done.stderr[-500:]}")
    return elapsed, int(peak.read_text()) / 1024


def time_phases(server: Server, commands: list[list[str]]) -> Figures:
    times, peaks = zip(*(run(server, command) for command in commands))
    return {**dict(zip(PHASES, times)), "peak MiB": max(peaks)}


def time_kubemeld(server: Server, shops: int, *flags: str) -> Figures:
    steps = [("update", 1), ("update", 1), ("update", 2), ("diff", 2)]
    return time_phases(server, [[KUBEMELD, verb, *fleet(shops, release), *flags] for verb, release in steps])


def time_tagged(server: Server, shops: int) -> Figures:
    return time_kubemeld(server, shops, "--gc-tag=fleet")


def time_kubectl(server: Server, shops: int) -> Figures:
    for release in (1, 2):
        manifest = {"apiVersion": "v1", "kind": "List", "items": rendered(shops, release)}
        (server.folder / f"{release}.json").write_text(json.dumps(manifest))
    steps = [("apply", 1), ("apply", 1), ("apply", 2), ("diff", 2)]
    return time_phases(server, [[KUBECTL, verb, "--server-side", f"-f={server.folder}/{n}.json"] for verb, n in steps])


def time_floor(server: Server, shops: int) -> Figures:
    objects = rendered(shops)
    posts = [[("POST", collection(o), o) for o in objects if (o["kind"] == "Namespace") == first] for first in (True, False)]
    lists = [("GET", path, None) for path in {collection(obj, scoped=False) for obj in objects}]
    return {"create": seconds(lambda: server.send(*posts)), "unchanged": seconds(lambda: server.send(lists))}


def compare(shops: int, rtt_ms: int, repeat: int, names: list[str]) -> None:
    tools: dict[str, Callable[[Server, int], Figures]] = {
        "floor": time_floor,
        "kubectl": time_kubectl,
        "kubemeld": time_kubemeld,
        "tagged": time_tagged,
    }
    runs: dict[str, list[Figures]] = {name: [] for name in names}
    for name in names * repeat:
        with running(rtt_ms) as server:
            runs[name].append(tools[name](server, shops))
    columns = [*PHASES, "peak MiB"]
    print(f"{f'{shops * 5} objects, {rtt_ms} ms away':28}" + "".join(f"{column:>11}" for column in columns))
    for name, figures in runs.items():
        cells = (f"{statistics.median(f[column] for f in figures):.3f}" if column in figures[0] else "" for column in columns)
        print(f"{name:28}" + "".join(f"{cell:>11}" for cell in cells), flush=True)


def definition(n: int) -> Request:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": f"g{n}.example.test",
        "scope": "Namespaced",
        "names": {"kind": "Thing", "plural": "things"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    body = {"metadata": {"name": f"things.g{n}.example.test"}, "spec": spec}
    return "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body


def cases(shops: int) -> None:
    def report(label: str, server: Server, command: list[str], cold: bool = False) -> None:
        samples = []
        for _ in range(9):
            if cold:
                shutil.rmtree(server.folder / ".cache")
            samples.append(run(server, [KUBEMELD, *command]))
        elapsed, peak = (statistics.median(column) for column in zip(*samples))
        print(f"{label:64}{elapsed:8.3f} s{peak:6.0f} MiB", flush=True)

    def deployed(server: Server, count: int) -> list[str]:
        run(server, [KUBEMELD, "update", *fleet(count)])
        return ["update", *fleet(count)]

    for rtt_ms in (0, 30):
        with running(rtt_ms) as server:
            for count in (2, shops):
                update = deployed(server, count)
                report(f"{count * 5} unchanged objects, {rtt_ms} ms away", server, update)
                report("  with an empty cache", server, update, cold=True)
    foreign = [{"metadata": {"name": f"other-{n}"}, "data": {"blob": os.urandom(15_000).hex()}} for n in range(5000)]
    crowds = {
        "300 unrelated CRDs": [definition(n) for n in range(300)],
        "5,000 foreign ConfigMaps of 150 MB": [("POST", "/api/v1/namespaces/region-0/configmaps", o) for o in foreign],
    }
    for label, requests in crowds.items():
        with running() as server:
            updates = {count: deployed(server, count) for count in (2, 20)}
            for count, update in updates.items():
                report(f"{count * 5} unchanged objects", server, update)
            server.send(requests)
            # The server goes on digesting them for a while.
            time.sleep(15)
            for count, update in updates.items():
                report(f"{count * 5} unchanged objects, beside {label}", server, update)
    with running() as server:
        text = "std.lines(['%s line %d' % [std.extVar('word'), n] for n in std.range(1, 20000)])"
        config = f"--exec={{apiVersion: 'v1', kind: 'ConfigMap', metadata: {{name: 'big'}}, data: {{file: {text}}}}}"
        run(server, [KUBEMELD, "update", config, "-Vword=old"])
        report("diff of 20,000 lines, all rewritten", server, ["diff", "--exit-zero", config, "-Vword=new"])


def environments(count: int, repeat: int) -> None:
    """Many environments in one run, beside the same objects as one config, and beside go-jsonnet on every core."""
    with running() as server:
        root, kubemeld = server.folder / "project", os.environ["KUBEMELD"]
        write_project(root, count, f"https://127.0.0.1:{server.port}")
        run(server, [kubemeld, "update", str(root / "all.jsonnet")])
        each, names = str(root / "environments"), "{{env.spec.namespace}}/{{.kind}}-{{.metadata.name}}"
        commands = {
            "export": [kubemeld, "export", str(root / "out"), each, "-r", "--format", names],
            "diff, one config": [kubemeld, "diff", str(root / "all.jsonnet")],
            "diff --each": [kubemeld, "diff", "--each", each],
        }
        samples: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
        for name in list(commands) * repeat:
            shutil.rmtree(root / "out", ignore_errors=True)
            samples[name].append(run(server, commands[name]))
        samples["go-jsonnet"] = [run(server, go_jsonnet_command(root))]
    print(f"{f'{count} environments':20}{'seconds':>10}{'peak MiB':>10}")
    for name, runs in samples.items():
        elapsed, peak = (statistics.median(column) for column in zip(*runs, strict=True))
        print(f"{name:20}{elapsed:10.2f}{peak:10.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("mode", nargs="?", choices=["compare", "cases", "environments"], default="compare")
    parser.add_argument("--objects", type=int, default=1000)
    parser.add_argument("--count", type=int, default=100, help="how many environments")
    parser.add_argument("--rtt", type=int, nargs="+", default=[0, 30], help="distances, in ms")
    parser.add_argument("--repeat", type=int, default=1, help="report the median of this many runs")
    tools = ["floor", "kubectl", "kubemeld", "tagged"]
    parser.add_argument("--tools", nargs="+", choices=tools, default=tools)
    args = parser.parse_args()
    if args.mode == "cases":
        return cases(args.objects // 5)
    if args.mode == "environments":
        return environments(args.count, args.repeat)
    for rtt_ms in args.rtt:
        compare(args.objects // 5, rtt_ms, args.repeat, args.tools)


if __name__ == "__main__":
    main()
