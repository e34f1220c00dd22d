"""Syncs that could spin, hang or lose something: heals that do not take, hooks that go away, and timers."""

import pytest
from lab.kube import dig
from lab.objects import at, config, deployment, job, manifest
from lab.process import stays


def value(app, name):
    return app.live("ConfigMap", name, "data.v")


def writes_to(app, mark, target):
    return [write for write in app.hub.cluster.writes(mark, app.namespace) if write.endswith(f" {target}")]


@pytest.mark.beyond
def test_a_heal_that_fails_is_reported_and_tried_again_while_other_objects_heal_at_once(deploy, hub):
    """Argo CD heals nothing else until that heal's retries are over."""
    app = deploy({"app/all.yaml": [config("frozen", v=1), config("other", v=1)]})
    app.wait()
    mark = hub.cluster.mark()
    app.tamper("ConfigMap", "frozen", {"data": {"v": "2"}, "immutable": True})
    app.until(lambda: "immutable" in app.conditions().get("SyncError", ""), "the failure to be reported", 8)
    app.tamper("ConfigMap", "other", {"data": {"v": "2"}})
    app.until(lambda: value(app, "other") == "1", "the other object to be healed", 5)
    stays(lambda: len(writes_to(app, mark, "configmaps/frozen")) <= 2, "the failing heal backs off", 2)
    app.kube.delete("ConfigMap", "frozen", app.namespace)
    app.until(lambda: value(app, "frozen") == "1", "another try")
    app.until(lambda: not app.conditions(), "the error to clear")


@pytest.mark.beyond
def test_an_object_that_helm_would_keep_is_not_pruned_and_starts_no_more_syncs(deploy):
    """Argo CD prunes it."""
    app = deploy({"app/a.yaml": config("a"), "app/old.yaml": [config("old"), config("kept", {"helm.sh/resource-policy": "keep"})]})
    app.wait()
    sha = app.push({"app/old.yaml": None})
    app.until(lambda: not app.live("ConfigMap", "old") and not app.resource("ConfigMap", "old"), "the other object to go")
    assert app.live("ConfigMap", "kept")
    app.wait("OutOfSync", revision=sha)
    state = app.get("status.operationState")
    stays(lambda: app.get("status.operationState") == state, "no further sync", 2)


@pytest.mark.beyond
def test_deleting_a_running_hook_fails_the_sync_and_lets_the_hook_go(deploy, hub):
    """Argo CD's finalizer keeps the hook, and the sync waits for it."""
    app = deploy({"app/all.yaml": [job("slow", "hang:1", at(hook="PreSync")), config("a")]}, automated=None)
    app.start_sync()
    app.until(lambda: hub.cluster.kubelet.hanging(app.namespace), "the hook to run")
    app.kube.delete("Job", "slow", app.namespace)
    state = app.finished(10)
    assert state["phase"] == "Failed" and "slow" in state["message"]
    app.until(lambda: not app.live("Job", "slow"), "the hook to go")
    assert not app.live("ConfigMap", "a")


@pytest.mark.beyond
def test_a_nameless_delete_hook_that_expires_at_once_runs_once(deploy):
    """Argo CD never finishes the deletion."""
    backup = job("backup") | {"metadata": {"generateName": "backup-", "annotations": at(hook="PreDelete")}}
    backup["spec"]["ttlSecondsAfterFinished"] = 0
    app = deploy({"app/all.yaml": [config("a"), backup]})
    app.wait()
    jobs = app.record("Job")
    app.kube.delete("Application", app.name, "argocd")
    app.until(lambda: not app.get(), "the app to go", 20)
    assert len({dig(seen, "metadata.uid") for _, seen in jobs}) == 1
    assert not app.kube.all("Job", app.namespace) and not app.live("ConfigMap", "a")


@pytest.mark.beyond
def test_an_app_that_is_deleted_in_the_middle_of_a_hook_leaves_nothing(deploy, hub):
    """Argo CD deletes nothing until the sync has ended."""
    app = deploy({"app/all.yaml": [config("a"), job("slow", "hang:1", at(hook="PostSync"))]})
    app.until(lambda: hub.cluster.kubelet.hanging(app.namespace), "the hook to run")
    app.kube.delete("Application", app.name, "argocd")
    app.until(lambda: not app.get(), "the app to go", 20)
    assert not app.live("Job", "slow") and not app.live("ConfigMap", "a")


def test_a_chart_with_a_hook_in_two_phases_and_its_own_rights_syncs_again_and_again(deploy):
    events = {"helm.sh/hook": "pre-upgrade,post-upgrade", "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"}
    rights = [
        manifest("v1", "ServiceAccount", "patcher", events),
        manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "hook-patcher", events, rules=[]),
    ]
    app = deploy({"app/all.yaml": [*rights, job("patch", annotations=events), config("a")]}, automated=None)
    jobs = app.record("Job")
    for _ in range(2):
        assert app.sync()["phase"] == "Succeeded"
    app.until(lambda: not any(app.live(body["kind"], body["metadata"]["name"]) for body in rights), "the hooks to go")
    assert len({dig(seen, "metadata.uid") for _, seen in jobs}) == 4


@pytest.mark.extension
def test_the_wave_delay_and_the_sync_timeout_are_honoured(own_hub, deploy):
    hub = own_hub(params={"controller.sync.timeout.seconds": "10"}, env={"ARGOCD_SYNC_WAVE_DELAY": "4"})
    waves = [config("a"), deployment("db", "hang:1", annotations=at(sync_wave=1)), config("b", at(sync_wave=2))]
    app = deploy({"app/all.yaml": waves}, on=hub)
    app.until(lambda: app.live("ConfigMap", "a"), "the first wave")
    stays(lambda: not app.live("Deployment", "db"), "the second wave waits", 2)
    state = app.finished()
    assert (state["phase"], state.get("retryCount")) == ("Failed", None) and "timeout" in state["message"]
    assert app.live("Deployment", "db") and not app.live("ConfigMap", "b")
