"""Built-in actions against real objects, and what users' Lua may and may not do."""

from urllib.parse import urlencode

import pytest
import yaml
from lab.hub import OPEN_PROJECT, argo
from lab.objects import config, crd, deployment, job, manifest


class Subject:
    """One of an app's objects."""

    def __init__(self, app, found):
        group, _, version = found["apiVersion"].rpartition("/")
        self.app, self.kind, self.name = app, found["kind"], found["metadata"]["name"]
        self.query = {"namespace": app.namespace, "resourceName": self.name, "group": group, "version": version, "kind": self.kind}
        self.path = f"applications/{app.name}/resource/actions"
        app.until(lambda: self._list()[0] == 200, f"the actions of {self.name}")

    def _list(self):
        return self.app.hub.api("GET", f"{self.path}?{urlencode(self.query)}")

    def enabled(self):
        return {action["name"] for action in self._list()[1].get("actions") or [] if not action.get("disabled")}

    def attempt(self, action, **arguments):
        parameters = [{"name": name, "value": value} for name, value in arguments.items()]
        body = {"name": self.app.name, "action": action, "resourceActionParameters": parameters, **self.query}
        return self.app.hub.api("POST", f"{self.path}/v2", body)

    def run(self, action, **arguments):
        status, reply = self.attempt(action, **arguments)
        assert status == 200, reply

    def live(self, path):
        return self.app.live(self.kind, self.name, path)


@pytest.fixture
def subject(deploy):
    def create(found, *others, **options):
        app = deploy({"app/all.yaml": [*others, found]}, automated={}, **options)
        app.wait(health=None)
        return Subject(app, found)

    return create


@pytest.fixture
def scripts(hub, request):
    def configure(kind, merge=False, /, **actions):
        key = f"resource.customizations.actions.{kind}"
        value = {
            "mergeBuiltinActions": merge,
            "discovery.lua": "return {" + ", ".join(f"{name} = {{}}" for name in actions) + "}",
            "definitions": [{"name": name, "action.lua": lua} for name, lua in actions.items()],
        }
        hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": {key: yaml.safe_dump(value)}})
        request.addfinalizer(lambda: hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": {key: None}}))

    return configure


def test_a_deployment_is_scaled_paused_and_resumed(hub, subject):
    web = subject(deployment())
    assert web.enabled() == {"restart", "scale", "pause"}
    web.run("scale", replicas="2")
    web.run("pause")
    assert (web.live("spec.replicas"), web.live("spec.paused"), "resume" in web.enabled()) == (2, True, True)
    web.run("resume")
    assert not web.live("spec.paused")
    assert web.attempt("scale", replicas="many")[0] != 200 and web.attempt("no-such-action")[0] != 200

    selector = f"involvedObject.name={web.app.name},reason=ResourceActionRan"
    messages = lambda: [event["message"] for event in hub.kube.all("Event", "argocd", fieldSelector=selector)]
    web.app.until(lambda: "admin ran action pause on resource apps/Deployment/web" in messages(), "the Event")


def test_a_cron_job_is_run_now_and_suspended(hub, subject):
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job("any")["spec"]}}
    nightly = subject(manifest("batch/v1", "CronJob", "nightly", spec=spec))
    nightly.run("create-job")
    (made,) = (found["metadata"] for found in hub.kube.all("Job", nightly.app.namespace))
    assert made["name"].startswith("nightly-") and made["ownerReferences"][0]["uid"] == nightly.live("metadata.uid")
    nightly.run("suspend")
    assert nightly.live("spec.suspend") is True


def test_a_running_job_is_terminated(subject):
    task = subject(job("task", "hang:1"))
    task.run("terminate")
    failed = lambda: any(found["type"] == "Failed" for found in task.live("status.conditions") or [])
    task.app.until(failed, "the Job to fail")
    assert task.enabled() == set()


def test_a_rollout_is_steered_through_its_status(hub, subject):
    definition = crd("Rollout", "argoproj.io")
    definition["spec"]["versions"][0] |= {"name": "v1alpha1", "subresources": {"status": {}}}
    rollout = subject(manifest("argoproj.io/v1alpha1", "Rollout", "web", spec={"paused": True}), definition)
    waiting = {"currentPodHash": "new", "stableRS": "old", "pauseConditions": [{"reason": "CanaryPauseStep"}]}
    hub.kube.patch("Rollout", "web", rollout.app.namespace, {"status": waiting}, part="status")
    rollout.run("resume")
    assert not rollout.live("spec.paused") and not rollout.live("status.pauseConditions")
    rollout.run("abort")
    assert rollout.live("status.abort") and "retry" in rollout.enabled()
    rollout.run("retry")
    rollout.run("promote-full")
    assert not rollout.live("status.abort") and rollout.live("status.promoteFull")


@pytest.mark.parametrize("subresources", [{"status": {}}, {}], ids=["status apart", "status within"])
def test_status_and_spec_are_both_written(subject, scripts, name, subresources):
    group, kind = f"{name}.example.invalid", f"Valve{name}"
    definition = crd(kind, group)
    definition["spec"]["versions"][0]["subresources"] = subresources
    scripts(f"{group}_{kind}", turn="obj.spec.to = actionParams.to\nobj.status = {turned = true}\nreturn obj")
    valve = subject(manifest(f"{group}/v1", kind, "inlet", spec={"seal": {}}), definition)
    valve.app.until(valve.enabled, "the action")
    valve.run("turn", to="left")
    assert (valve.live("spec"), valve.live("status")) == ({"seal": {}, "to": "left"}, {"turned": True})


@pytest.mark.parametrize("merge, offered", [(False, {"mine"}), (True, {"mine", "restart", "scale", "pause"})])
def test_built_in_actions_are_offered_beside_a_users_only_on_request(subject, scripts, merge, offered):
    scripts("apps_Deployment", merge, mine="return obj")
    web = subject(deployment())
    web.app.until(lambda: web.enabled() == offered, f"{offered} to be offered")


def test_an_action_that_would_create_something_forbidden_or_invalid_writes_nothing(hub, subject, scripts, name):
    def creating(kind, object_name, namespace="obj.metadata.namespace"):
        made = f"{{apiVersion = 'v1', kind = '{kind}', metadata = {{name = '{object_name}', namespace = {namespace}}}}}"
        return f"obj.data.k = 'ran'\nreturn {{{{operation = 'patch', resource = obj}}, {{operation = 'create', resource = {made}}}}}"

    refused = {
        "kind": creating("ServiceAccount", "made"),
        "place": creating("ConfigMap", "made", "'argocd'"),
        "invalid": creating("ConfigMap", "Not A Name"),
    }
    scripts("ConfigMap", fine=creating("ConfigMap", "made"), **refused)
    limits = {
        "destinations": [{"server": "*", "namespace": "case*"}],
        "namespaceResourceBlacklist": [{"group": "", "kind": "ServiceAccount"}],
    }
    hub.kube.create(argo("AppProject", name, OPEN_PROJECT | limits))
    flags = subject(config("flags"), project=name)
    flags.app.until(flags.enabled, "the actions")
    for action in refused:
        assert flags.attempt(action)[0] != 200
    assert flags.live("data.k") == "v" and not flags.app.live("ServiceAccount", "made")
    assert not hub.kube.get("ConfigMap", "made", "argocd")
    flags.run("fine")
    assert flags.live("data.k") == "ran" and flags.app.live("ConfigMap", "made")


@pytest.mark.extension
def test_a_failing_script_is_named_and_gives_no_secret_away(subject, scripts):
    scripts("Secret", shout="error(obj.data.pin)", spin="while true do end", spoil="obj.metadata.labels = {a = obj.data.pin}\nreturn obj")
    secret = subject(manifest("v1", "Secret", "keys", data={"pin": "aHVudGVyMg=="}))
    secret.app.until(secret.enabled, "the actions")
    for action, cause in [("shout", "shout of Secret failed"), ("spin", "timed out"), ("spoil", "refused")]:
        status, reply = secret.attempt(action)
        assert status == 400 and cause in reply["message"] and "aHVudGVyMg" not in reply["message"]


def test_an_app_is_an_object_of_its_own(subject, scripts):
    scripts("argoproj.io_Application", mark="obj.metadata.labels = {marked = 'yes'}\nreturn obj")
    itself = subject(config("a"))
    itself.query = {"namespace": "argocd", "resourceName": itself.app.name, "group": "argoproj.io", "version": "v1alpha1"}
    itself.query["kind"] = "Application"
    itself.app.until(lambda: "mark" in itself.enabled(), "the action")
    itself.run("mark")
    assert itself.app.get("metadata.labels") == {"marked": "yes"}
