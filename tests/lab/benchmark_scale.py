"""The benchmark's steps `busy`, `clusters` and `replicas`."""

import contextlib
import functools
import random
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from .benchmark_fleet import Run
from .faults import Relay
from .fleet import SETTINGS, Member, populate, repository
from .hub import IN_CLUSTER, Hub
from .kube import Object, dig
from .measuring import SETTLING, Figures, await_apps, cost, is_deployed, percentiles, rest, watch_apps
from .replicas import two_replicas

BETWEEN_EDITS = 0.25
# No commit changes it, so only a heal brings it back.
EDITED_KEY = "setting0"


class BusyRun(Run):
    """Heals while every app has work to do."""

    def _time_heal(self, member: Member) -> float:
        return self._time_until(member, SETTINGS[EDITED_KEY], functools.partial(self._edit, member, EDITED_KEY), EDITED_KEY)

    def _heal_during(self, label: str, work: Callable[[], None], candidates: list[Member]) -> Figures:
        """Edits go on at their pace however slow a heal is, and each to another app, so that none meets a backoff."""
        start, chance = time.monotonic(), random.Random(0)
        heals: list[Future[float]] = []
        with ThreadPoolExecutor(64) as pool:
            working = pool.submit(work)
            while not working.done():
                if candidates:
                    heals.append(pool.submit(self._time_heal, candidates.pop(chance.randrange(len(candidates)))))
                time.sleep(BETWEEN_EDITS)
            working.result()
            took = time.monotonic() - start
        return {f"{label}_s": took, f"{label}_heals": len(heals)} | percentiles(f"{label}_heal", [heal.result() for heal in heals])

    def deploy_all(self) -> Figures:
        waiting, deployed = {member.name: member for member in self.members}, []

        def note(app: Object) -> bool:
            if is_deployed(app) and (member := waiting.pop(app["metadata"]["name"], None)):
                deployed.append(member)
            return is_deployed(app)

        def deploy() -> None:
            with ThreadPoolExecutor(1) as pool:
                creating = pool.submit(self._create_applications)
                await_apps(self.hub, len(self.members), note)
                creating.result()

        return self._heal_during("busy_converge", deploy, deployed)

    def change_all(self) -> Figures:
        time.sleep(SETTLING)
        head = self.repo.commit({name: content for member in self.members for name, content in member.files("r2").items()})

        def is_changed(app: Object) -> bool:
            return is_deployed(app) and dig(app, "status.operationState.syncResult.revision") == head

        events = watch_apps(self.hub)

        def push() -> None:
            self.hub.webhook(self.repo)
            await_apps(self.hub, len(self.members), is_changed, events)

        return self._heal_during("busy_commit", push, list(self.members))


class ReplicatedRun(Run):
    def share(self) -> Figures:
        """The figures of the larger of two replicas. They share the pages of one program, so compare the heap."""
        with two_replicas(self.hub) as replicas:
            time.sleep(SETTLING)
            figures = {"replica_converge_s": self.converge()["converge_s"]}
            time.sleep(SETTLING)
            figures |= rest(replicas.both, "replica_idle", self.window)
            return figures | {f"replica_{name}": value for name, value in self.heal().items()}


def add_clusters(hub: Hub, count: int, window: float) -> Figures:
    """What one more cluster with one app costs. Each is the hub's API server, at another port."""
    members = [Member(2 * number) for number in range(count + 1)]
    repo = hub.git.repo("fleet")
    repo.commit(repository(members))
    populate(hub, 0)

    def deploy(member: Member, server: str) -> None:
        app = member.application(repo.url, path_hints=False)
        app["spec"]["destination"]["server"] = server
        hub.kube.create(app)

    def at_rest() -> Figures:
        time.sleep(SETTLING)
        return cost(hub, "cluster_idle", lambda: rest([hub.product], "cluster_idle", window))

    deploy(members[0], IN_CLUSTER)
    await_apps(hub, 1)
    before = at_rest()
    with contextlib.ExitStack() as relays:

        def connect() -> Figures:
            for member in members[1:]:
                server = f"https://127.0.0.1:{relays.enter_context(Relay(hub, hub.cluster.port)).port}"
                hub.secret(member.name, "cluster", {"name": member.name, "server": server, "config": hub.cluster.credentials()})
                deploy(member, server)
            await_apps(hub, len(members))
            return {}

        added = cost(hub, "cluster_connect", connect) | {name: value - before[name] for name, value in at_rest().items()}
    each = {name: value / count for name, value in added.items() if not name.endswith("_renders")}
    # In seconds they would round to nothing.
    return {name.replace("_cpu_s", "_cpu_ms"): value * 1000 if name.endswith("_cpu_s") else value for name, value in each.items()}
