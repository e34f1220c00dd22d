"""Small inputs that are known to make GitOps controllers do the wrong thing: sync windows and the render cache."""

from hashlib import sha256

import pytest
from lab.git import as_bytes
from lab.hub import IN_CLUSTER, OPEN_PROJECT, argo
from lab.objects import at, config, job
from lab.process import stays
from lab.registry import package

ALWAYS = {"kind": "deny", "schedule": "* * * * *", "duration": "2h"}


@pytest.fixture
def project(hub, name):
    hub.kube.create(argo("AppProject", name, OPEN_PROJECT))
    return name


@pytest.mark.beyond
@pytest.mark.parametrize(
    "frozen, destination",
    [
        pytest.param("in-cluster", {"server": IN_CLUSTER}, id="window-by-name"),
        pytest.param(IN_CLUSTER, {"name": "in-cluster"}, id="window-by-url"),
    ],
)
def test_a_freeze_on_a_cluster_holds_however_the_app_names_that_cluster(hub, deploy, name, frozen, destination):
    """Argo CD compares the window only with the field that the app uses, and syncs."""
    hub.kube.create(argo("AppProject", name, OPEN_PROJECT | {"syncWindows": [ALWAYS | {"clusters": [frozen]}]}))
    app = deploy({"app/a.yaml": config("a")}, project=name, destination=destination | {"namespace": name})
    app.namespace = name
    app.wait(sync=None, health=None, revision=app.repo.head)
    stays(lambda: not app.live("ConfigMap", "a"), "nothing is deployed in the freeze")
    hub.kube.patch("AppProject", name, "argocd", {"spec": {"syncWindows": None}})
    app.until(lambda: app.refresh() or app.live("ConfigMap", "a"), "the sync once the freeze is lifted")


@pytest.mark.beyond
def test_a_sync_can_be_terminated_in_a_freeze_and_then_run_by_hand(hub, deploy, project):
    """Argo CD stays in Terminating for as long as the window lasts, so no other sync can start."""
    app = deploy({"app/a.yaml": config("a"), "app/hook.yaml": job("migrate", "hang:1", at(hook="PreSync"))}, project=project)
    app.until(lambda: hub.cluster.kubelet.hanging(app.namespace), "the hook to run")
    window = ALWAYS | {"applications": [app.name], "manualSync": True}
    hub.kube.patch("AppProject", project, "argocd", {"spec": {"syncWindows": [window]}})
    app.push({"app/hook.yaml": None})
    stays(lambda: app.get("status.operationState.phase") == "Running", "the sync is still waiting", 2)
    app.edit({"status": {"operationState": {"phase": "Terminating"}}})
    assert app.finished(15)["phase"] == "Failed"
    assert not app.live("ConfigMap", "a")
    assert app.sync()["phase"] == "Succeeded"
    assert app.live("ConfigMap", "a")


def test_a_change_to_a_values_file_in_another_repository_needs_no_hard_refresh(hub, deploy, name):
    charts, values = hub.git.repo(f"{name}-charts"), hub.git.repo(f"{name}-values")
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: out}\ndata: {colour: {{ .Values.colour }} }\n"
    charts.commit({"chart/Chart.yaml": {"apiVersion": "v2", "name": "c", "version": "1.0.0"}, "chart/templates/out.yaml": template})
    values.commit({"prod.yaml": {"colour": "red"}})
    sources = [
        {"repoURL": charts.url, "targetRevision": "main", "path": "chart", "helm": {"valueFiles": ["$cfg/prod.yaml"]}},
        {"repoURL": values.url, "targetRevision": "main", "ref": "cfg"},
    ]
    app = deploy({}, sources=sources)
    app.wait()
    assert app.live("ConfigMap", "out", "data.colour") == "red"
    for colour in ("green", "red"):
        values.commit({"prod.yaml": {"colour": colour}})
        app.refresh()
        app.until(lambda: app.live("ConfigMap", "out", "data.colour") == colour, f"the value {colour}")
        app.wait()


@pytest.mark.extension
def test_a_dependency_that_is_published_again_under_its_version_needs_no_hard_refresh(hub, deploy, name):
    def publish(colour):
        content = package("cache", "1.0.0", {"templates/out.yaml": config("out", colour=colour)})
        entry = {"name": "cache", "version": "1.0.0", "urls": ["cache.tgz"], "digest": sha256(content).hexdigest()}
        hub.git.files[f"{name}/cache.tgz"] = content
        hub.git.files[f"{name}/index.yaml"] = as_bytes({"apiVersion": "v1", "entries": {"cache": [entry]}})

    publish("red")
    needs = [{"name": "cache", "version": "1.0.0", "repository": f"{hub.git.url}/files/{name}"}]
    app = deploy({"app/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": needs}})
    app.wait()
    publish("green")
    app.refresh()
    app.until(lambda: app.live("ConfigMap", "out", "data.colour") == "green", "the new chart")
