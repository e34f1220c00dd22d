"""Keeps one trueup process under commits, drift and faults, and fails if what it uses grows.

Nothing restarts the process or empties its data directory, as that would hide a leak. The first third of the run is for
warming up. A figure is flat if its median in the last third is within an allowance of that in the middle third.
"""

import argparse
import contextlib
import http.client
import itertools
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .app import App
from .faults import Gate, Relay
from .git import Files
from .hub import Hub
from .kube import ApiError
from .meddler import Meddler, meddled_hub
from .objects import at, config, deployment, job, manifest

STEP, SAMPLE, FAULT_EVERY, FAULT_LASTS = 2, 20, 60, 12
# What is not used is kept for twenty polls, so with the default the first of it would go only as the hour ends.
SETTINGS = {"timeout.reconciliation": "10s", "timeout.reconciliation.jitter": "0s"}
# A copy holds its repository's history. That is rewritten this often, so whatever a copy gains is garbage.
COMMITS_KEPT = 20
TOOLS: dict[str, tuple[str, Files]] = {
    "plain": ("app/all.yaml", {"app/hook.yaml": job("migrate", annotations=at(hook="PreSync"))}),
    "kustomize": ("app/all.yaml", {"app/kustomization.yaml": {"resources": ["all.yaml"]}}),
    "helm": ("app/templates/all.yaml", {"app/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}}),
}


class Figure(NamedTuple):
    name: str
    share_allowed: float
    noise: float


FIGURES = [
    Figure("memory_mb", 0.05, 1),
    Figure("open_files", 0, 8),
    Figure("threads", 0, 4),
    Figure("data_kb", 0.1, 100),
    Figure("series", 0.05, 0),
]


def sample(hub: Hub) -> list[float]:
    """Memory is the process's anonymous resident memory: its program's pages come and go with the machine's load."""
    process = Path(f"/proc/{hub.product.processes[0].child.pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    size = 0
    for path in (hub.product.home / "tmp/data").rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            size += path.stat().st_size if path.is_file() else 0
    series = sum(not line.startswith("#") for line in hub.product.metrics().splitlines())
    return [int(status["RssAnon"].split()[0]) / 1024, len(list((process / "fd").iterdir())), int(status["Threads"]), size / 1024, series]


def started_at(hub: Hub) -> list[str]:
    return re.findall(r"^process_start_time_seconds.*", hub.product.metrics(), re.MULTILINE)


class Load:
    """Three apps that change all the time, and a visitor with a new name and repository each minute."""

    def __init__(self, hub: Hub, relay: Relay, dice: random.Random) -> None:
        self.hub, self.dice, self.numbers = hub, dice, itertools.count(1)
        self.counts = dict.fromkeys(("commits", "drifts", "faults", "visitors"), 0)
        self.apps = [relay.app(tool, files) for tool, (_, files) in TOOLS.items()]
        self.roots = {app.name: app.repo.head for app in self.apps}
        self.declared: dict[str, int] = {}
        self.visitor: App | None = None
        for app in self.apps:
            self.commit(app)
            app.create().wait(timeout=120)

    def commit(self, app: App) -> None:
        number = self.declared[app.name] = next(self.numbers)
        if int(app.repo.git("rev-list", "--count", "HEAD")) > COMMITS_KEPT:
            app.repo.git("reset", "--soft", self.roots[app.name])
        objects = [config("a", v=number), config(f"only-{number}"), deployment(image=f"web:{number}", replicas=0)]
        objects[-1]["spec"]["revisionHistoryLimit"] = 1
        app.repo.commit({TOOLS[app.name][0]: objects, "notes": self.dice.randbytes(2000)})
        self.hub.webhook(app.repo)
        self.counts["commits"] += 1

    def edit(self, app: App) -> None:
        app.tamper("ConfigMap", "a", {"data": {"v": "drifted"}}, f"kubectl-edit-{next(self.numbers)}")
        self.counts["drifts"] += 1

    def delete(self, app: App) -> None:
        app.kube.delete("ConfigMap", f"only-{self.declared[app.name]}", app.namespace)
        self.counts["drifts"] += 1

    def step(self) -> None:
        [act] = self.dice.choices([self.commit, self.edit, self.delete], [4, 4, 2])
        # The API server may be away.
        with contextlib.suppress(ApiError, OSError, http.client.HTTPException):
            act(self.dice.choice(self.apps))

    def look(self) -> None:
        app = self.dice.choice(self.apps).name
        for path in ("", f"/{app}/resource-tree", f"/{app}/managed-resources", f"/{app}/timeline"):
            self.hub.api("GET", f"applications{path}")

    def change_visitor(self) -> None:
        if self.visitor:
            self.hub.kube.delete("Application", self.visitor.name, "argocd")
        self.counts["visitors"] += 1
        name = f"visitor{self.counts['visitors']}"
        self.visitor = App(self.hub, name, self.hub.git.repo(name), "visitors")
        self.visitor.repo.commit({"app/a.yaml": config(name), "notes": self.dice.randbytes(20_000)})
        self.visitor.create()

    def converge(self) -> None:
        for app in self.apps:
            number = self.declared[app.name]
            app.wait(revision=app.repo.head, timeout=360)
            assert app.live("ConfigMap", "a", "data.v") == str(number)
            assert {found["metadata"]["name"] for found in app.kube.all("ConfigMap", app.namespace)} == {"a", f"only-{number}"}


def faults(hub: Hub, meddler: Meddler, relay: Relay, load: Load) -> dict[str, Callable[[], contextlib.AbstractContextManager[object]]]:
    @contextlib.contextmanager
    def between(begin: Callable[[], object], end: Callable[[], object] = lambda: None) -> Iterator[None]:
        begin()
        yield
        end()

    @contextlib.contextmanager
    def admission_hangs() -> Iterator[None]:
        with Gate(hub.cluster, load.dice.choice(load.apps).namespace) as gate:
            gate.hang()
            # The load's own edits would wait for it.
            time.sleep(FAULT_LASTS / 2)
            load.commit(next(app for app in load.apps if app.namespace == gate.namespace))
            time.sleep(FAULT_LASTS / 2)
        yield

    def set_all(name: str, value: object) -> Callable[[], object]:
        return lambda: [setattr(app.repo, name, value) for app in load.apps]

    return {
        "Git is down": lambda: between(set_all("down", True), set_all("down", False)),
        "the API server throttles": lambda: meddler.refusing(429),
        "Git hangs": lambda: between(relay.hang, relay.resume),
        "watches expire": lambda: between(meddler.silence, meddler.expire),
        "Git refuses the credentials": lambda: between(set_all("password", "rotated"), set_all("password", None)),
        "watches go silent": lambda: between(meddler.silence),
        "an admission webhook hangs": admission_hangs,
        "answers to writes are lost": lambda: meddler.losing_answers(lambda request: request.method != "GET"),
        "connections are cut": lambda: between(meddler.cut, meddler.cut),
        "the API server restarts": lambda: between(lambda: (hub.cluster.stop_apiserver(), hub.cluster.start_apiserver())),
    }


def soak(hub: Hub, meddler: Meddler, relay: Relay, seconds: float, seed: int) -> list[list[float]]:
    hub.kube.create(manifest("v1", "Namespace", "visitors"))
    load, samples = Load(hub, relay, random.Random(seed)), []
    began, process, coming = time.monotonic(), started_at(hub), itertools.cycle(faults(hub, meddler, relay, load).items())

    def work(until: float, note: str = "") -> None:
        while (elapsed := time.monotonic() - began) < until:
            hub.product.processes[0].check_alive()
            load.step()
            if elapsed >= len(samples) * SAMPLE:
                samples.append(sample(hub))
                print(f"{elapsed:7.0f}", *(f"{value:11.1f}" for value in samples[-1]), f" {note}", flush=True)
            time.sleep(max(0, elapsed + STEP - (time.monotonic() - began)))

    print("seconds", *(f"{figure.name:>11}" for figure in FIGURES), " last fault")
    for minute in range(0, int(seconds), FAULT_EVERY):
        load.change_visitor()
        load.look()
        name, fault = next(coming)
        with fault():
            work(minute + FAULT_LASTS, name)
        load.counts["faults"] += 1
        work(min(minute + FAULT_EVERY, seconds), name)
    load.converge()
    assert process and started_at(hub) == process, "the process has started again"
    print(", ".join(f"{count} {what}" for what, count in load.counts.items()), "and then the cluster equals Git")
    return samples


def is_flat(samples: list[list[float]]) -> bool:
    third, verdicts = len(samples) // 3, []
    print(f"{'':11}{'middle third':>14}{'last third':>14}{'allowed':>10}{'peak':>10}")
    for figure, values in zip(FIGURES, zip(*samples, strict=True), strict=True):
        middle, last = statistics.median(values[third:-third]), statistics.median(values[-third:])
        allowed = middle * (1 + figure.share_allowed) + figure.noise
        verdicts.append(last <= allowed)
        print(f"{figure.name:11}{middle:14.1f}{last:14.1f}{allowed:10.1f}{max(values):10.1f}  {'flat' if verdicts[-1] else 'GROWS'}")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/soak", description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="caches and timelines take about 25 to fill (default: 60)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", action="store_true", help="keep logs and data, and print where")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        home = Path(tempfile.mkdtemp(prefix="soak") if options.keep else stack.enter_context(tempfile.TemporaryDirectory(prefix="soak")))
        print(f"in {home}", flush=True)
        hub, meddler = stack.enter_context(meddled_hub(home, "trueup", settings=SETTINGS))
        return 0 if is_flat(soak(hub, meddler, stack.enter_context(Relay(hub)), options.minutes * 60, options.seed)) else 1


if __name__ == "__main__":
    sys.exit(main())
