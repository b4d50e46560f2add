"""A throwaway control plane, as seen from a chosen distance."""

import asyncio
import http.client
import json
import multiprocessing
import re
import socket
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CONTROL_PLANE = Path(__file__).parent.parent / "control-plane"
Request = tuple[str, str, Any]


class Server:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.port = folder, port
        self.tls = ssl.create_default_context(cafile=folder / "plane/apiserver.crt")
        # The user `other` is left out of the audit log, which would slow the server.
        settings = (folder / "plane/kubeconfig").read_text().replace("admin-0", "other-0")
        self.kubeconfig = folder / "plane/distant-kubeconfig"
        self.kubeconfig.write_text(re.sub(r"127\.0\.0\.1:\d+", f"127.0.0.1:{port}", settings))

    def send(self, *batches: Iterable[Request]) -> None:
        """Sends each batch 32 requests at a time, on connections that are kept open."""
        own = threading.local()
        headers = {"Authorization": "Bearer other-0", "Content-Type": "application/json"}

        def send_one(request: Request) -> None:
            method, path, body = request
            if not hasattr(own, "connection"):
                own.connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
            own.connection.request(method, path, body and json.dumps(body), headers)
            reply = own.connection.getresponse()
            text = reply.read()
            if reply.status >= 300:
                raise RuntimeError(f"{method} {path}: {text[:200]!r}")

        with ThreadPoolExecutor(32) as pool:
            for batch in batches:
                list(pool.map(send_one, batch))


@contextmanager
def running(rtt_ms: int = 0) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
        folder = Path(name)
        kubeconfig = subprocess.check_output([CONTROL_PLANE, "up", folder / "plane"], text=True).strip()
        port = int(re.findall(r"127\.0\.0\.1:(\d+)", Path(kubeconfig).read_text())[0])
        relay = multiprocessing.Process(target=relay_forever, args=(listener, port, rtt_ms / 2000))
        relay.start()
        try:
            yield Server(folder, listener.getsockname()[1] if rtt_ms else port)
        finally:
            relay.kill()
            subprocess.run([CONTROL_PLANE, "down", folder / "plane"], check=True)


def relay_forever(listener: socket.socket, port: int, delay: float) -> None:
    """Passes connections on to `port`, holding every byte for `delay` seconds each way."""

    async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        later = asyncio.get_running_loop().call_later
        try:
            while data := await source.read(1 << 20):
                later(delay, sink.write, data)
        except ConnectionError:
            pass
        later(delay, sink.close)

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Opening a connection costs a round trip too.
        await asyncio.sleep(2 * delay)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    async def serve() -> None:
        await (await asyncio.start_server(accept, sock=listener)).serve_forever()

    asyncio.run(serve())
