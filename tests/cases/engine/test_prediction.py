"""Seeded random edits to Git and to the cluster: an object is OutOfSync exactly when a sync changes it, and once."""

import base64
import json
import random
import subprocess

import pytest
from lab.addons import CustomKind
from lab.kube import dig
from lab.objects import at, deployment, manifest

ROUNDS, COPIES = 10, 4
POD = "spec.template.spec"
CONTAINER = f"{POD}.containers.0"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Written by others, or a record of the apply.
BOOKKEEPING = ["deployment.kubernetes.io/revision", LAST_APPLIED]

TEXT = {"type": "string"}
BACKEND = {"type": "object", "properties": {"host": TEXT, "weight": {"type": "integer", "default": 1}}}
KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
HEADER = {"type": "object", "required": ["name"], "properties": {"name": TEXT, "value": TEXT}}
ROUTE = {
    "type": "object",
    "properties": {
        "path": TEXT,
        "scheme": TEXT | {"default": "https"},
        "serial": {"type": "integer"},
        "backends": {"type": "array", "items": BACKEND},
        "headers": {"type": "array", "items": HEADER, **KEYED},
    },
}


def field(path, *choices):
    """An edit that gives the field one of these values, or removes it."""

    def edit(rng, body):
        *parents, last = path.split(".")
        for step in parents:
            body = body[int(step)] if isinstance(body, list) else body.setdefault(step, {})
        body[last] = json.loads(json.dumps(rng.choice(choices)))
        if rng.random() < 0.25:
            del body[last]

    return edit


def item(path, *choices, keep=0):
    """An edit that adds, replaces, moves or removes one named item of a list."""

    def edit(rng, body):
        parent, _, last = path.rpartition(".")
        chosen = json.loads(json.dumps(rng.choice(choices)))
        items = [entry for entry in dig(body, path, []) if entry["name"] != chosen["name"]]
        if len(items) < keep or rng.random() < 0.7:
            items.insert(rng.randint(0, len(items)), chosen)
        dig(body, parent)[last] = items

    return edit


def encoded(text):
    return base64.b64encode(text.encode()).decode()


METADATA = [field("metadata.labels.tier", "gold", "silver", ""), field("metadata.annotations.note", "a", "<b>")]
NAMED_VALUES = [{"name": name, "value": value} for name in "ABC" for value in ("1", "2", "")]
WORKLOAD = [
    field("spec.minReadySeconds", 0, 5),
    field("spec.revisionHistoryLimit", 0, 10),
    field(f"{POD}.hostPID", False, True),
    field(f"{POD}.automountServiceAccountToken", False, True),
    field(f"{POD}.nodeSelector", {}, {"disk": "ssd"}, {"zone": "a"}),
    field(f"{POD}.tolerations", [], [{"key": "spot", "operator": "Exists", "value": ""}]),
    field(f"{CONTAINER}.args", [], ["a", "b"], ["b", "a"]),
    field(f"{CONTAINER}.imagePullPolicy", "Always", "IfNotPresent"),
    field(f"{CONTAINER}.securityContext", {}, {"runAsUser": 0}, {"privileged": False}),
    field(f"{CONTAINER}.resources.limits.cpu", "1", "1000m", 0.5),
    field(f"{CONTAINER}.resources.limits.memory", "1Gi", "1024Mi", "1.5Gi"),
    field(f"{CONTAINER}.livenessProbe", *({"tcpSocket": {"port": 80}, "periodSeconds": n} for n in (0, 5, 10))),
    item(f"{CONTAINER}.env", *NAMED_VALUES),
    item(f"{CONTAINER}.env", *NAMED_VALUES),
    item(f"{POD}.volumes", {"name": "a", "configMap": {"name": "a"}}, {"name": "b", "emptyDir": {}}),
]
PORTS = [
    {"name": "web", "port": 80},
    {"name": "web", "port": 81, "targetPort": 80},
    {"name": "dns", "port": 53, "protocol": "UDP"},
    {"name": "dns-tcp", "port": 53},
]
EDITS = {
    "Deployment": WORKLOAD,
    "StatefulSet": WORKLOAD,
    "Service": [
        field("spec.type", "ClusterIP", "NodePort"),
        field("spec.selector", {"app": "a"}, {"app": "a", "tier": "b"}),
        field("spec.sessionAffinity", "None", "ClientIP"),
        field("spec.publishNotReadyAddresses", False, True),
        item("spec.ports", *PORTS, keep=1),
        item("spec.ports", *PORTS, keep=1),
    ],
    "Secret": [
        *(field(f"stringData.{key}", "x", "y", "") for key in "ab"),
        *(field(f"data.{key}", encoded("x"), encoded("y")) for key in "bc"),
    ],
    "PredictedRoute": [
        field("spec.path", "/", "/shop", ""),
        field("spec.scheme", "http", "https"),
        field("spec.serial", 2**53, 2**53 + 1),
        field("spec.backends", [], [{"host": "a"}], [{"host": "a", "weight": 1}], [{"host": "b"}, {"host": "a"}]),
        item("spec.headers", *NAMED_VALUES),
    ],
}


@pytest.fixture(scope="module")
def route(hub):
    return CustomKind(hub, "PredictedRoute", ROUTE)


def one_of_each(route, name):
    stateful = deployment(name, replicas=0) | {"kind": "StatefulSet"}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    stateful["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "disk"}, "spec": claim}]
    service = manifest("v1", "Service", name, spec={"ports": [dict(PORTS[0])]})
    secret = manifest("v1", "Secret", name, stringData={"a": "x"})
    bodies = [deployment(name, replicas=0), stateful, service, secret, route(name, path="/")]
    for body in bodies:
        body["metadata"]["labels"] = {"team": "red"}
    return bodies


def key(body):
    return body["kind"], body["metadata"]["name"]


def mutate(rng, body):
    for edit in rng.choices(METADATA + EDITS[body["kind"]], k=rng.randint(1, 2)):
        edit(rng, body)


def content(body):
    annotations = {k: v for k, v in dig(body, "metadata.annotations", {}).items() if k not in BOOKKEEPING}
    parts = {name: body.get(name) for name in ("spec", "data")}
    return parts | {"labels": dig(body, "metadata.labels"), "annotations": annotations}


def snapshot(app):
    return {key(body | {"kind": kind}): content(body) for kind in EDITS for body in app.kube.all(kind, app.namespace)}


def tamper(rng, app, kind, name):
    body = app.live(kind, name)
    mutate(rng, body)
    paths = ["metadata.labels", "metadata.annotations", "spec", "data", "stringData"]
    values = {"/" + path.replace(".", "/"): dig(body, path) for path in paths}
    change = [{"op": "add", "path": path, "value": value} for path, value in values.items() if value is not None]
    app.tamper(kind, name, change, rng.choice(["kubectl-edit", "operator"]))


def out_of_sync(app):
    return {(entry["kind"], entry["name"]) for entry in app.get("status.resources") if entry["status"] != "Synced"}


def as_kubectl_applies(app, bodies, flags):
    """A second opinion, since the product's client-side patch comes from the same merge as its verdict."""
    marked = json.loads(json.dumps(bodies))
    for body in marked:
        mark = f"{app.name}:apps/{body['kind']}:{app.namespace}/{body['metadata']['name']}"
        body["metadata"].setdefault("annotations", {}).update(at(tracking_id=mark))
    cluster = app.hub.cluster
    command = ["kubectl", f"--kubeconfig={cluster.kubeconfig('lab', app.namespace)}", f"--cache-dir={cluster.home}/cache"]
    command += ["apply", "--dry-run=server", "--validate=false", "--output=json", "--filename=-", *flags]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": marked})
    answer = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return {key(body): body for body in json.loads(answer)["items"]}


@pytest.mark.parametrize(
    "options, flags",
    [
        pytest.param([], [], id="client-side"),
        pytest.param(
            ["ServerSideApply=true"],
            ["--server-side", "--force-conflicts", "--field-manager=argocd-controller"],
            id="server-side",
        ),
    ],
)
@pytest.mark.beyond
def test_the_verdict_is_what_a_sync_then_changes_and_one_sync_settles_it(deploy, route, options, flags):
    rng = random.Random(f"1 {options}")
    bodies = [body for number in range(COPIES) for body in one_of_each(route, f"copy{number}")]
    witnesses = one_of_each(route, "witness")
    app = deploy(
        {"app/all.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": bodies + witnesses})}, automated=None, options=options
    )
    assert app.sync()["phase"] == "Succeeded"
    verdicts = []
    for turn in range(ROUNDS):
        for body in bodies:
            if rng.random() < 0.5:
                mutate(rng, body)
            if rng.random() < 0.5:
                tamper(rng, app, *key(body))
        # The last edit of each kind, so that its drift shows that the others have been seen.
        for body in witnesses:
            app.tamper(*key(body), {"metadata": {"labels": {"team": "blue"}}})
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": bodies + witnesses})
        app.wait("OutOfSync", None, app.push({"app/all.json": text, "turn": str(turn)}))
        app.until(lambda: set(map(key, witnesses)) <= out_of_sync(app), "the edits to be seen")

        predicted, before = out_of_sync(app), snapshot(app)
        by_kubectl = as_kubectl_applies(app, [body for body in bodies if body["apiVersion"] == "apps/v1"], flags)
        state = app.sync()
        assert state["phase"] == "Succeeded", (turn, state.get("message"))
        after = snapshot(app)
        for name in after:
            assert (name in predicted) == (before[name] != after[name]), (turn, name, before[name], after[name])
        for name, result in by_kubectl.items():
            assert (name in predicted) == (before[name] != content(result)), (turn, name, before[name], result)
            record = app.live(*name, "metadata.annotations").get(LAST_APPLIED)
            assert record == result["metadata"]["annotations"].get(LAST_APPLIED)
        app.wait(health=None)
        verdicts += [key(body) in predicted for body in bodies]

    settled = snapshot(app)
    assert app.sync()["phase"] == "Succeeded"
    assert snapshot(app) == settled
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8, "the edits should give both verdicts"
