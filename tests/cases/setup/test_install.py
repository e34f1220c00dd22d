"""`trueup install` on a real API server."""

import json

import pytest
import yaml
from lab.cluster import Cluster
from lab.hub import IN_CLUSTER, OPEN_PROJECT, argo
from lab.kube import ApiError, dig
from lab.objects import crd, manifest
from lab.process import free_port, until
from lab.products import binary, run

CRDS = [f"{plural}.argoproj.io" for plural in ("applications", "applicationsets", "appprojects")]
SPEC = {"project": "default", "destination": {"server": IN_CLUSTER}, "source": {"repoURL": "https://git.invalid/shop"}}
TEMPLATE = {"metadata": {"name": "{{name}}"}, "spec": SPEC}


@pytest.fixture(scope="module")
def control_plane(scratch):
    started = Cluster(scratch / "install")
    yield started
    started.stop()


@pytest.fixture
def cluster(control_plane):
    """Without any of the definitions."""
    for name in CRDS:
        control_plane.kube.delete("CustomResourceDefinition", name)
    until(lambda: not control_plane.kube.all("CustomResourceDefinition"), "the definitions to go")
    return control_plane


def trueup(*arguments):
    return run([binary("TRUEUP"), *arguments], {"KUBECONFIG": "/nonexistent"})


def install(cluster, namespace):
    done = trueup("install", "--kubeconfig", str(cluster.kubeconfig("gitops")), "--namespace", namespace)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def kubectl(cluster, *arguments, stdin=""):
    return run(["kubectl", "--cache-dir", str(cluster.home / "cache"), *arguments], {"KUBECONFIG": str(cluster.kubeconfig("lab"))}, stdin)


def test_it_creates_what_it_prints_and_a_second_run_writes_nothing(cluster, name):
    printed = list(yaml.safe_load_all(trueup("install", "--print", "--namespace", name).stdout))
    first = install(cluster, name)
    assert len(first) == len(printed) and all(line.endswith(": created") for line in first), first
    for wanted in printed:
        live = cluster.kube.get(wanted["kind"], wanted["metadata"]["name"], name)
        assert live.get("data") == wanted.get("data")
        assert dig(live, "spec.versions") == dig(wanted, "spec.versions")
    assert cluster.kube.get("AppProject", "default", name)["spec"] == OPEN_PROJECT
    mark = cluster.mark()
    second = install(cluster, name)
    assert len(second) == len(printed) and all(line.endswith(": already there, left alone") for line in second), second
    assert cluster.writes(mark) == []


def test_definitions_settings_and_a_project_that_are_there_are_left_alone(cluster, name):
    cluster.kube.create(manifest("v1", "Namespace", name))
    definition = crd("AppProject", "argoproj.io")
    dig(definition, "spec.versions.0")["name"] = "v1alpha1"
    cluster.kube.create(definition)
    cluster.kube.create(manifest("v1", "ConfigMap", "argocd-cm", data={"url": "https://cd.invalid"}), name)
    cluster.kube.create(manifest("v1", "Secret", "argocd-secret", stringData={"server.secretkey": "ours"}), name)
    project = json.dumps(argo("AppProject", "default", {"sourceRepos": []}, namespace=name))
    until(lambda: kubectl(cluster, "create", "-f", "-", stdin=project).returncode == 0, "projects to be served")
    theirs = [("CustomResourceDefinition", CRDS[2]), ("ConfigMap", "argocd-cm"), ("Secret", "argocd-secret"), ("AppProject", "default")]
    before = [cluster.kube.get(*key, name) for key in theirs]
    said = install(cluster, name)
    assert [cluster.kube.get(*key, name) for key in theirs] == before
    assert {f"{kind} {object_name}: already there, left alone" for kind, object_name in theirs} <= set(said)
    assert f"CustomResourceDefinition {CRDS[0]}: created" in said


def test_what_it_prints_goes_through_a_client_side_apply(cluster, name):
    printed = trueup("install", "--print", "--namespace", name).stdout
    # kubectl maps every kind before it sends anything, so the project has to wait for a second run.
    first = kubectl(cluster, "apply", "-f", "-", stdin=printed)
    assert all(f"{definition} created" in first.stdout for definition in CRDS), first.stderr
    until(lambda: kubectl(cluster, "apply", "-f", "-", stdin=printed).returncode == 0, "a clean apply")
    assert cluster.kube.get("AppProject", "default", name)


def test_the_definitions_keep_free_form_values_and_refuse_what_is_malformed(cluster, name):
    install(cluster, name)
    free = {"nested": [{"any": 1.5}, "thing", True]}
    tools = {"helm": {"valuesObject": free}, "kustomize": {"replicas": [{"name": "a", "count": 2}, {"name": "b", "count": "3"}]}}
    inner = {"merge": {"mergeKeys": ["k"], "generators": [{"list": {"elements": [free]}}]}}
    generators = [{"matrix": {"generators": [inner, {"clusters": {"template": TEMPLATE}}]}}]
    for kind, spec in [
        ("Application", SPEC | {"source": SPEC["source"] | tools}),
        ("ApplicationSet", {"generators": generators, "template": TEMPLATE}),
    ]:
        assert cluster.kube.create(argo(kind, "kept", spec, namespace=name))["spec"] == spec
    for kind, spec, field in [
        ("Application", {"project": "default"}, "spec.destination"),
        ("Application", SPEC | {"revisionHistoryLimit": "ten"}, "spec.revisionHistoryLimit"),
        ("ApplicationSet", {"generators": [{"git": {"revision": "main"}}], "template": TEMPLATE}, "git.repoURL"),
        ("ApplicationSet", {"generators": [], "template": TEMPLATE, "syncPolicy": {"applicationsSync": "never"}}, "applicationsSync"),
    ]:
        with pytest.raises(ApiError, match=f"422.*{field}"):
            cluster.kube.create(argo(kind, "refused", spec, namespace=name))
    assert kubectl(cluster, "get", "apps", "-n", name).stdout.split()[:5] == ["NAME", "SYNC", "STATUS", "HEALTH", "STATUS"]


def test_a_refusal_or_a_dead_server_is_an_error_that_names_the_object(cluster, name):
    forbidden = trueup("install", "--kubeconfig", str(cluster.kubeconfig("reader")))
    assert forbidden.returncode != 0 and CRDS[0] in forbidden.stderr and "forbidden" in forbidden.stderr
    dead = cluster.home / "dead.kubeconfig"
    dead.write_text(cluster.kubeconfig("gitops").read_text().replace(cluster.server, f"https://127.0.0.1:{free_port()}"))
    unanswered = trueup("install", "--kubeconfig", str(dead))
    assert unanswered.returncode != 0 and CRDS[0] in unanswered.stderr


def test_a_namespace_that_cannot_exist_is_refused_before_anything_is_written(cluster):
    mark = cluster.mark()
    done = trueup("install", "--kubeconfig", str(cluster.kubeconfig("gitops")), "--namespace", "Not/Valid")
    assert done.returncode != 0 and "Not/Valid" in done.stderr
    assert cluster.writes(mark) == []
