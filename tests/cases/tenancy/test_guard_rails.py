"""The corners of projects and sync windows: what a refusal says, and rules that cannot be read."""

from datetime import UTC, datetime, timedelta

import pytest
from lab.access import edit_project, make_project
from lab.hub import IN_CLUSTER
from lab.objects import at, config, manifest, service
from lab.process import stays, until

FILES = {"app/a.yaml": config("a", v=1)}
RBAC = "rbac.authorization.k8s.io"
FREEZE = {"kind": "deny", "schedule": "* * * * *", "duration": "2h", "applications": ["*"]}


def daily(start):
    return f"{start.minute} {start.hour} * * *"


def value(app):
    return app.live("ConfigMap", "a", "data.v")


# Refusals


@pytest.mark.parametrize(
    "rules, named",
    [
        pytest.param({"sourceRepos": ["https://git.invalid/*"]}, "repo", id="source"),
        pytest.param({"sourceRepos": ["*", "!**/case*"]}, "repo", id="vetoed-source"),
        pytest.param({"destinations": [{"name": "edge-*", "namespace": "*"}]}, "destination", id="cluster"),
        pytest.param({"destinations": [{"server": "*", "namespace": "!case*"}]}, "destination", id="vetoed-namespace"),
        pytest.param({"permitOnlyProjectScopedClusters": True}, "destination", id="unscoped-cluster"),
    ],
)
def test_an_app_that_its_project_refuses_deploys_nothing_even_by_hand(hub, deploy, name, rules, named):
    app = deploy(FILES, project=make_project(hub, name, **rules))
    refusal = app.condition("InvalidSpecError")
    assert named in refusal and name in refusal
    app.wait("Unknown", "Unknown")
    assert app.sync()["phase"] == "Error"
    assert not hub.kube.get("Namespace", app.namespace)


@pytest.mark.beyond
def test_an_operation_cannot_bring_a_source_that_the_project_refuses(hub, deploy, name):
    """Argo CD's controller checks only the spec's sources, and deploys it."""
    foreign = hub.git.repo(f"{name}-foreign")
    foreign.commit(FILES)
    app = deploy(FILES, automated=None, project=make_project(hub, name, sourceRepos=["*", "!**-foreign"]))
    app.wait("OutOfSync", "Missing")
    state = app.sync(source={"repoURL": foreign.url, "path": "app", "targetRevision": "main"})
    assert state["phase"] == "Error" and "not permitted" in state["message"]
    assert not app.live("ConfigMap", "a")


@pytest.mark.parametrize(
    "rules, forbidden, named",
    [
        pytest.param({"namespaceResourceBlacklist": [{"group": "", "kind": "Service"}]}, service(), "Service", id="denied"),
        pytest.param({"namespaceResourceWhitelist": []}, service(), "Service", id="none-allowed"),
        pytest.param({"clusterResourceWhitelist": None}, config("b"), "Namespace", id="create-namespace"),
        pytest.param(
            {"clusterResourceBlacklist": [{"group": RBAC, "kind": "*", "name": "adm*"}]},
            manifest(f"{RBAC}/v1", "ClusterRole", "admin-too", rules=[]),
            "ClusterRole",
            id="by-name",
        ),
        pytest.param(
            {"destinations": [{"server": "*", "namespace": "case*"}]},
            config("b") | {"metadata": {"name": "b", "namespace": "default", "annotations": at(hook="PostSync")}},
            "namespace default",
            id="hook-elsewhere",
        ),
    ],
)
def test_one_forbidden_object_fails_the_whole_sync(hub, deploy, name, rules, forbidden, named):
    app = deploy(FILES | {"app/more.yaml": forbidden}, automated=None, project=make_project(hub, name, **rules))
    app.wait(None, None, app.repo.head)
    state = app.sync()
    assert state["phase"] == "Failed" and named in state["message"] and "not permitted" in state["message"]
    assert not hub.kube.get("Namespace", app.namespace)


def test_a_live_object_of_a_forbidden_kind_is_neither_pruned_nor_deleted_with_the_app(hub, deploy, name):
    app = deploy(FILES | {"app/api.yaml": service("api")}, automated=None, project=make_project(hub, name))
    app.sync()
    edit_project(hub, name, namespaceResourceBlacklist=[{"group": "", "kind": "Service"}])
    app.until(lambda: app.refresh() or app.resource("Service", "api").get("status") == "Unknown", "the rule to take effect")
    app.push({"app/api.yaml": None})
    assert app.sync(prune=True)["phase"] == "Succeeded"
    hub.kube.delete("Application", app.name, "argocd")
    app.until(lambda: not app.get(), "the app to go")
    assert not app.live("ConfigMap", "a") and app.live("Service", "api")


# What a project gains from elsewhere


def test_a_repository_that_is_scoped_to_a_project_is_permitted_there_alone(hub, deploy, name):
    repo = hub.git.repo(name)
    repo.commit(FILES)
    hub.secret(name, "repository", {"url": repo.url, "project": make_project(hub, name, sourceRepos=None)})
    owner, other = (deploy({}, project=p, source={"repoURL": repo.url}) for p in (name, make_project(hub, f"{name}-b", sourceRepos=None)))
    owner.until(lambda: owner.refresh() or value(owner), "the sync")
    other.condition("InvalidSpecError")


# Windows


@pytest.mark.beyond
def test_a_window_opens_on_time_for_automated_and_waiting_syncs_alike(hub, deploy, name):
    """Argo CD notices at its next poll, minutes later."""
    opens = (datetime.now(UTC) + timedelta(seconds=70)).replace(second=0, microsecond=0)
    in_kolkata = daily(opens + timedelta(hours=5.5))
    make_project(hub, name, syncWindows=[FREEZE | {"kind": "allow", "schedule": in_kolkata, "timeZone": "Asia/Kolkata"}])
    apps = automated, manual = deploy(FILES, project=name), deploy(FILES, project=name, automated=None)
    manual.start_sync()
    manual.until(lambda: "sync window" in manual.get("status.operationState.message", ""), "the operation to say why it waits")
    automated.wait("OutOfSync", "Missing")
    until(lambda: all(map(value, apps)), "both syncs", (opens - datetime.now(UTC)).total_seconds() + 8)
    for app in apps:
        assert datetime.fromisoformat(app.live("ConfigMap", "a", "metadata.creationTimestamp")) >= opens


def test_a_window_that_cannot_be_parsed_blocks_the_apps_that_it_covers_and_says_so(hub, deploy, name):
    broken = FREEZE | {"kind": "allow", "schedule": "0 25 * * *", "applications": None, "namespaces": [name], "manualSync": True}
    make_project(hub, name, syncWindows=[broken])
    covered = deploy(FILES, project=name, destination={"server": IN_CLUSTER, "namespace": name})
    deploy(FILES, project=name).wait()
    covered.wait("OutOfSync", "Missing")
    covered.start_sync()
    covered.until(lambda: "0 25 * * *" in covered.get("status.operationState.message", ""), "the operation to name the window")
    stays(lambda: not hub.kube.get("Namespace", name), "nothing is deployed", 2)
    edit_project(hub, name, syncWindows=None)
    covered.until(lambda: covered.refresh() or hub.kube.get("ConfigMap", "a", name), "the sync once the window is gone")


@pytest.mark.beyond
def test_an_automated_app_is_told_of_a_window_that_cannot_be_parsed(hub, deploy, name):
    """Argo CD only stops syncing."""
    app = deploy(FILES, project=make_project(hub, name, syncWindows=[FREEZE | {"duration": "1d"}]))
    app.wait("OutOfSync", "Missing")
    app.until(lambda: '"1d"' in app.conditions().get("SettingWarning", ""), "a warning", 8)
    assert not value(app)
