"""The benchmark's steps on the fleet of `fleet.py`."""

import json
import re
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import yaml

from .fleet import Member, repository
from .hub import Hub
from .kube import dig
from .measuring import PATIENCE, SETTLING, Figures, await_apps, cost, percentiles, rest
from .process import until


class Run:
    """Each public method is a step and returns its figures."""

    def __init__(self, hub: Hub, members: list[Member], window: float, tuned: bool) -> None:
        self.hub, self.members, self.window, self.tuned = hub, members, window, tuned
        self.repo = hub.git.repo("fleet")
        self.repo.commit(repository(members))
        self.peak_mb, self.running = 0.0, True
        threading.Thread(target=self._sample_memory, daemon=True).start()

    def _sample_memory(self) -> None:
        while self.running:
            self.peak_mb = max(self.peak_mb, self.hub.product.memory_mb())
            time.sleep(1)

    def _spread(self, count: int, offset: int = 0) -> list[Member]:
        """Members from all over the fleet, and of every tool."""
        stride = max(1, len(self.members) // count - 1) | 1
        return self.members[offset::stride][:count]

    def _release_is(self, member: Member, release: str) -> bool:
        return bool(dig(self.hub.kube.get("ConfigMap", member.name, member.namespace), "data.release") == release)

    def _edit(self, member: Member, key: str = "release") -> None:
        self.hub.kube.patch("ConfigMap", member.name, member.namespace, {"data": {key: "edited"}}, "kubectl-edit")

    def _time_until(self, member: Member, value: str, action: Callable[[], object], key: str = "release") -> float:
        """Milliseconds from the action's start to the watch event that gives the ConfigMap this value."""
        events = self.hub.kube.watch("ConfigMap", member.namespace, fieldSelector=f"metadata.name={member.name}", timeoutSeconds="900")
        start, has_differed = time.monotonic(), False
        action()
        for _, found in events:
            if dig(found, f"data.{key}") != value:
                has_differed = True
            elif has_differed:
                return (time.monotonic() - start) * 1000
        raise AssertionError(f"the {key} of {member.name} never came to {value}")

    def _create_applications(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda member: self.hub.kube.create(member.application(self.repo.url, self.tuned)), self.members))

    def converge(self) -> Figures:
        def deploy() -> Figures:
            start = time.monotonic()
            self._create_applications()
            await_apps(self.hub, len(self.members))
            return {"converge_s": time.monotonic() - start}

        figures = cost(self.hub, "converge", deploy)
        for kind in ("ServiceAccount", "ConfigMap", "Service", "Deployment"):
            missing = {m.name for m in self.members} - {found["metadata"]["name"] for found in self.hub.kube.all(kind)}
            assert not missing, f"reported Synced, but {len(missing)} objects of kind {kind} are missing"
        return figures

    def idle(self) -> Figures:
        time.sleep(SETTLING)
        return cost(self.hub, "idle", lambda: rest([self.hub.product], "idle", self.window))

    def heal(self) -> Figures:
        times = []
        for member in self._spread(40):
            times.append(self._time_until(member, "r1", lambda member=member: self._edit(member)))  # type: ignore[misc]
            time.sleep(0.25)
        return percentiles("heal", times)

    def listing(self) -> Figures:
        times = []
        assert self.hub.admin_token
        for _ in range(5):
            start = time.monotonic()
            status, body = self.hub.api("GET", "applications")
            times.append((time.monotonic() - start) * 1000)
            assert status == 200 and len(body["items"]) == len(self.members)
        return {"list_ms": statistics.median(times)}

    def preview(self) -> Figures:
        """`trueup diff` of a branch that changes one app's Helm values. Argo CD has no such command."""
        if self.hub.product.name != "trueup":
            return {}

        def renders() -> int:
            """Those of plain directories too, which run no tool."""
            [count] = re.findall(r'^trueup_render_cache_requests_total\{result="miss"\} (\d+)', self.hub.product.metrics(), re.MULTILINE)
            return int(count)

        member = [member for member in self.members if member.tool == "helm"][-1]
        self.repo.git("checkout", "-q", "-b", "proposal")
        self.repo.commit(member.files("proposed"))
        self.repo.git("checkout", "-q", "main")
        assert self.hub.admin_token
        before, start = renders(), time.monotonic()
        done = self.hub.cli("trueup", "diff", "--repo", self.repo.url, "--revision", "proposal", "-o", "json")
        took = (time.monotonic() - start) * 1000
        assert done.returncode == 1, done.stderr
        assert [app["name"] for app in json.loads(done.stdout)["applications"]] == [member.name]
        return {"preview_ms": took, "preview_renders": renders() - before}

    def commit(self) -> Figures:
        """Three commits, each to one app's Helm values and announced by webhook, within one window."""

        def push() -> Figures:
            times, helm = [], [member for member in self.members if member.tool == "helm"]
            for member in (helm[len(helm) // 2], helm[-1], helm[0]):
                start = time.monotonic()
                self.repo.commit(member.files("r2"))
                times.append(self._time_until(member, "r2", lambda: self.hub.webhook(self.repo)))
                time.sleep(max(0, self.window / 3 - (time.monotonic() - start)))
            return {"commit_ms": statistics.median(times)}

        return cost(self.hub, "commit", push)

    def restart(self) -> Figures:
        """Everything is killed and its disk wiped; ten apps drift meanwhile."""
        product = self.hub.product
        drifted = [member for member in self._spread(12, offset=1) if self._release_is(member, "r1")][:10]
        product.kill()
        product.forget()
        for member in drifted:
            self._edit(member)
        start = time.monotonic()
        product.start()
        for member in drifted:
            until(lambda member=member: self._release_is(member, "r1"), f"{member.name} to heal", PATIENCE, 0.25)  # type: ignore[misc]
        return {"restart_s": time.monotonic() - start}

    def floor(self) -> Figures:
        """No product: render each app, create its objects, write its status once."""

        def deploy(member: Member) -> None:
            argv = {
                "plain": ["cat", f"{member.folder}/all.yaml"],
                "kustomize": ["kustomize", "build", member.folder],
                "helm": ["helm", "template", member.name, "chart", "-f", f"{member.folder}/values.yaml"],
            }[member.tool]
            text = subprocess.run(argv, cwd=self.repo.home, capture_output=True, check=True).stdout
            for found in yaml.load_all(text, yaml.CSafeLoader):
                self.hub.kube.create(found, member.namespace)
            self.hub.kube.patch("Application", member.name, "argocd", {"status": {"sync": {"status": "Synced"}}})

        start = time.monotonic()
        self._create_applications()
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(deploy, self.members))
        return {"converge_s": time.monotonic() - start}
