"""Health as a running product follows it: built-in kinds, the app's verdict, and Lua checks."""

import pytest
from lab.addons import CustomKind, configured, refresh_until
from lab.objects import at, config, deployment, job, manifest, service
from lab.process import stays

BY_PHASE = """
local verdicts = {Ready = "Healthy", Failed = "Degraded", Asleep = "Suspended"}
local phase = obj.status and obj.status.phase or "New"
return {status = verdicts[phase] or "Progressing", message = obj.metadata.name .. " is " .. phase}
"""


@pytest.fixture(scope="module")
def database(hub):
    return CustomKind(hub, "HealthDatabase")


def check(kind, script):
    return {f"resource.customizations.health.{kind.key}": script}


def health(app):
    return app.get("status.health.status")


def release(app, outcome="ok"):
    app.until(lambda: app.hub.cluster.kubelet.release(app.namespace, outcome), "a Pod to release")


def assert_progressing(app):
    app.until(lambda: app.hub.cluster.kubelet.hanging(app.namespace), "a Pod that is not ready")
    app.wait("Synced", "Progressing")
    stays(lambda: health(app) == "Progressing", "Progressing while the Pod is not ready", 2)


def with_spec(body, **spec):
    return body | {"spec": body["spec"] | spec}


def balancer(name="edge"):
    return with_spec(service(name), type="LoadBalancer")


# Built-in kinds


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_workload_is_progressing_until_each_rollout_is_complete(deploy, kind):
    app = deploy({"app/web.yaml": deployment(image="hang:1") | {"kind": kind}})
    assert_progressing(app)
    release(app)
    app.wait()
    app.push({"app/web.yaml": deployment(image="hang:2") | {"kind": kind}})
    assert_progressing(app)
    release(app)
    app.wait()


def test_a_deployment_is_degraded_past_its_deadline_and_suspended_while_paused(deploy):
    app = deploy({"app/web.yaml": with_spec(deployment(image="broken:1"), progressDeadlineSeconds=1)})
    app.wait("Synced", "Degraded")
    app.wait(revision=app.push({"app/web.yaml": deployment()}))
    app.tamper("Deployment", "web", {"spec": {"paused": True}})
    app.wait("Synced", "Suspended")


@pytest.mark.parametrize("outcome, verdict", [("ok", "Healthy"), ("fail", "Degraded")])
def test_a_job_is_progressing_until_it_ends(deploy, outcome, verdict):
    app = deploy({"app/job.yaml": job("load", "hang:1")})
    assert_progressing(app)
    release(app, outcome)
    app.wait("Synced", verdict)


@pytest.mark.beyond
def test_a_job_that_was_suspended_is_progressing_while_it_runs(deploy):
    """Argo CD takes the condition Suspended=False for completion, and calls the running Job Healthy."""
    app = deploy({"app/job.yaml": with_spec(job("load", "hang:1"), suspend=True)})
    app.wait("Synced", "Suspended")
    app.push({"app/job.yaml": with_spec(job("load", "hang:1"), suspend=False)})
    app.until(lambda: app.hub.cluster.kubelet.hanging(app.namespace) and health(app) != "Suspended", "the Job to be resumed")
    app.refresh()
    assert health(app) == "Progressing"
    release(app)
    app.wait()


def able_to_scale(status, reason):
    return {"desiredReplicas": 1, "conditions": [{"type": "AbleToScale", "status": status, "reason": reason}]}


ADDRESS = {"loadBalancer": {"ingress": [{"hostname": "edge.lab.invalid"}]}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
BACKEND = {"defaultBackend": {"service": {"name": "api", "port": {"number": 80}}}}
SCALING = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3}
ROLLED_OUT = {"observedGeneration": 1, "desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2}


@pytest.mark.parametrize(
    "body, steps",
    [
        pytest.param(balancer(), [(ADDRESS, "Healthy"), ({"loadBalancer": None}, "Progressing")], id="load-balancer"),
        pytest.param(manifest("networking.k8s.io/v1", "Ingress", "edge", spec=BACKEND), [(ADDRESS, "Healthy")], id="ingress"),
        pytest.param(
            manifest("v1", "PersistentVolumeClaim", "disk", spec=CLAIM),
            [({"phase": "Bound"}, "Healthy"), ({"phase": "Lost"}, "Degraded")],
            id="claim",
        ),
        pytest.param(
            manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=SCALING),
            [(able_to_scale("True", "ReadyForNewScale"), "Healthy"), (able_to_scale("False", "FailedGetScale"), "Degraded")],
            id="autoscaler",
        ),
        pytest.param(
            deployment("agent", replicas=None) | {"kind": "DaemonSet"},
            [(ROLLED_OUT, "Healthy"), ({"numberAvailable": 1}, "Progressing")],
            id="daemon-set",
        ),
    ],
)
def test_health_follows_the_status_that_a_controller_writes(deploy, body, steps):
    app = deploy({"app/object.yaml": body})
    app.wait("Synced", "Progressing")
    for status, verdict in steps:
        app.kube.patch(body["kind"], body["metadata"]["name"], app.namespace, {"status": status}, "controller", "status")
        app.wait("Synced", verdict)


# The app's verdict


def test_the_worst_health_among_the_objects_is_the_apps(deploy):
    worst_first = {
        "Degraded": job("failed", "fail:1"),
        "Progressing": balancer(),
        "Suspended": with_spec(deployment("paused"), paused=True),
    }
    app = deploy({"app/web.yaml": deployment(), **{f"app/{verdict}.yaml": body for verdict, body in worst_first.items()}})
    for verdict in worst_first:
        app.wait("Synced", verdict, app.repo.head)
        app.push({f"app/{verdict}.yaml": None})
    app.wait("Synced", "Healthy", app.repo.head)


def test_ignore_healthcheck_leaves_an_object_out_of_the_apps_health(deploy):
    app = deploy({"app/a.yaml": config("a"), "app/job.yaml": job("optional", "fail:1")})
    app.wait("Synced", "Degraded")
    app.wait("Synced", "Healthy", app.push({"app/job.yaml": job("optional", "fail:1", at(ignore_healthcheck="true"))}))


def test_an_app_is_missing_only_when_none_of_its_objects_exists(deploy):
    app = deploy({"app/all.yaml": [config("a"), deployment()]}, automated={})
    app.wait()
    app.kube.delete("Deployment", "web", app.namespace)
    app.wait("OutOfSync", "Healthy")
    app.kube.delete("ConfigMap", "a", app.namespace)
    app.wait("OutOfSync", "Missing")


def test_an_object_that_is_being_deleted_is_progressing_though_its_kind_has_no_check(deploy):
    app = deploy({"app/all.yaml": [config("a"), config("stuck")]}, automated={})
    app.wait()
    app.tamper("ConfigMap", "stuck", {"metadata": {"finalizers": ["lab.invalid/wait"]}}, "operator")
    app.kube.delete("ConfigMap", "stuck", app.namespace)
    app.wait(None, "Progressing")
    app.tamper("ConfigMap", "stuck", {"metadata": {"finalizers": None}}, "operator")
    app.wait("OutOfSync", "Healthy")


# Lua


def test_a_lua_check_is_added_changed_and_removed_without_a_restart(deploy, hub, database):
    app = deploy({"app/db.yaml": database("orders", size=1)})
    app.wait()
    with configured(hub, check(database, BY_PHASE)):
        refresh_until(app, lambda: health(app) == "Progressing", "the check to be used")
        for phase, verdict in [("Ready", "Healthy"), ("Failed", "Degraded")]:
            app.tamper(database.kind, "orders", {"status": {"phase": phase}}, "operator")
            app.wait("Synced", verdict)
        with configured(hub, check(database, 'return {status = "Suspended"}')):
            refresh_until(app, lambda: health(app) == "Suspended", "the new script to be used")
    refresh_until(app, lambda: health(app) == "Healthy", "the check to be forgotten")


def test_a_script_gets_the_string_library_with_use_open_libs(deploy, hub, database):
    script = 'return {status = string.match(obj.spec.note, "^verdict: (%a+)$")}'
    app = deploy({"app/db.yaml": database("orders", note="verdict: Suspended")})
    app.wait()
    with configured(hub, check(database, script) | {f"resource.customizations.useOpenLibs.{database.key}": "true"}):
        refresh_until(app, lambda: health(app) == "Suspended", "the script to run")


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("return {status = ", id="syntax"),
        pytest.param("return {status = obj.status.no.such.field}", id="error"),
        pytest.param('return {status = "Splendid"}', id="no-such-status"),
        pytest.param("while true do end", id="endless"),
    ],
)
def test_a_bad_script_makes_its_app_unknown_and_holds_up_no_other(deploy, hub, name, script):
    kind = CustomKind(hub, f"Odd{name}")
    app = deploy({"app/all.yaml": [kind("one", size=1), job("failed", "fail:1")]})
    app.wait("Synced", "Degraded")
    with configured(hub, check(kind, script)):
        refresh_until(app, lambda: health(app) == "Unknown", "the script to fail")
        app.tamper(kind.kind, "one", {"status": {"phase": "Ready"}}, "operator")
        deploy({"app/web.yaml": deployment()}).wait()
        assert health(app) == "Unknown"
    refresh_until(app, lambda: health(app) == "Degraded", "the app to recover")


@pytest.mark.parametrize("phase, outcome", [("Ready", "Succeeded"), ("Failed", "Failed")])
def test_a_wave_waits_for_the_lua_health_of_a_custom_resource(deploy, hub, database, phase, outcome):
    with configured(hub, check(database, BY_PHASE)):
        app = deploy({"app/db.yaml": database("orders", size=1)}, retry={"limit": 0})
        app.wait(health=None)
        refresh_until(app, lambda: health(app) == "Progressing", "the check to be used")
        app.push({"app/db.yaml": database("orders", size=2), "app/client.yaml": config("client", at(sync_wave=1))})
        app.until(lambda: app.live(database.kind, "orders", "spec.size") == 2, "the first wave")
        app.tamper(database.kind, "orders", {"status": {"phase": "Asleep"}}, "operator")
        stays(lambda: not app.live("ConfigMap", "client"), "the second wave waits")
        assert app.get("status.operationState.phase") == "Running"
        app.tamper(database.kind, "orders", {"status": {"phase": phase}}, "operator")
        assert app.finished()["phase"] == outcome
        assert bool(app.live("ConfigMap", "client")) == (outcome == "Succeeded")
