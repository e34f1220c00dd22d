"""Runs the same fleet under each product in turn, each on a new control plane, and prints the figures side by side."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from .fleet import Member, populate, repository
from .hub import Hub
from .kube import Object, dig
from .process import until
from .products import http

Figures = dict[str, float]
TUNED_PARAMS = {"controller.status.processors": "50", "controller.operation.processors": "25", "reposerver.parallelism.limit": "4"}
TUNED_ENV = {"ARGOCD_K8S_CLIENT_QPS": "500", "ARGOCD_K8S_CLIENT_BURST": "1000"}
PATIENCE = 3600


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

    def _edit(self, member: Member) -> None:
        self.hub.kube.patch("ConfigMap", member.name, member.namespace, {"data": {"release": "edited"}}, "kubectl-edit")

    def _time_until(self, member: Member, release: str, action: Callable[[], object]) -> float:
        """Milliseconds from the action's start to the watch event in which the ConfigMap has this release."""
        events = self.hub.kube.watch("ConfigMap", member.namespace, fieldSelector=f"metadata.name={member.name}", timeoutSeconds="900")
        start = time.monotonic()
        action()
        for event, found in events:
            if event == "MODIFIED" and dig(found, "data.release") == release:
                return (time.monotonic() - start) * 1000
        raise AssertionError(f"{member.name} never came to release {release}")

    def _cost(self, label: str, action: Callable[[], Figures]) -> Figures:
        product, cluster = self.hub.product, self.hub.cluster
        cpu, renders, mark = product.cpu_seconds(), product.renders(), cluster.mark()
        return action() | {
            f"{label}_cpu_s": product.cpu_seconds() - cpu,
            f"{label}_renders": product.renders() - renders,
            f"{label}_requests": len(cluster.requests(mark)),
        }

    def _create_applications(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda member: self.hub.kube.create(member.application(self.repo.url, self.tuned)), self.members))

    def converge(self) -> Figures:
        def deploy() -> Figures:
            start, done = time.monotonic(), set()
            self._create_applications()
            while len(done) < len(self.members):
                assert time.monotonic() - start < PATIENCE, f"only {len(done)} apps converged"
                for _, app in self.hub.kube.watch("Application", "argocd", timeoutSeconds="300"):
                    states = [dig(app, f"status.{path}") for path in ("sync.status", "health.status", "operationState.phase")]
                    if states == ["Synced", "Healthy", "Succeeded"]:
                        done.add(app["metadata"]["name"])
                    if len(done) == len(self.members):
                        break
            return {"converge_s": time.monotonic() - start}

        figures = self._cost("converge", deploy)
        for kind in ("ServiceAccount", "ConfigMap", "Service", "Deployment"):
            missing = {m.name for m in self.members} - {found["metadata"]["name"] for found in self.hub.kube.all(kind)}
            assert not missing, f"reported Synced, but {len(missing)} objects of kind {kind} are missing"
        return figures

    def idle(self) -> Figures:
        def rest() -> Figures:
            samples = []
            for _ in range(9):
                time.sleep(self.window / 9)
                samples.append(self.hub.product.memory_mb())
            return {"idle_mb": statistics.median(samples)}

        time.sleep(10)
        return self._cost("idle", rest)

    def heal(self) -> Figures:
        times = []
        for member in self._spread(40):
            times.append(self._time_until(member, "r1", lambda member=member: self._edit(member)))  # type: ignore[misc]
            time.sleep(0.25)
        return {"heal_p50_ms": statistics.median(times), "heal_p95_ms": statistics.quantiles(times, n=20)[-1]}

    def listing(self) -> Figures:
        product, times = self.hub.product, []
        if http("GET", f"{product.url}/api/version")[0] == 404:
            print(f"{product.name}: no figure for `listing`: it needs the REST API, which is not served", file=sys.stderr)
            return {}
        assert self.hub.admin_token
        for _ in range(5):
            start = time.monotonic()
            status, body = self.hub.api("GET", "applications")
            times.append((time.monotonic() - start) * 1000)
            assert status == 200 and len(body["items"]) == len(self.members)
        return {"list_ms": statistics.median(times)}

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

        return self._cost("commit", push)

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


STEPS = ["converge", "idle", "heal", "listing", "commit", "restart"]


def measure(contender: str, options: argparse.Namespace) -> Figures:
    tuned = contender == "argocd-tuned"
    product = "argocd" if contender.startswith("argocd") else "trueup"
    with tempfile.TemporaryDirectory(prefix="lab") as home:
        hub = Hub(Path(home), product, params=TUNED_PARAMS if tuned else {}, env=TUNED_ENV if tuned else {}, start=False)
        run = Run(hub, [Member(number) for number in range(options.apps)], options.window, tuned)
        try:
            populate(hub, options.apps * 20 if options.bystanders is None else options.bystanders)
            if contender == "floor":
                return run.floor()
            hub.product.start()
            figures: Figures = {}
            for step in STEPS:
                if step == "converge" or step in options.steps:
                    figures |= (new := getattr(run, step)())
                    print(contender, {name: round(value, 1) for name, value in new.items()}, file=sys.stderr, flush=True)
            return figures | {"peak_mb": run.peak_mb}
        finally:
            run.running = False
            hub.stop()


def table(results: dict[str, Figures]) -> str:
    ours, peers = results.get("trueup", {}), [figures for name, figures in results.items() if name.startswith("argocd")]
    rows = [["figure", *results, "best Argo CD / trueup"], ["---"] * (len(results) + 2)]
    for name in dict.fromkeys(name for figures in results.values() for name in figures):
        ratio = f"{min(peer[name] for peer in peers) / ours[name]:.1f}" if peers and ours.get(name) else ""
        rows.append([name, *(f"{figures[name]:.1f}" if name in figures else "" for figures in results.values()), ratio])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", nargs="+", choices=["trueup", "argocd", "argocd-tuned", "floor"])
    parser.add_argument("--apps", type=int, default=1000)
    parser.add_argument("--bystanders", type=int, help="unmanaged objects in the cluster; 20 per app by default")
    parser.add_argument("--window", type=float, default=180, help="seconds for idle and commit; 180 spans one polling round")
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    results: Object = {contender: measure(contender, options) for contender in options.contenders}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    print(table(results))


if __name__ == "__main__":
    main()
