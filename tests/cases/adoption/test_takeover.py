"""Shadowing a running Argo CD, taking its fleet over, and giving it back. The API server's audit log is the judge."""

import json

import pytest
from lab.additions import against_cluster, let_reader_read, own, reported, workload_writes
from lab.cluster import WRITE_VERBS
from lab.kube import dig
from lab.objects import at, config, crd, deployment, job, manifest, service
from lab.process import stays, until

pytestmark = pytest.mark.extension
CONTROLLER = "argocd-application-controller"
CHART = {"app/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}}
SERVER_SIDE = ["ServerSideApply=true"]


def plain(kind):
    """`kind` names a custom kind and a ClusterRole, so that each app has its own."""
    web = deployment()
    dig(web, "spec.template.spec.containers.0")["resources"] = {"requests": {"cpu": "1000m", "memory": "1024Mi"}}
    group = f"{kind.lower()}.example.invalid"
    objects = [
        web,
        service(),
        manifest("v1", "Secret", "login", stringData={"password": "steady"}),
        manifest("rbac.authorization.k8s.io/v1", "ClusterRole", kind.lower(), rules=[]),
        crd(kind, group),
        manifest(f"{group}/v1", kind, "one", spec={"sizes": [1, 2]}),
        job("migrate", annotations=at(hook="PreSync")),
    ]
    return {"app/all.yaml": objects}


def helm():
    web = deployment("{{ .Release.Name }}")
    dig(web, "spec.template.metadata")["annotations"] = {
        "build": "{{ .Values.build }}",
        "checksum": '{{ include (print .Template.BasePath "/flags.yaml") . | sha256sum }}',
        "cluster": "{{ .Capabilities.KubeVersion.Version }}",
    }
    return CHART | {
        "app/values.yaml": {"build": 7305112},
        "app/templates/web.yaml": web,
        "app/templates/flags.yaml": config("flags", namespace="{{ .Release.Namespace }}"),
        "app/templates/seed.yaml": job("seed", annotations={"helm.sh/hook": "post-install"}),
    }


def kustomize():
    web = deployment()
    dig(web, "spec.template.spec.containers.0")["envFrom"] = [{"configMapRef": {"name": "flags"}}]
    generated = [{"name": "flags", "literals": ["mode=steady"]}]
    return {"app/web.yaml": web, "app/kustomization.yaml": {"resources": ["web.yaml"], "configMapGenerator": generated}}


def varied_fleet(hub, deploy):
    overrides = {"kustomize": {"namePrefix": "eu-", "images": ["registry.invalid/web:2"], "commonLabels": {"tier": "gold"}}}
    apps = [
        deploy(plain("Lamp"), on=hub),
        deploy(plain("Desk"), on=hub, options=SERVER_SIDE),
        deploy(helm(), on=hub),
        deploy(kustomize(), on=hub, source=overrides),
    ]
    for app in apps:
        if hub.product.name == "argocd":
            # It can miss a Deployment's becoming ready, and then says Progressing until its next poll.
            app.wait(health=None, timeout=120)
            app.until(lambda app=app: app.refresh() or app.get("status.health.status") == "Healthy", "Argo CD to see it")
        app.wait(timeout=120)
    return apps


def switch_quietly(hub, product, apps, sync="Synced"):
    """The refreshes show that the newcomer has judged each app for itself."""
    record = lambda: [(app.get("spec"), app.get("status.history"), app.get("status.operationState.startedAt")) for app in apps]
    before, mark = record(), hub.cluster.mark()
    hub.switch_to(product)
    for app in apps:
        app.refresh("hard")
        app.wait(sync)
    stays(lambda: not workload_writes(hub, mark), f"{product} writes to no workload", 3)
    assert record() == before


@pytest.mark.needs_argocd
def test_a_varied_fleet_moves_in_and_back_with_no_write_to_a_workload_and_no_hook_run_again(own_hub, deploy):
    hub = own_hub("argocd")
    apps = varied_fleet(hub, deploy)

    switch_quietly(hub, "trueup", apps)
    switch_quietly(hub, "argocd", apps)


@pytest.mark.needs_argocd
def test_what_one_product_deployed_the_other_removes_when_it_leaves_git(own_hub, deploy):
    def files(*era):
        """Each era has an object, a label and a variable of its own."""
        web = deployment(replicas=0)
        web["metadata"]["labels"] = dict.fromkeys(era, "here")
        dig(web, "spec.template.spec.containers.0")["env"] = [{"name": name.upper(), "value": "1"} for name in era]
        return {"app/all.yaml": [web, *map(config, era)]}

    def move_on(era):
        for app in apps:
            app.wait(revision=app.push(files("always", era)))
            web = app.live("Deployment", "web")
            assert set(web["metadata"]["labels"]) == {"always", era}
            assert {entry["name"].lower() for entry in dig(web, "spec.template.spec.containers.0.env")} == {"always", era}
            assert {found["metadata"]["name"] for found in hub.kube.all("ConfigMap", app.namespace)} == {"always", era}

    hub = own_hub("argocd")
    apps = [deploy(files("always", "first"), on=hub, options=options) for options in ([], SERVER_SIDE)]
    for app in apps:
        app.wait()

    switch_quietly(hub, "trueup", apps)
    move_on("second")
    switch_quietly(hub, "argocd", apps)
    move_on("third")


@pytest.mark.needs_argocd
def test_a_sync_that_argo_cd_began_is_finished_without_running_its_hook_again(own_hub, deploy):
    hub = own_hub("argocd")
    app = deploy({"app/all.yaml": [job("migrate", "hang:1", at(hook="PreSync")), config("flags")]}, on=hub)
    app.until(lambda: hub.cluster.kubelet.hanging(app.namespace), "the hook to run")
    app.until(lambda: "migrate" in json.dumps(app.get("status.operationState.syncResult")), "the hook to be on record")
    jobs = app.record("Job")

    hub.switch_to("trueup")
    app.refresh()
    stays(lambda: not app.live("ConfigMap", "flags"), "the sync waits for the hook", 2)
    hub.cluster.kubelet.release(app.namespace)
    assert app.finished()["phase"] == "Succeeded"
    app.wait()
    assert len({seen["metadata"]["uid"] for _, seen in jobs}) == len(app.get("status.history")) == 1
    app.until(lambda: not app.live("Job", "migrate", "metadata.finalizers"), "Argo CD's finalizer to be released")


@pytest.mark.needs_argocd
def test_a_password_that_a_chart_generated_survives_the_takeover(own_hub, deploy):
    hub = own_hub("argocd")
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata:\n  password: {{ randAlphaNum 20 | b64enc }}\n"
    app = deploy(CHART | {"app/templates/login.yaml": secret}, on=hub)
    app.wait()

    switch_quietly(hub, "trueup", [app], sync=None)
    reported(app, "ManifestWarning", "login")


@pytest.mark.needs_argocd
def test_shadow_needs_only_read_access_and_says_what_a_takeover_would_do_differently(own_hub, deploy):
    hub = own_hub("argocd", settings={"lab.unheard.of": "true", "timeout.reconciliation": "180s"})
    let_reader_read(hub)
    apps = varied_fleet(hub, deploy)

    def shadow(code):
        done = against_cluster(hub, "shadow -o json", "reader")
        assert done.returncode == code, done.stdout + done.stderr
        report = json.loads(done.stdout)
        return {entry["name"]: entry for entry in report["applications"]}, report["unsupportedSettings"]

    verdicts, unsupported = shadow(0)
    assert {name: entry["agrees"] for name, entry in verdicts.items()} == {app.name: True for app in apps}
    assert not [entry for entry in verdicts.values() if entry["differences"]]
    keys = [(entry["where"], entry["key"]) for entry in unsupported]
    assert ("argocd-cm", "lab.unheard.of") in keys and ("argocd-cm", "timeout.reconciliation") not in keys

    # Argo CD leaves an added field alone; trueup, told to be strict, would remove it.
    strict = apps[2]
    strict.annotate(own(strict="true"))
    strict.tamper("ConfigMap", "flags", {"data": {"debug": "on"}})
    verdicts, _ = shadow(1)
    assert [name for name, entry in verdicts.items() if not entry["agrees"]] == [strict.name]
    assert "flags" in json.dumps(verdicts[strict.name]["differences"])

    asked = [entry for entry in hub.cluster.requests() if entry["user"]["username"] == "reader"]
    writes = [entry["requestURI"] for entry in asked if entry["verb"] in WRITE_VERBS]
    assert asked and not [uri for uri in writes if "dryRun=" not in uri and "reviews" not in uri]


def test_serve_stands_by_while_argo_cds_controller_has_replicas(own_hub, deploy):
    hub = own_hub(start=False)
    hub.kube.create(deployment(CONTROLLER, replicas=2) | {"kind": "StatefulSet"}, "argocd")
    app = deploy({"app/flags.yaml": config("flags", turn=1)}, on=hub)
    replicas = lambda: dig(hub.kube.get("StatefulSet", CONTROLLER, "argocd"), "spec.replicas")
    mentions = lambda: hub.product.logs().count(CONTROLLER)

    hub.product.start()
    until(mentions, "the reason in the log")
    stays(lambda: not hub.cluster.writes(), "nothing is written", 3)

    assert against_cluster(hub, "takeover", "lab").returncode == 0
    assert replicas() == 0
    app.wait()

    before = mentions()
    assert against_cluster(hub, "handback", "lab").returncode == 0
    assert replicas() == 2
    until(lambda: mentions() > before, "the reason in the log again")
    mark = hub.cluster.mark()
    app.tamper("ConfigMap", "flags", {"data": {"turn": "9"}})
    stays(lambda: not workload_writes(hub, mark), "the drift is left to Argo CD", 3)
