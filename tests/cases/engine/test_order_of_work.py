"""A drifted app does not wait for the rest of the fleet."""

import os

import pytest
from lab.app import App
from lab.faults import Gate
from lab.fleet import Member, populate, repository
from lab.kube import dig
from lab.measuring import await_apps
from lab.objects import config, manifest
from lab.process import stays, until

pytestmark = pytest.mark.extension


def test_after_a_restart_the_drifted_apps_are_rendered_first(own_hub):
    hub = own_hub(params={"reposerver.parallelism.limit": "1"})
    kube, product, repo = hub.kube, hub.product, hub.git.repo("fleet")
    members = [member for member in map(Member, range(96)) if member.tool == "helm"]
    repo.commit(repository(members))
    populate(hub, 0)
    for member in members:
        kube.create(member.application(repo.url, path_hints=False))
    await_apps(hub, len(members))
    product.kill()
    edited, emptied, deleted, unmarked = drifted = members[-4:]
    kube.patch("ConfigMap", edited.name, edited.namespace, {"data": {"release": "edited"}}, "kubectl-edit")
    kube.patch("ConfigMap", emptied.name, emptied.namespace, {"data": {"release": None}}, "kubectl-edit")
    kube.delete("ConfigMap", deleted.name, deleted.namespace)
    kube.patch("ConfigMap", unmarked.name, unmarked.namespace, {"data": None, "metadata": {"annotations": None}}, "kubectl-edit")
    helm = product.home / "bin/helm"
    helm.write_text(helm.read_text().replace("exec ", "sleep 0.7; exec "))
    before = product.renders()
    product.start()
    for member in drifted:
        until(lambda member=member: dig(kube.get("ConfigMap", member.name, member.namespace), "data.release") == "r1", "the heal")
    assert product.renders() - before <= 16


@pytest.mark.skipif(os.environ.get("LAB_REPLICAS", "1") != "1", reason="each replica has a queue of its own")
def test_an_app_that_drifts_while_its_sync_is_queued_goes_at_once(own_hub):
    hub, crowd = own_hub(), 48
    repo, own_repo = hub.git.repo("crowd"), hub.git.repo("shop")
    repo.commit({f"app{number}/a.yaml": config(f"app{number}") for number in range(crowd)})
    own_repo.commit({"app/a.yaml": config("a", mode="first")})
    app = App(hub, "shop", own_repo).create()
    app.wait()
    hub.kube.create(manifest("v1", "Namespace", "crowd"))
    with Gate(hub.cluster, "crowd") as gate:
        gate.hang()
        for number in range(crowd):
            App(hub, f"app{number}", repo, "crowd").create(source={"path": f"app{number}"})
        until(lambda: gate.held, "the first syncs to hang")
        own_repo.commit({"app/a.yaml": config("a", mode="second")})
        hub.webhook(own_repo)
        stays(lambda: app.live("ConfigMap", "a", "data.mode") == "first", "the sync waits for its turn", 1)
        app.tamper("ConfigMap", "a", {"data": {"mode": "edited"}})
        app.until(lambda: app.live("ConfigMap", "a", "data.mode") == "second", "the sync")
        assert gate.held < crowd - 8
