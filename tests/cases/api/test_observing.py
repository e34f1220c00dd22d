"""The rest of the metrics, and traces."""

import re

import pytest
from lab.collector import Collector
from lab.hub import IN_CLUSTER, OPEN_PROJECT, argo
from lab.objects import config
from lab.pki import Authority
from lab.process import until

pytestmark = pytest.mark.extension

SAMPLE = re.compile(r'(\w+)(\{(?:\w+="(?:[^"\\\n]|\\.)*",?)*\})? (\S+)')


def total(hub, metric, **labels):
    """The sum of the samples that have these labels. Every line must be well formed, and no series may repeat."""
    lines = [line for line in hub.product.metrics().splitlines() if not line.startswith("#")]
    samples = [SAMPLE.fullmatch(line).groups("") for line in lines]
    assert len({sample[:2] for sample in samples}) == len(samples)
    wanted = [f'{key}="{value}"' for key, value in labels.items()]
    return sum(float(value) for name, found, value in samples if name == metric and all(pair in found for pair in wanted))


def test_the_series_of_a_dashboard_move_with_the_work(hub, deploy):
    heals = total(hub, "trueup_heal_seconds_count")
    app = deploy({"app/a.yaml": config("a")})
    app.wait()
    assert total(hub, "trueup_heal_seconds_count") == heals
    app.tamper("ConfigMap", "a", {"data": {"k": "edited"}})
    app.until(lambda: total(hub, "trueup_heal_seconds_count") == heals + 1, "the heal to be timed")
    assert hub.api("GET", "applications")[0] == 200 and hub.api("GET", "applications", token="")[0] == 401

    repo, call = app.repo.url.removesuffix(".git"), {"grpc_service": "application.ApplicationService", "grpc_method": "List"}
    for metric, labels in [
        ("argocd_app_reconcile_count", {"namespace": "argocd", "dest_server": IN_CLUSTER}),
        ("argocd_app_sync_duration_seconds_total", {"name": app.name}),
        ("argocd_app_k8s_request_total", {"server": IN_CLUSTER, "verb": "Patch", "resource_kind": "configmaps"}),
        ("argocd_cluster_api_resources", {"server": IN_CLUSTER}),
        ("argocd_cluster_api_resource_objects", {"server": IN_CLUSTER}),
        ("argocd_cluster_events_total", {"server": IN_CLUSTER, "kind": "ConfigMap"}),
        ("argocd_git_request_total", {"repo": repo, "request_type": "ls-remote"}),
        ("argocd_git_request_duration_seconds_count", {"repo": repo, "request_type": "fetch"}),
        ("argocd_login_request_total", {"status": "success"}),
        ("grpc_server_handled_total", call | {"grpc_code": "OK"}),
        ("grpc_server_handled_total", call | {"grpc_code": "Unauthenticated"}),
        ("trueup_render_cache_requests_total", {"result": "miss"}),
        ("process_cpu_seconds_total", {}),
    ]:
        assert total(hub, metric, **labels) > 0, metric

    hub.kube.delete("Application", app.name, "argocd")
    until(lambda: f'name="{app.name}"' not in hub.product.metrics(), "every series of the app to go")


def test_labels_are_escaped_and_hold_no_credential(hub, deploy):
    source = {"repoURL": "ftp://ada:hunter2@git.invalid/shop.git?token=hunter3"}
    app = deploy({"app/a.yaml": config("a")}, source=source, destination={"server": IN_CLUSTER, "namespace": 'a"b\\c\nd'})
    labels = {"name": app.name, "repo": "ftp://git.invalid/shop", "dest_namespace": r"a\"b\\c\nd"}
    app.until(lambda: total(hub, "argocd_app_info", **labels) == 1, "the series")
    assert "hunter" not in hub.product.metrics()


def test_orphans_are_counted_where_the_project_monitors_them(hub, deploy, name):
    hub.kube.create(argo("AppProject", name, OPEN_PROJECT | {"orphanedResources": {}}))
    app = deploy({"app/a.yaml": config("a")}, project=name)
    app.wait()
    hub.kube.create(config("stray"), app.namespace)
    app.until(lambda: total(hub, "argocd_app_orphaned_resources_count", name=app.name) == 1, "the orphan")


def test_the_connection_status_follows_a_cluster_that_is_lost_and_comes_back(own_hub, deploy):
    hub = own_hub()
    edge = hub.add_cluster("edge")
    app = deploy({"app/a.yaml": config("a")}, on=hub, destination={"name": "edge", "namespace": "shop"})
    app.wait()
    assert total(hub, "argocd_app_info", name=app.name, dest_server=edge.server) == 1
    status = lambda: total(hub, "argocd_cluster_connection_status", server=edge.server)
    assert status() == 1
    edge.stop_apiserver()
    until(lambda: status() == 0, "the loss to show")
    assert total(hub, "argocd_cluster_info", name="edge") == 1
    edge.start_apiserver()
    until(lambda: status() == 1, "the return to show")


def test_labels_and_conditions_of_apps_are_shown_on_request(own_hub, deploy):
    wanted = {"LABELS": "a.io/team,a.io-team,tier", "CONDITIONS": "InvalidSpecError"}
    hub = own_hub(env={f"TRUEUP_METRICS_APPLICATION_{key}": value for key, value in wanted.items()})
    app = deploy({"app/a.yaml": config("a")}, on=hub, project="absent", metadata={"labels": {"tier": "gold"}})
    app.until(lambda: total(hub, "argocd_app_condition", name=app.name, condition="InvalidSpecError") == 1, "the condition")
    assert total(hub, "argocd_app_labels", name=app.name, label_tier="gold", label_a_io_team="") == 1
    assert hub.product.metrics().count("label_a_io_team") == 1


def test_traces_reach_the_collector_that_the_settings_name(own_hub, deploy, request, tmp_path):
    authority = Authority(tmp_path / "pki")
    plain, secure = Collector(), Collector(authority.issue("collector"))
    request.addfinalizer(plain.stop)
    request.addfinalizer(secure.stop)
    params = {"otlp.address": plain.address, "otlp.headers": "x-key=hunter2", "otlp.attrs": "region:north"}
    hub = own_hub(params=params, env={"SSL_CERT_FILE": str(authority.certificate), "OTEL_BSP_SCHEDULE_DELAY": "100"})
    app = deploy({"app/a.yaml": config("a")}, on=hub)
    app.wait()
    hub.api("GET", "applications")
    spans = ("render", "sync", "step", "application.ApplicationService/List")
    until(lambda: all(map(plain.has_span, spans)), "a span of each kind")
    assert (plain.headers["x-key"], b"north" in plain.received, app.name.encode() in plain.received) == ("hunter2", True, True)

    def configure(address, insecure):
        hub.kube.patch("ConfigMap", "argocd-cmd-params-cm", "argocd", {"data": {"otlp.address": address, "otlp.insecure": insecure}})

    configure(secure.address, "false")
    until(lambda: hub.api("GET", "projects") and secure.has_span("project.ProjectService/List"), "a span over TLS")
    configure(plain.address, "false")
    until(lambda: hub.api("GET", "projects") and "traces are being dropped" in hub.product.logs(), "a warning")
    assert "hunter2" not in hub.product.logs()
    (line,) = (line for line in hub.product.logs().splitlines() if "Sync operation to" in line)
    assert '"name":"app"' in line


def test_the_first_render_after_a_start_is_traced(own_hub, deploy, request):
    collector = Collector()
    request.addfinalizer(collector.stop)
    hub = own_hub(params={"otlp.address": collector.address}, env={"OTEL_BSP_SCHEDULE_DELAY": "100"}, start=False)
    app = deploy({"app/a.yaml": config("a")}, on=hub)
    hub.product.start()
    app.wait()
    until(lambda: collector.has_span("render"), "the render's span")
    log = hub.product.logs()
    assert log.index("sending traces") < log.index("connecting to a cluster")
