"""What a tool has written, as the API server's audit log has it."""

import json
from typing import NamedTuple

from kubelet import is_hook
from objects import Key, Objects
from server import Cluster

WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}
# A POST to these groups asks a question, and stores nothing.
REVIEW_GROUPS = {"authentication.k8s.io", "authorization.k8s.io"}


class Write(NamedTuple):
    verb: str
    key: Key
    has_created: bool


def position(cluster: Cluster) -> int:
    """Where the log ends now."""
    return cluster.audit_log.stat().st_size if cluster.audit_log.exists() else 0


def writes_since(cluster: Cluster, start: int) -> list[Write]:
    """The writes that were asked for since that position, in order. Dry runs are left out."""
    if position(cluster) == start:
        return []
    with cluster.audit_log.open("rb") as log:
        log.seek(start)
        events = [json.loads(line) for line in log if line.endswith(b"\n")]
    writes = []
    for event in events:
        if event["stage"] != "ResponseComplete" or event["verb"] not in WRITE_VERBS or "dryRun=" in event["requestURI"]:
            continue
        target = event["objectRef"]
        key = Key(target.get("apiGroup", ""), target["resource"], target.get("namespace", ""), target.get("name", ""))
        if key.group not in REVIEW_GROUPS:
            writes.append(Write(event["verb"], key, event["responseStatus"]["code"] == 201))
    return writes


def hooks_run(writes: list[Write], stored: Objects) -> list[Key]:
    """The hooks among what a run has created, in order: those that say so, and those that it has deleted again."""
    created = [write.key for write in writes if write.has_created]
    of_the_chart = [key for key in created if not key.is_record() and not key.name.startswith("kubemeld-hooks-")]
    return [key for key in of_the_chart if key not in stored or is_hook(stored[key])]
