"""A throwaway control plane on loopback, and requests to it."""

import http.client
import json
import re
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CONTROL_PLANE = Path(__file__).parent.parent / "control-plane"
Json = dict[str, Any]


class Cluster:
    """One connection to the API server, as a user whom the audit log leaves out. Each thread needs its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"
        self.audit_log = folder / "audit.log"
        port = int(re.findall(r"127\.0\.0\.1:(\d+)", self.kubeconfig.read_text())[0])
        tls = ssl.create_default_context(cafile=folder / "apiserver.crt")
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=60)

    def send(self, method: str, path: str, body: Json | None = None, tolerate: tuple[int, ...] = ()) -> Json:
        """Gives the reply, or an empty one if its status is tolerated. A PATCH is a merge patch."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": "Bearer other-0", "Content-Type": content_type}
        self.connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status in tolerate:
            return {}
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {text[:300]!r}")
        return dict(json.loads(text))


@contextmanager
def running(folder: Path) -> Iterator[Cluster]:
    """Starts a control plane, which stops when its standard input closes, and so however this program ends."""
    with subprocess.Popen([CONTROL_PLANE, "run", folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as supervisor:
        if not supervisor.stdout or not supervisor.stdout.readline():
            raise RuntimeError("the control plane did not start")
        (folder / "kubeconfig").chmod(0o600)
        yield Cluster(folder)


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    """Asks until the condition holds, for at most a minute."""
    deadline = time.monotonic() + 60
    while not holds():
        if time.monotonic() > deadline:
            raise RuntimeError(f"timed out waiting until {what}")
        time.sleep(0.1)
