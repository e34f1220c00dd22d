"""Servers that stand before the lab's Git host and let only some requests through to it."""

import base64
import json
import secrets
import ssl
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from .git import GitHost
from .pki import Authority, openssl
from .process import free_port

Reply = tuple[int, dict[str, str], bytes]


def basic(login: str) -> str:
    return "Basic " + base64.b64encode(login.encode()).decode()


class _Handler(BaseHTTPRequestHandler):
    front: "Front"

    def log_message(self, *_: Any) -> None:
        pass

    def _forward(self, body: bytes) -> Reply:
        asked, connection = urlsplit(self.path), HTTPConnection(urlsplit(self.front.git.url).netloc)
        self.front.passed.append(asked.path)
        connection.request(self.command, f"{asked.path}?{asked.query}", body, dict(self.headers))
        with connection.getresponse() as reply:
            return reply.status, {"Content-Type": reply.headers.get("Content-Type", "")}, reply.read()

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = self.front.intercept(self) or self._forward(body)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = _serve


class Front:
    """Serves while it is open. `passed` holds the paths that it let through."""

    def __init__(self, git: GitHost) -> None:
        self.git, self.passed, port = git, list[str](), free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._server = ThreadingHTTPServer(("127.0.0.1", port), type("Handler", (_Handler,), {"front": self}))

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def intercept(self, request: BaseHTTPRequestHandler) -> Reply | None:
        """An answer in place of the Git host's."""
        return None


class Tls(Front):
    """`identity` is a certificate and its key. With `clients`, it wants a client certificate from that authority."""

    def __init__(self, git: GitHost, identity: tuple[Path, Path], clients: Authority | None = None) -> None:
        super().__init__(git)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*identity)
        if clients:
            context.load_verify_locations(clients.certificate)
            context.verify_mode = ssl.CERT_REQUIRED
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = self.url.replace("http", "https")


class Proxy(Front):
    """An HTTP proxy with a password."""

    LOGIN = "gate:keeper-7"

    def intercept(self, request: BaseHTTPRequestHandler) -> Reply | None:
        if request.headers.get("Proxy-Authorization") != basic(self.LOGIN):
            return 407, {"Proxy-Authenticate": 'Basic realm="proxy"'}, b""
        return None


class GitHubEnterprise(Front):
    """Issues tokens to one App, and gives Git to whoever has one."""

    APP, INSTALLATION = "12", "34"

    def __init__(self, git: GitHost, home: Path) -> None:
        super().__init__(git)
        self.tokens, self._key = list[str](), home / "app.key"
        openssl("genrsa", "-traditional", "-out", self._key, "2048")
        self.private_key = self._key.read_text()

    def _is_the_app(self, authorization: str) -> bool:
        signed, _, signature = authorization.removeprefix("Bearer ").rpartition(".")
        # An RS256 signature is the same each time.
        wanted = base64.urlsafe_b64encode(openssl("dgst", "-sha256", "-sign", self._key, stdin=signed.encode()))
        if signature != wanted.decode().rstrip("="):
            return False
        claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
        return bool(str(claims["iss"]) == self.APP and claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600)

    def intercept(self, request: BaseHTTPRequestHandler) -> Reply | None:
        authorization = request.headers.get("Authorization", "")
        if not request.path.startswith("/api/v3/"):
            has_token = any(authorization == basic(f"x-access-token:{token}") for token in self.tokens)
            return None if has_token else (401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b"")
        if not self._is_the_app(authorization):
            return 401, {}, b"{}"
        if request.path.endswith("/installation"):
            return 200, {}, json.dumps({"id": int(self.INSTALLATION)}).encode()
        if (request.command, request.path) == ("POST", f"/api/v3/app/installations/{self.INSTALLATION}/access_tokens"):
            self.tokens.append(f"ghs_{secrets.token_hex(9)}")
            return 201, {}, json.dumps({"token": self.tokens[-1], "expires_at": "2999-01-01T00:00:00Z"}).encode()
        return 404, {}, b"{}"
