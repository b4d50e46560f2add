"""Stands in for the kubelet and the Job controller, so that hooks succeed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from objects import path_of
from server import Cluster, Json


def is_hook(stored: Json) -> bool:
    return "helm.sh/hook" in stored["metadata"].get("annotations", {})


@contextmanager
def completing_hooks(cluster: Cluster) -> Iterator[None]:
    """Marks each hook's Job or Pod as succeeded, from a background thread."""
    stopped = threading.Event()

    def keep_completing() -> None:
        own = Cluster(cluster.folder)
        while not stopped.wait(0.2):
            complete(own, "batch/v1", "jobs", completed_job())
            complete(own, "v1", "pods", {"phase": "Succeeded"})

    thread = threading.Thread(target=keep_completing)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def completed_job() -> Json:
    """The status of a Job that has just succeeded."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    conditions = [{"type": name, "status": "True"} for name in ("SuccessCriteriaMet", "Complete")]
    return {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}


def complete(cluster: Cluster, api_version: str, resource: str, status: Json) -> None:
    """Gives this status to the resource's hooks that still run, and lets go of those that are being deleted."""
    for hook in filter(is_hook, cluster.send("GET", path_of(api_version, resource))["items"]):
        metadata = hook["metadata"]
        path = path_of(api_version, resource, metadata["namespace"], metadata["name"])
        has_succeeded = hook["status"].get("succeeded") or hook["status"].get("phase") == "Succeeded"
        if "deletionTimestamp" in metadata:
            cluster.send("PATCH", path, {"metadata": {"finalizers": None}}, tolerate=(404,))
        elif not has_succeeded:
            cluster.send("PATCH", f"{path}/status", {"status": status}, tolerate=(404,))
