"""A small Kubernetes client over plain dictionaries."""

import http.client
import json
import ssl
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

Object = dict[str, Any]


class ApiError(Exception):
    def __init__(self, code: int, body: str) -> None:
        super().__init__(f"{code}: {body[:600]}")
        self.code = code


def dig(value: Any, path: str, default: Any = None) -> Any:
    """`dig(app, "status.sync.status")`; numbers index lists."""
    for step in path.split("."):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (KeyError, IndexError, TypeError):
            return default
    return value


class Kube:
    """Objects are addressed by kind, name and namespace; discovery supplies the rest."""

    def __init__(self, port: int, token: str, ca: str) -> None:
        self.port, self.token = port, token
        self.tls = ssl.create_default_context(cafile=ca)
        self._local = threading.local()
        self._kinds: dict[str, tuple[str, str, bool]] = {}

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)

    def request(self, method: str, path: str, body: Any = None, **headers: str) -> Any:
        sent = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        sent |= {name.replace("_", "-").title(): value for name, value in headers.items()}
        payload = None if body is None else json.dumps(body)
        for last_try in (False, True):
            connection = getattr(self._local, "connection", None) or self._connect()
            self._local.connection = connection
            try:
                connection.request(method, path, payload, sent)
                reply = connection.getresponse()
                text = reply.read().decode()
                break
            except (OSError, http.client.HTTPException):
                self._local.connection = None
                if last_try:
                    raise
        if reply.status >= 400:
            raise ApiError(reply.status, text)
        return json.loads(text) if text.startswith("{") else text

    def _discover(self) -> None:
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        for root in ("/apis", "/api"):
            for group in self.request("GET", root, accept=accept)["items"]:
                name = group["metadata"].get("name")
                for version in reversed(group["versions"]):
                    prefix = "/".join(filter(None, [root, name, version["version"]]))
                    for entry in version.get("resources", []):
                        if kind := dig(entry, "responseKind.kind"):
                            self._kinds[kind] = (prefix, entry["resource"], entry["scope"] == "Namespaced")

    def path(self, kind: str, name: str = "", namespace: str = "") -> str:
        if kind not in self._kinds:
            self._discover()
        if kind not in self._kinds:
            raise ApiError(404, f"no kind {kind}")
        prefix, plural, namespaced = self._kinds[kind]
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{prefix}{scope}/{plural}/{name}".rstrip("/")

    def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        try:
            found: Object = self.request("GET", self.path(kind, name, namespace))
        except ApiError as error:
            if error.code == 404:
                return None
            raise
        return found

    def all(self, kind: str, namespace: str = "", **query: str) -> list[Object]:
        items: list[Object] = self.request("GET", f"{self.path(kind, '', namespace)}?{urlencode(query)}")["items"]
        return items

    def create(self, body: Object, namespace: str = "", manager: str = "lab") -> Object:
        path = self.path(body["kind"], "", namespace or body["metadata"].get("namespace", ""))
        created: Object = self.request("POST", f"{path}?fieldManager={manager}", body)
        return created

    def patch(self, kind: str, name: str, namespace: str, change: Any, manager: str = "lab", part: str = "") -> Object:
        """A dictionary is a merge patch, a list a JSON patch. `part` names a subresource."""
        style = "json" if isinstance(change, list) else "merge"
        path = f"{self.path(kind, name, namespace)}/{part}".rstrip("/")
        patched: Object = self.request("PATCH", f"{path}?fieldManager={manager}", change, content_type=f"application/{style}-patch+json")
        return patched

    def delete(self, kind: str, name: str, namespace: str = "") -> None:
        try:
            self.request("DELETE", self.path(kind, name, namespace), {"propagationPolicy": "Background"})
        except ApiError as error:
            if error.code != 404:
                raise

    def watch(self, kind: str, namespace: str = "", **query: str) -> Iterator[tuple[str, Object]]:
        """What exists now as ADDED, then each change. The watch is open when this returns."""
        path = self.path(kind, "", namespace)
        listed = self.request("GET", f"{path}?{urlencode(query)}")
        since = urlencode({**query, "watch": "1", "resourceVersion": listed["metadata"]["resourceVersion"]})
        connection = self._connect()
        connection.request("GET", f"{path}?{since}", headers={"Authorization": f"Bearer {self.token}"})
        stream = connection.getresponse()

        def events() -> Iterator[tuple[str, Object]]:
            try:
                yield from (("ADDED", item) for item in listed["items"])
                for line in stream:
                    event = json.loads(line)
                    yield event["type"], event["object"]
            finally:
                connection.close()

        return events()
