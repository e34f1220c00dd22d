"""What the benchmark's steps have in common."""

import statistics
import time
from collections.abc import Callable, Iterator

from .hub import Hub
from .kube import Object, dig
from .products import Product

Figures = dict[str, float]
PATIENCE = 3600
# From the last app until a fleet counts as being at rest.
SETTLING = 10


def cost(hub: Hub, label: str, action: Callable[[], Figures]) -> Figures:
    """The action's figures, and what the product spent meanwhile."""
    product, cluster = hub.product, hub.cluster
    cpu, renders, mark = product.cpu_seconds(), product.renders(), cluster.mark()
    return action() | {
        f"{label}_cpu_s": product.cpu_seconds() - cpu,
        f"{label}_renders": product.renders() - renders,
        f"{label}_requests": len(cluster.requests(mark)),
    }


def rest(products: list[Product], label: str, seconds: float) -> Figures:
    """The median memory of the largest, and the part of it that is not the program's own file."""

    def largest(part: str) -> float:
        return max(sum(process.memory_mb(part) for process in product.processes) for product in products)

    samples = []
    for _ in range(9):
        time.sleep(seconds / 9)
        samples.append((largest("Pss"), largest("Pss_Anon")))
    whole, heap = map(statistics.median, zip(*samples, strict=True))
    return {f"{label}_mb": whole, f"{label}_heap_mb": heap}


def percentiles(label: str, times: list[float]) -> Figures:
    return {f"{label}_p50_ms": statistics.median(times), f"{label}_p95_ms": statistics.quantiles(times, n=20)[-1]}


def is_deployed(app: Object) -> bool:
    states = [dig(app, f"status.{path}") for path in ("sync.status", "health.status", "operationState.phase")]
    return states == ["Synced", "Healthy", "Succeeded"]


def watch_apps(hub: Hub) -> Iterator[tuple[str, Object]]:
    """One watch for a whole step: an API server that is busy with 10,000 apps cannot list them within its time limit."""
    return hub.kube.watch("Application", "argocd", timeoutSeconds=str(PATIENCE))


def await_apps(
    hub: Hub, count: int, is_done: Callable[[Object], bool] = is_deployed, events: Iterator[tuple[str, Object]] | None = None
) -> None:
    """Until so many Applications have each been seen done. `events` is a watch that is open already."""
    start, done = time.monotonic(), set()
    while len(done) < count:
        assert time.monotonic() - start < PATIENCE, f"only {len(done)} of {count} apps got there"
        for event, app in events or watch_apps(hub):
            if event != "ERROR" and is_done(app):
                done.add(app["metadata"]["name"])
            if len(done) == count:
                break
        events = None
