"""Projects and sync windows, seen through the Kubernetes API alone."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from lab.app import FINALIZER, HEALING, App
from lab.cluster import WRITE_VERBS
from lab.hub import IN_CLUSTER, OPEN_PROJECT, argo
from lab.kube import dig
from lab.objects import at, config, manifest, service
from lab.process import stays, until

FILES = {"app/a.yaml": config("a", v=1)}
RBAC = "rbac.authorization.k8s.io"
FREEZE = {"kind": "deny", "schedule": "* * * * *", "duration": "2h", "applications": ["*"]}


def project(hub, name, labels=None, **spec):
    """Allows everything but what `spec` replaces; None leaves a field out."""
    whole = {key: value for key, value in (OPEN_PROJECT | spec).items() if value is not None}
    hub.kube.create(argo("AppProject", name, whole, labels=labels or {}))
    return name


def edit(hub, name, **spec):
    hub.kube.patch("AppProject", name, "argocd", {"spec": spec})


def namespace(hub, name):
    hub.kube.create(manifest("v1", "Namespace", name))
    return name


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
    app = deploy(FILES, project=project(hub, name, **rules))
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
    app = deploy(FILES, automated=None, project=project(hub, name, sourceRepos=["*", "!**-foreign"]))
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
    app = deploy(FILES | {"app/more.yaml": forbidden}, automated=None, project=project(hub, name, **rules))
    app.wait(None, None, app.repo.head)
    state = app.sync()
    assert state["phase"] == "Failed" and named in state["message"] and "not permitted" in state["message"]
    assert not hub.kube.get("Namespace", app.namespace)


def test_a_live_object_of_a_forbidden_kind_is_neither_pruned_nor_deleted_with_the_app(hub, deploy, name):
    app = deploy(FILES | {"app/api.yaml": service("api")}, automated=None, project=project(hub, name))
    app.sync()
    edit(hub, name, namespaceResourceBlacklist=[{"group": "", "kind": "Service"}])
    app.until(lambda: app.refresh() or app.resource("Service", "api").get("status") == "Unknown", "the rule to take effect")
    app.push({"app/api.yaml": None})
    assert app.sync(prune=True)["phase"] == "Succeeded"
    hub.kube.delete("Application", app.name, "argocd")
    app.until(lambda: not app.get(), "the app to go")
    assert not app.live("ConfigMap", "a") and app.live("Service", "api")


@pytest.mark.beyond
def test_a_project_edit_reaches_its_apps_without_a_refresh(hub, deploy, name):
    """Argo CD goes on calling the app Synced until its next poll."""
    app = deploy(FILES, project=project(hub, name))
    app.wait()
    stays(lambda: not app.conditions(), "the app is at rest", 3)
    edit(hub, name, destinations=[])
    app.until(lambda: "InvalidSpecError" in app.conditions(), "the narrowed project to be noticed", 10)
    edit(hub, name, destinations=OPEN_PROJECT["destinations"])
    app.wait(timeout=10)


# What a project gains from elsewhere


def test_a_repository_that_is_scoped_to_a_project_is_permitted_there_alone(hub, deploy, name):
    repo = hub.git.repo(name)
    repo.commit(FILES)
    hub.secret(name, "repository", {"url": repo.url, "project": project(hub, name, sourceRepos=None)})
    owner, other = (deploy({}, project=p, source={"repoURL": repo.url}) for p in (name, project(hub, f"{name}-b", sourceRepos=None)))
    owner.until(lambda: owner.refresh() or value(owner), "the sync")
    other.condition("InvalidSpecError")


def test_a_global_project_adds_its_lists_to_the_projects_that_it_selects(own_hub, deploy):
    selection = [{"projectName": "baseline", "labelSelector": {"matchLabels": {"tier": "tenant"}}}]
    hub = own_hub(settings={"globalProjects": json.dumps(selection)})
    project(hub, "baseline", namespaceResourceBlacklist=[{"group": "", "kind": "Service"}])
    member = deploy(FILES, on=hub, retry={"limit": 0}, project=project(hub, "member", {"tier": "tenant"}, sourceRepos=None))
    outsider = deploy(FILES, on=hub, project=project(hub, "outsider", sourceRepos=None))
    member.wait()
    outsider.condition("InvalidSpecError")
    member.push({"app/api.yaml": service("api"), "app/a.yaml": config("a", v=2)})
    assert member.sync()["phase"] == "Failed"
    assert value(member) == "1" and not member.live("Service", "api")


def test_an_app_in_another_namespace_needs_the_consent_of_the_installation_and_the_project(own_hub):
    hub = own_hub(params={"application.namespaces": "team-*"})
    project(hub, "shop", sourceNamespaces=["/^team-[ab]$/", "guests"])
    repo = hub.git.repo("web")
    repo.commit(FILES)
    for home in ("guests", "team-c", "team-a", "team-b"):
        spec = {
            "project": "shop",
            "source": {"repoURL": repo.url, "path": "app"},
            "destination": {"server": IN_CLUSTER, "namespace": f"{home}-web"},
            "syncPolicy": {"automated": HEALING, "syncOptions": ["CreateNamespace=true"]},
        }
        hub.kube.create(argo("Application", "web", spec, namespace=namespace(hub, home), finalizers=[FINALIZER]))

    def deployed(home):
        return hub.kube.get("ConfigMap", "a", f"{home}-web")

    def status(home):
        return dig(hub.kube.get("Application", "web", home), "status", {})

    until(lambda: all(dig(status(home), "sync.status") == "Synced" for home in ("team-a", "team-b")), "two apps to be Synced")
    assert dig(deployed("team-a"), "metadata.annotations").items() >= at(tracking_id="team-a_web:/ConfigMap:team-a-web/a").items()
    until(lambda: "not permitted" in json.dumps(status("team-c").get("conditions")), "the project's refusal")
    stays(lambda: not deployed("team-c") and not deployed("guests") and not status("guests"), "neither is deployed", 2)
    hub.kube.delete("Application", "web", "team-a")
    until(lambda: not hub.kube.get("Application", "web", "team-a"), "the one app to go")
    assert not deployed("team-a") and deployed("team-b")


# Orphans and impersonation


def test_orphans_are_counted_and_never_pruned(hub, deploy, name):
    app = deploy(FILES, project=project(hub, name, orphanedResources={"warn": True, "ignore": [{"name": "cache-*"}]}))
    app.wait()
    deploy({"app/n.yaml": config("neighbour")}, destination=app.get("spec.destination")).wait()
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": app.live("ConfigMap", "a", "metadata.uid")}
    owned = config("owned") | {"metadata": {"name": "owned", "ownerReferences": [owner]}}
    # The Secret is of a kind that no app declares.
    strays = [config("stray"), manifest("v1", "Secret", "stray")]
    for item in (config("kube-root-ca.crt"), config("cache-1"), owned, *strays):
        hub.kube.create(item, app.namespace)

    def warning():
        return app.refresh() or app.conditions().get("OrphanedResourceWarning", "")

    app.until(lambda: " 2 " in warning(), "two orphans")
    assert app.sync(prune=True)["phase"] == "Succeeded"
    for stray in strays:
        assert app.live(stray["kind"], "stray")
        hub.kube.delete(stray["kind"], "stray", app.namespace)
    app.until(lambda: not warning(), "the warning to go")


def test_every_write_is_made_as_the_projects_account_and_never_with_more_rights(own_hub, name):
    hub = own_hub(settings={"application.sync.impersonation.enabled": "true"})
    role = manifest(f"{RBAC}/v1", "Role", "deployer", rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}])
    subjects = [{"kind": "ServiceAccount", "name": "deployer", "namespace": namespace(hub, name)}]
    reference = {"apiGroup": RBAC, "kind": "Role", "name": "deployer"}
    for item in (role, manifest(f"{RBAC}/v1", "RoleBinding", "deployer", subjects=subjects, roleRef=reference)):
        hub.kube.create(item, name)
    user, mark = f"system:serviceaccount:{name}:deployer", hub.cluster.mark()

    def accounts(*pairs):
        return [{"server": IN_CLUSTER, "namespace": where, "defaultServiceAccount": who} for where, who in pairs]

    app = App(hub, name, hub.git.repo(name))
    app.repo.commit(FILES | {"app/more.yaml": [config("old"), config("hook", at(hook="PreSync"))]})
    app.create(project=project(hub, name, destinationServiceAccounts=accounts(("elsewhere", "deployer"))), syncPolicy={})
    app.wait("OutOfSync", "Missing")
    state = app.sync()
    assert state["phase"] == "Error" and "no matching service account" in state["message"]

    edit(hub, name, destinationServiceAccounts=accounts(("case*", "deployer"), ("*", "too-late")))
    app.until(lambda: app.sync()["phase"] == "Succeeded", "a sync as the account")
    app.push({"app/more.yaml": service("api")})
    state = app.sync(prune=True)
    assert state["phase"] == "Failed" and user in json.dumps(state)
    hub.kube.delete("Application", name, "argocd")
    until(lambda: {"delete configmaps/old", "delete configmaps/a"} <= set(hub.cluster.writes(mark, name)), "both deletions")
    writes = [entry for entry in hub.cluster.requests(mark) if entry["verb"] in WRITE_VERBS]
    assert {dig(entry, "impersonatedUser.username") for entry in writes if dig(entry, "objectRef.namespace") == name} == {user}


# Windows


def test_a_freeze_holds_automated_syncs_and_healing_but_lets_a_person_through(hub, deploy, name):
    app = deploy(FILES, project=project(hub, name, syncWindows=[FREEZE | {"manualSync": True}]))
    app.wait("OutOfSync", "Missing")
    stays(lambda: not value(app), "nothing is deployed", 2)
    assert app.sync()["phase"] == "Succeeded"
    app.tamper("ConfigMap", "a", {"data": {"v": "9"}})
    app.wait("OutOfSync")
    stays(lambda: value(app) == "9", "the edit stays", 2)
    edit(hub, name, syncWindows=None)
    app.until(lambda: app.refresh() or value(app) == "1", "the edit to be healed")


@pytest.mark.beyond
def test_a_window_opens_on_time_for_automated_and_waiting_syncs_alike(hub, deploy, name):
    """Argo CD notices at its next poll, minutes later."""
    opens = (datetime.now(UTC) + timedelta(seconds=70)).replace(second=0, microsecond=0)
    in_kolkata = daily(opens + timedelta(hours=5.5))
    project(hub, name, syncWindows=[FREEZE | {"kind": "allow", "schedule": in_kolkata, "timeZone": "Asia/Kolkata"}])
    apps = automated, manual = deploy(FILES, project=name), deploy(FILES, project=name, automated=None)
    manual.start_sync()
    manual.until(lambda: "sync window" in manual.get("status.operationState.message", ""), "the operation to say why it waits")
    automated.wait("OutOfSync", "Missing")
    until(lambda: all(map(value, apps)), "both syncs", (opens - datetime.now(UTC)).total_seconds() + 8)
    for app in apps:
        assert datetime.fromisoformat(app.live("ConfigMap", "a", "metadata.creationTimestamp")) >= opens


def test_a_window_that_cannot_be_parsed_blocks_the_apps_that_it_covers_and_says_so(hub, deploy, name):
    broken = FREEZE | {"kind": "allow", "schedule": "0 25 * * *", "applications": None, "namespaces": [name], "manualSync": True}
    project(hub, name, syncWindows=[broken])
    covered = deploy(FILES, project=name, destination={"server": IN_CLUSTER, "namespace": name})
    deploy(FILES, project=name).wait()
    covered.wait("OutOfSync", "Missing")
    covered.start_sync()
    covered.until(lambda: "0 25 * * *" in covered.get("status.operationState.message", ""), "the operation to name the window")
    stays(lambda: not hub.kube.get("Namespace", name), "nothing is deployed", 2)
    edit(hub, name, syncWindows=None)
    covered.until(lambda: covered.refresh() or hub.kube.get("ConfigMap", "a", name), "the sync once the window is gone")


@pytest.mark.beyond
def test_an_automated_app_is_told_of_a_window_that_cannot_be_parsed(hub, deploy, name):
    """Argo CD only stops syncing."""
    app = deploy(FILES, project=project(hub, name, syncWindows=[FREEZE | {"duration": "1d"}]))
    app.wait("OutOfSync", "Missing")
    app.until(lambda: '"1d"' in app.conditions().get("SettingWarning", ""), "a warning", 8)
    assert not value(app)
