"""A proxy between the product and its API server, on loopback, that refuses requests, loses answers and spoils watches."""

import contextlib
import http.client
import json
import socket
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from .hub import Hub
from .process import free_port

MESSAGES = {401: "Unauthorized", 410: "too old resource version", 429: "Too many requests, please try again later.", 503: "shutting down"}


class Request(NamedTuple):
    method: str
    path: str

    @property
    def is_watch(self) -> bool:
        return "watch=" in self.path

    def writes_in(self, namespace: str) -> bool:
        return self.method != "GET" and f"/namespaces/{namespace}/" in self.path and "dryRun=" not in self.path


Choice = Callable[[Request], object]


def _status(code: int) -> dict[str, Any]:
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": MESSAGES[code]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    meddler: "Meddler"

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        cluster = self.meddler.cluster
        self.upstream = http.client.HTTPSConnection("127.0.0.1", cluster.port, context=cluster.kube.tls)
        self.is_silent, self.writing = False, threading.Lock()
        with contextlib.closing(self.upstream):
            super().handle()

    def _begin(self, code: int, headers: dict[str, Any]) -> None:
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _serve(self) -> None:
        meddler, self.asked = self.meddler, Request(self.command, self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if refusal := meddler.refusal(self.asked) if self.headers["Authorization"] == f"Bearer {meddler.token}" else 401:
            meddler.refused += 1
            answer = json.dumps(_status(refusal)).encode()
            self._begin(refusal, {"Content-Type": "application/json", "Content-Length": len(answer), "Retry-After": 1})
            self.wfile.write(answer)
            return
        headers = {name: self.headers[name] for name in ("Accept", "Content-Type") if name in self.headers}
        self.upstream.request(self.command, self.path, body, headers | {"Authorization": f"Bearer {meddler.cluster.tokens['gitops']}"})
        reply = self.upstream.getresponse()
        if self.asked.is_watch and reply.status == 200:
            return self._stream(reply)
        answer = reply.read()
        if meddler.loses_answer(self.asked):
            self.close_connection = True
            return
        self._begin(reply.status, {"Content-Type": reply.getheader("Content-Type"), "Content-Length": len(answer)})
        self.wfile.write(answer)

    def _stream(self, reply: http.client.HTTPResponse) -> None:
        self._begin(200, {"Content-Type": "application/json", "Transfer-Encoding": "chunked"})
        self.meddler.watches.add(self)
        try:
            for line in reply:
                if not self.is_silent:
                    self.send_chunk(line)
            if self.is_silent:
                # It stays open until the product hangs up.
                self.rfile.read()
            self.send_chunk(b"")
        finally:
            self.meddler.watches.discard(self)

    def send_chunk(self, data: bytes) -> None:
        with self.writing:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_: Any) -> None:
        """Either side may hang up."""


class Meddler:
    """The hub's product, once it is started, reaches its cluster through this. `refused` counts the refusals."""

    def __init__(self, hub: Hub) -> None:
        self.cluster, self.port, self.token, self.refused = hub.cluster, free_port(), "first", 0
        self.refusal: Callable[[Request], int | None] = lambda _: None
        self.loses_answer: Choice = lambda _: False
        self.watches: set[_Handler] = set()
        self.kubeconfig: Path = hub.home / "meddled.kubeconfig"
        self.hand_out_token()
        hub.product.kubeconfig = self.kubeconfig
        self._server = _Server(("127.0.0.1", self.port), type("Handler", (_Handler,), {"meddler": self}))
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def hand_out_token(self) -> None:
        """Writes the one token that is accepted into the product's kubeconfig."""
        config = json.loads(self.cluster.kubeconfig("gitops").read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.port}"}
        config["users"][0]["user"] = {"token": self.token}
        self.kubeconfig.write_text(json.dumps(config))

    @contextlib.contextmanager
    def refusing(self, code: int, which: Choice = lambda _: True) -> Iterator[None]:
        self.refusal = lambda request: code if which(request) else None
        try:
            yield
        finally:
            self.refusal = lambda _: None

    @contextlib.contextmanager
    def losing_answers(self, which: Choice) -> Iterator[None]:
        """The API server carries these out, and then the connection is cut."""
        self.loses_answer = which
        try:
            yield
        finally:
            self.loses_answer = lambda _: False

    def _open(self, collection: str) -> list[_Handler]:
        return [watch for watch in list(self.watches) if f"{collection}?" in watch.asked.path]

    def silence(self, collection: str = "") -> None:
        """The watches that are open now, on paths that end so, stay open and bring nothing more."""
        for watch in self._open(collection):
            watch.is_silent = True

    def expire(self) -> None:
        """Ends every watch with 410 Gone."""
        for watch in self._open(""):
            with contextlib.suppress(OSError):
                watch.send_chunk(json.dumps({"type": "ERROR", "object": _status(410)}).encode() + b"\n")

    def cut(self) -> None:
        for watch in self._open(""):
            with contextlib.suppress(OSError):
                watch.connection.shutdown(socket.SHUT_RDWR)

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()


@contextlib.contextmanager
def meddled_hub(home: Path, product: str, **options: Any) -> Iterator[tuple[Hub, Meddler]]:
    hub = Hub(home, product, start=False, **options)
    with contextlib.ExitStack() as stack:
        meddler = Meddler(hub)
        stack.callback(meddler.stop)
        stack.callback(hub.stop)
        hub.product.start()
        yield hub, meddler
