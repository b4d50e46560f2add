"""A generated Tanka project: many environments of 26 objects, over one library of about 1 MB."""

import json
import os
from pathlib import Path

GROUPS, FIELDS = 50, 150

# One process for each core, each with its share of the environments.
GO_JSONNET = """
import glob, os, subprocess, sys
work = "import _gojsonnet as j, sys; [len(j.evaluate_file(f, jpathdir=sys.argv[1:3])) for f in sys.argv[3:]]"
root, cores = sys.argv[1], len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
mains = sorted(glob.glob(glob.escape(root) + "/environments/*/main.jsonnet"))
shares = [[sys.executable, "-c", work, root + "/lib", root + "/vendor", *mains[n::cores]] for n in range(cores)]
sys.exit(max(abs(child.wait()) for child in [subprocess.Popen(share) for share in shares]))
"""

APP = """
local k = import 'k/main.libsonnet';
local shops = import 'fleet.jsonnet';
function(namespace) [
  object { metadata+: if object.kind == 'Namespace' then { name: namespace } else { namespace: namespace } }
  for object in shops(k.group0.withField0(5).spec.field0, 1)
]
"""


def group(number: int) -> str:
    fields = (
        f"  '#withField{n}':: {{ help: 'A mixin that gives spec.field{n} a value.' }},\n"
        f"  withField{n}(field{n}):: {{ spec+: {{ field{n}: field{n} }} }},\n"
        for n in range(FIELDS)
    )
    return f"{{ group{number}:: {{\n{''.join(fields)}}} }}\n"


def write_project(root: Path, count: int, server: str) -> None:
    """`all.jsonnet` has the objects of all environments."""
    files = {f"vendor/k/group{n}.libsonnet": group(n) for n in range(GROUPS)}
    files["vendor/k/main.libsonnet"] = " + ".join(f"(import 'group{n}.libsonnet')" for n in range(GROUPS))
    files["lib/fleet.jsonnet"] = Path(__file__).with_name("fleet.jsonnet").read_text()
    files["lib/app.libsonnet"], files["jsonnetfile.json"] = APP, "{}"
    files["all.jsonnet"] = f"[(import 'app.libsonnet')('team-' + n) for n in std.range(1, {count})]"
    for name in (f"team-{n + 1}" for n in range(count)):
        files[f"environments/{name}/main.jsonnet"] = f"(import 'app.libsonnet')('{name}')"
        files[f"environments/{name}/spec.json"] = json.dumps({"spec": {"apiServer": server, "namespace": name}})
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def go_jsonnet_command(root: Path) -> list[str]:
    return [os.environ["GO_JSONNET_PYTHON"], "-c", GO_JSONNET, str(root)]
