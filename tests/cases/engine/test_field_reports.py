"""Small inputs that are known to make GitOps controllers do the wrong thing: diffs, parsing, hooks and leaks."""

import base64
import json

import pytest
from lab.kube import dig
from lab.objects import at, config, crd, deployment, job, manifest, service
from lab.process import stays

ANCHOR = {"app/anchor.yaml": config("anchor", turn=1)}
SERVER_SIDE = ["ServerSideApply=true"]
SERVER_DIFF = {"annotations": at(compare_options="ServerSideDiff=true")}
NO_RETRY = {"limit": 0}


def land(app, files):
    """Push, and return once the sync of that commit has ended."""
    app.push({**files, "app/anchor.yaml": config("anchor", turn=2)})
    app.until(lambda: app.live("ConfigMap", "anchor", "data.turn") == "2", "the commit to be applied")
    app.finished()


def complaint(app):
    """What the app says went wrong, whether in comparing or in syncing."""
    state = app.get("status.operationState", {})
    failure = state.get("message", "") if state.get("phase") in ("Failed", "Error") else ""
    return app.conditions().get("ComparisonError", "") + failure


def assert_settled(app):
    app.wait(health=None, timeout=25)
    mark = app.hub.cluster.mark()
    app.refresh("hard")
    stays(lambda: not app.hub.cluster.writes(mark, app.namespace) and app.get("status.sync.status") == "Synced", "quiet", 2)


def custom_kind(name):
    """A CRD of this case's own, and a maker of its objects."""
    kind, group = f"{name.title()}Thing", f"{name}.example.invalid"
    return kind, crd(kind, group), lambda **spec: manifest(f"{group}/v1", kind, "one", spec=spec)


def with_env(*pairs):
    web = deployment(replicas=0)
    dig(web, "spec.template.spec.containers.0")["env"] = [{"name": key, "value": value} for key, value in pairs]
    return {"app/web.yaml": web}


def env_of(web):
    return {entry["name"]: entry.get("value") for entry in dig(web, "spec.template.spec.containers.0.env", [])}


# Differences that are not there


@pytest.mark.parametrize(
    "how",
    [
        pytest.param({}, id="client-side"),
        pytest.param({"options": SERVER_SIDE}, id="server-side-apply", marks=pytest.mark.beyond),
        pytest.param({"options": SERVER_SIDE, "metadata": SERVER_DIFF}, id="server-side-apply-and-diff"),
    ],
)
def test_values_that_the_api_server_rewrites_are_not_drift(deploy, how):
    db = deployment("db", replicas=0) | {"kind": "StatefulSet"}
    dig(db, "spec.template.spec.containers.0").update(
        env=[{"name": "BLANK", "value": ""}],
        resources={"requests": {"cpu": "3000m", "memory": "2.5Gi"}, "limits": {}},
        readinessProbe={"tcpSocket": {"port": 5432}, "initialDelaySeconds": 0},
    )
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2048Mi"}}}
    db["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "disk"}, "spec": claim}]
    app = deploy({"app/db.yaml": db}, **how)
    app.finished()
    assert_settled(app)
    cpu = "spec.template.spec.containers.0.resources.requests.cpu"
    app.tamper("StatefulSet", "db", [{"op": "replace", "path": "/" + cpu.replace(".", "/"), "value": "3100m"}])
    app.until(lambda: app.live("StatefulSet", "db", cpu) == "3", "a real change of cpu to be undone")


REPEATED = [("MODE", "old"), ("ZONE", "east"), ("MODE", "new")]


def test_a_repeated_env_name_deploys_and_settles(deploy):
    app = deploy(with_env(*REPEATED))
    app.finished()
    assert env_of(app.live("Deployment", "web")) == {"MODE": "new", "ZONE": "east"}
    assert_settled(app)


@pytest.mark.beyond
def test_a_repeated_env_name_is_warned_of(deploy):
    """Argo CD deploys it and says nothing."""
    app = deploy(with_env(*REPEATED))
    app.finished()
    assert env_of(app.live("Deployment", "web"))["MODE"] == "new"
    assert "MODE" in app.until(lambda: app.conditions().get("ManifestWarning"), "a ManifestWarning", 8)


@pytest.mark.beyond
def test_removing_the_first_of_two_env_entries_never_drops_the_variable(deploy):
    """Argo CD rolls out a pod template without the variable; only self-heal puts it back."""
    app = deploy(ANCHOR | with_env(*REPEATED))
    app.finished()
    seen = app.record("Deployment")
    land(app, with_env(*REPEATED[1:]))
    app.until(lambda: len(dig(seen[-1][1], "spec.template.spec.containers.0.env")) < 3, "the shorter list")
    assert {env_of(web).get("MODE") for _, web in seen} == {"new"}


@pytest.mark.parametrize("suffix", ["yaml", "jsonnet"])
def test_a_schema_bound_that_the_api_server_rounds_is_not_drift(deploy, name, suffix):
    _, definition, _ = custom_kind(name)
    schema = dig(definition, "spec.versions.0.schema.openAPIV3Schema")
    schema["properties"] = {"rank": {"type": "integer", "maximum": 9223372036854770001}}
    app = deploy({f"app/crd.{suffix}": json.dumps(definition)})
    assert app.finished()["phase"] == "Succeeded"
    app.wait(health=None, timeout=15)


def test_an_integer_too_big_for_a_float_is_deployed_exactly(deploy, name):
    kind, definition, thing = custom_kind(name)
    app = deploy({"app/all.yaml": [definition, thing(serial=2**53 + 1)]})
    assert_settled(app)
    assert app.live(kind, "one", "spec.serial") == 2**53 + 1


@pytest.mark.beyond
def test_a_change_in_the_last_digit_of_a_big_integer_is_drift(deploy, name):
    """Argo CD stays Synced."""
    kind, definition, thing = custom_kind(name)
    app = deploy({"app/all.yaml": [definition, thing(serial=2**53 + 1)]})
    app.wait(health=None)
    app.tamper(kind, "one", {"spec": {"serial": 2**53}})
    app.refresh()
    app.until(lambda: app.live(kind, "one", "spec.serial") == 2**53 + 1, "the digit to be put back", 12)


# Differences that are missed, or never healed


@pytest.mark.beyond
def test_a_key_removed_from_string_data_leaves_the_secret(deploy):
    """Argo CD leaves the retired key in the live Secret."""
    app = deploy(ANCHOR | {"app/s.yaml": manifest("v1", "Secret", "creds", stringData={"current": "a", "retired": "b"})})
    app.wait()
    app.tamper("Secret", "creds", {"stringData": {"injected": "c"}}, manager="rotator")
    land(app, {"app/s.yaml": manifest("v1", "Secret", "creds", stringData={"current": "a"})})
    app.until(lambda: set(app.live("Secret", "creds", "data")) == {"current", "injected"}, "only the retired key to go", 8)


@pytest.mark.beyond
def test_a_service_port_edited_by_hand_is_healed_in_place(deploy):
    """Argo CD adds the declared port beside the edited one, which the API server refuses for its repeated name."""
    app = deploy({"app/api.yaml": service(port=7000)})
    app.wait()
    before = app.tamper("Service", "api", [{"op": "replace", "path": "/spec/ports/0/port", "value": 7001}])
    app.until(lambda: [port["port"] for port in app.live("Service", "api", "spec.ports", [])] == [7000], "one port, 7000", 15)
    for path in ("metadata.uid", "spec.clusterIP"):
        assert app.live("Service", "api", path) == dig(before, path)


@pytest.mark.beyond
def test_server_side_diff_sees_a_label_removed_from_git_when_apply_is_client_side(deploy):
    """Argo CD stays Synced, and the label stays."""
    labelled = deployment(replicas=0)
    labelled["metadata"]["labels"] = {"tier": "gold", "team": "blue"}
    app = deploy({"app/web.yaml": labelled}, metadata=SERVER_DIFF)
    app.wait()
    del labelled["metadata"]["labels"]["tier"]
    app.wait(sync=None, revision=app.push({"app/web.yaml": labelled}))
    app.until(lambda: app.live("Deployment", "web", "metadata.labels") == {"team": "blue"}, "the label to go", 10)


@pytest.mark.beyond
def test_ignoring_one_field_of_a_list_item_lets_its_siblings_deploy(deploy, name):
    """Argo CD keeps the whole live list, old host included."""
    kind, definition, thing = custom_kind(name)
    ignored = [{"group": definition["spec"]["group"], "kind": kind, "jqPathExpressions": [".spec.routes[].weight"]}]
    files = {"app/crd.yaml": definition, "app/one.yaml": thing(routes=[{"host": "old.invalid", "weight": 100}])}
    app = deploy(ANCHOR | files, options=["RespectIgnoreDifferences=true"], ignoreDifferences=ignored)
    app.wait(health=None)
    app.tamper(kind, "one", [{"op": "replace", "path": "/spec/routes/0/weight", "value": 35}], manager="canary")
    app.refresh()
    land(app, {"app/one.yaml": thing(routes=[{"host": "new.invalid", "weight": 100}])})
    assert app.live(kind, "one", "spec.routes") == [{"host": "new.invalid", "weight": 35}]
    app.wait(health=None)


@pytest.mark.beyond
def test_handing_replicas_to_an_autoscaler_keeps_the_capacity(deploy):
    """Argo CD removes the field, and the Deployment falls to one replica."""
    app = deploy(ANCHOR | {"app/web.yaml": deployment(replicas=3)})
    app.wait()
    seen = app.record("Deployment")
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9}
    land(app, {"app/web.yaml": [deployment(replicas=None), manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)]})
    assert app.live("HorizontalPodAutoscaler", "web")
    assert {web["spec"]["replicas"] for web in [app.live("Deployment", "web"), *(web for _, web in seen)]} == {3}
    app.wait(health=None)


# Parsing

LEDGER = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ledger}\ndata: {total: "42"}\n'
SECOND = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: second}\n"


@pytest.mark.beyond
@pytest.mark.parametrize(
    "good, bad",
    [
        pytest.param(LEDGER, LEDGER.replace("kind:", "Kind:"), id="capital-letter"),
        pytest.param(f"{LEDGER}---\n{SECOND}", LEDGER + SECOND, id="lost-separator"),
    ],
)
def test_a_typo_that_hides_an_object_is_an_error_and_not_a_prune(deploy, good, bad):
    """Argo CD reports nothing and prunes the object."""
    app = deploy(ANCHOR | {"app/books.yaml": good})
    app.wait()
    uid = app.live("ConfigMap", "ledger", "metadata.uid")
    app.push({"app/books.yaml": bad})
    app.until(lambda: complaint(app) or not app.live("ConfigMap", "ledger"), "the commit to have an effect")
    stays(lambda: app.live("ConfigMap", "ledger", "metadata.uid") == uid, "the ledger is kept", 2)
    assert "books.yaml" in app.condition("ComparisonError")


def test_a_yaml_file_that_never_held_an_object_is_skipped(deploy):
    app = deploy(ANCHOR | {"app/owners.yaml": "team: blue\n"})
    app.wait()
    land(app, {"app/owners.yaml": "team: green\nKind: internal\n"})
    app.wait()
    assert "ComparisonError" not in app.conditions()


@pytest.mark.beyond
def test_a_label_that_yaml_reads_as_a_boolean_is_an_error_and_the_labels_stay(deploy):
    """Argo CD's message does not name the label."""
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\n  labels: {team: blue%s}\n"
    app = deploy({"app/shop.yaml": text % ""}, retry=NO_RETRY)
    app.wait()
    app.push({"app/shop.yaml": text % ", audited: yes"})
    app.until(lambda: complaint(app) or app.live("ConfigMap", "shop", "metadata.labels") != {"team": "blue"}, "an effect", 15)
    assert app.live("ConfigMap", "shop", "metadata.labels") == {"team": "blue"}
    assert "audited" in complaint(app)


@pytest.mark.beyond
def test_a_key_that_yaml_reads_as_a_boolean_is_deployed_so_and_warned_of(deploy):
    """Argo CD deploys the key `false` and says nothing."""
    app = deploy({"app/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: switches}\ndata: {off: dark}\n"})
    app.wait()
    assert app.live("ConfigMap", "switches", "data") == {"false": "dark"}
    assert "off" in app.until(lambda: app.conditions().get("ManifestWarning"), "a ManifestWarning", 8)


def test_a_file_mode_with_a_leading_zero_is_octal(deploy):
    web = deployment(replicas=0)
    dig(web, "spec.template.spec")["volumes"] = [{"name": "keys", "secret": {"secretName": "keys", "defaultMode": "MODE"}}]
    app = deploy({"app/web.yaml": "# flow style\n" + json.dumps(web).replace('"MODE"', "0440")})
    assert_settled(app)
    assert app.live("Deployment", "web", "spec.template.spec.volumes.0.secret.defaultMode") == 0o440


SPARSE = """\
---
# only a comment
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: one
  annotations:
data:
  text: |
    grüße
    again
---
apiVersion: v1
kind: ConfigMapList
items:
--- # a comment on the separator
apiVersion: v1
kind: ConfigMap
metadata: {name: two}
---
"""


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(SPARSE.encode(), id="utf-8"),
        pytest.param(SPARSE.encode("utf-8-sig"), id="utf-8-bom"),
        pytest.param(f"\ufeff{SPARSE}".encode("utf-16-le"), id="utf-16"),
        pytest.param(SPARSE.replace("\n", "\r\n").encode(), id="crlf"),
    ],
)
def test_empty_documents_and_nulls_are_harmless_in_any_encoding(deploy, content):
    app = deploy({"app/sparse.yaml": content})
    app.wait()
    assert sorted(entry["name"] for entry in app.get("status.resources")) == ["one", "two"]
    assert app.live("ConfigMap", "one", "data.text") == "grüße\nagain\n"
    assert app.live("ConfigMap", "two")


def test_aliases_reach_across_list_items_and_a_later_merge_wins(deploy):
    text = """\
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: &shared {size: small, tier: low}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: merge-first}, data: {<<: *shared, size: large}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: merge-last}, data: {size: large, <<: *shared}}
"""
    app = deploy({"app/list.yaml": text})
    app.wait()
    for which, size in {"base": "small", "merge-first": "large", "merge-last": "small"}.items():
        assert app.live("ConfigMap", which, "data") == {"size": size, "tier": "low"}


CHART = {
    "chart/Chart.yaml": {"apiVersion": "v2", "name": "sized", "version": "1.0.0"},
    "chart/values.yaml": {"build": 7305112, "limits": {"cpu": "300m", "memory": "64Mi"}},
    "chart/templates/out.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: out}\ndata:\n"
    '  build: "{{ .Values.build }}"\n  limits: {{ keys .Values.limits | sortAlpha | join "," | quote }}\n',
}


def test_a_big_number_in_helm_values_prints_as_helm_prints_it(deploy):
    app = deploy(CHART, source={"path": "chart"})
    app.wait()
    assert app.live("ConfigMap", "out", "data.build") == "7.305112e+06"
    app.edit({"spec": {"source": {"helm": {"parameters": [{"name": "build", "value": "7305112"}]}}}})
    app.until(lambda: app.live("ConfigMap", "out", "data.build") == "7305112", "the parameter to print as an integer")


# Hooks, leaks and caches


def test_a_hook_that_deletes_itself_while_the_product_is_down_counts_as_run(own_hub, deploy):
    hub = own_hub()
    account = manifest("v1", "ServiceAccount", "migrator", at(hook="PreSync", sync_wave=-1, hook_delete_policy="HookSucceeded"))
    migrate = job("migrate", "hang:1", at(hook="PreSync"))
    migrate["spec"]["ttlSecondsAfterFinished"] = 0
    dig(migrate, "spec.template.spec")["serviceAccountName"] = "migrator"
    app = deploy(ANCHOR | {"app/hooks.yaml": [account, migrate]}, on=hub)
    app.until(lambda: hub.cluster.kubelet.hanging(app.namespace), "the hook to run")
    app.until(lambda: "migrate" in json.dumps(app.get("status.operationState.syncResult")), "the hook to be on record")
    assert app.live("ServiceAccount", "migrator")
    jobs = app.record("Job")
    hub.product.kill()
    hub.cluster.kubelet.release(app.namespace)
    app.until(lambda: app.live("Job", "migrate", "metadata.deletionTimestamp") or not app.live("Job", "migrate"), "the expiry")
    hub.product.start()
    assert app.finished(60)["phase"] == "Succeeded"
    assert app.live("ConfigMap", "anchor")
    app.until(lambda: not app.live("Job", "migrate") and not app.live("ServiceAccount", "migrator"), "both hooks to be gone")
    assert len({seen["metadata"]["uid"] for _, seen in jobs}) == 1


@pytest.mark.parametrize(
    "options", [pytest.param([], id="client-side"), pytest.param(SERVER_SIDE, id="server-side", marks=pytest.mark.beyond)]
)
def test_a_secret_that_cannot_be_applied_is_not_printed(hub, deploy, name, options):
    """With server-side apply, Argo CD copies the refused value from the API server's error into status, Events and logs."""
    token, pin = f"canary-{name}-value", 864209753 + len(options)
    files = lambda pin: {"app/s.yaml": manifest("v1", "Secret", "creds", stringData={"token": token, "pin": pin})}
    app = deploy(files(str(pin)), options=options, retry=NO_RETRY)
    app.wait()
    app.push(files(pin + 2))
    app.until(lambda: complaint(app), "the number to be refused", 20)
    app.sync()
    places = {"status": json.dumps(app.get()), "events": json.dumps(hub.kube.all("Event")), "logs": hub.product.logs()}
    values = [token, str(pin), str(pin + 2)]
    values += [base64.b64encode(value.encode()).decode() for value in values]
    assert not [(place, value) for place, text in places.items() for value in values if value in text]


def test_self_heal_does_not_undo_a_manual_sync_of_a_commit_it_has_not_polled(deploy):
    app = deploy({"app/a.yaml": config("a", turn=1)})
    app.wait()
    seen = app.record("ConfigMap")
    for turn in (2, 3, 4):
        sha = app.repo.commit({"app/a.yaml": config("a", turn=turn)})
        assert app.sync(revision=sha)["phase"] == "Succeeded"
        app.wait(revision=sha)
    stays(lambda: app.live("ConfigMap", "a", "data.turn") == "4", "the newest value", 2)
    turns = [found["data"]["turn"] for _, found in seen if found["metadata"]["name"] == "a"]
    assert turns == sorted(turns)
