"""Two processes of the product on one hub. Each has a user of its own, so the audit log says which one wrote."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .app import App
from .cluster import ACCOUNT
from .faults import accepted
from .hub import Hub
from .objects import manifest
from .process import until
from .products import SLOTS, Product, http

RBAC = "rbac.authorization.k8s.io"


class Replicas:
    """`both[0]` is the hub's own product. Each has its own ports and data directory."""

    def __init__(self, hub: Hub) -> None:
        role, subject = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}, {"kind": "User", "name": "reader"}
        hub.kube.create(manifest(f"{RBAC}/v1", "ClusterRoleBinding", "second-replica", roleRef=role, subjects=[subject]))
        second = type(hub.product)(hub.home / "second", hub.cluster, hub.params, hub.env)
        second.kubeconfig = hub.cluster.kubeconfig("reader")
        self.hub, self.both = hub, [hub.product, second]
        self._by_user = {"gitops": hub.product, ACCOUNT: hub.product, "reader": second}

    def other(self, product: Product) -> Product:
        return self.both[1 - self.both.index(product)]

    def last_writer(self, app: App) -> Product:
        """The process that last wrote to the app's objects."""
        writes = until(lambda: accepted(self.hub.cluster, 0, app.namespace), "a write in the audit log")
        return self._by_user[writes[-1].user]

    def share(self) -> None:
        """Until each has half of the slots."""
        until(lambda: [product.slots() for product in self.both] == [[SLOTS // 2]] * 2, "the replicas to share the apps")

    def holder(self, app: App) -> Product:
        """The process whose metrics have the app."""
        return until(lambda: next((one for one in self.both if f'name="{app.name}"' in one.metrics()), None), "a replica to have the app")

    def login(self, product: Product) -> str:
        status, body = http("POST", f"{product.url}/api/v1/session", {"username": "admin", "password": self.hub.admin_password})
        assert status == 200, body
        return str(body["token"])

    def api(self, product: Product, token: str, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        return http(method, f"{product.url}/api/v1/{path}", body, {"Authorization": f"Bearer {token}"})


@contextlib.contextmanager
def two_replicas(hub: Hub) -> Iterator[Replicas]:
    """On a hub made with `start=False`. They start at the same moment, as in a first install."""
    replicas = Replicas(hub)
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda product: product.start(), replicas.both))
        yield replicas
    finally:
        for product in replicas.both:
            product.kill()
