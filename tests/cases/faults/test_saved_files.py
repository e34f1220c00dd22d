"""Files as people save them give what the clean file gives, or are refused by name."""

import json
import os

import pytest
import yaml
from lab.additions import application, trueup
from lab.faults import errors
from lab.git import Repo, as_bytes
from lab.hub import argo
from lab.objects import config, deployment
from lab.products import binary, run

pytestmark = pytest.mark.extension

BOM = "\ufeff"
TEXT_FORMS = {
    "bom": lambda text: BOM + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no-final-newline": lambda text: text.rstrip("\n"),
    "comments": lambda text: f"{BOM}# remark\n{text}# another",
    "separators": lambda text: f"---\n{text}---\n",
    "empty-documents": lambda text: f"---\n# nothing\n---\n{text}---\n---\n",
}
FORMS = {name: lambda text, form=form: form(text).encode() for name, form in TEXT_FORMS.items()} | {
    "utf-16le": lambda text: (BOM + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16be": lambda text: (BOM + text).encode("utf-16-be"),
    "utf-16-without-bom": lambda text: text.encode("utf-16-le"),
    "utf-16be-without-bom": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1": lambda text: text.encode("latin-1"),
    "joined": lambda text: f"{BOM}# one file\n---\n{BOM}{text}".encode(),
}
UNREADABLE = {"utf-16-without-bom", "utf-16be-without-bom", "utf-32", "latin-1", "joined"}
NOT_JSON = {"comments", "separators", "empty-documents"}
# The tools themselves read these files, as they do for Argo CD.
NOT_FOR_HELM, NOT_FOR_KUSTOMIZE = {"utf-16le"}, {"empty-documents"}

MAP = config("a", text="one\ntwo\n", city="Zürich")
ECHO = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {values: {{ toJson .Values | quote }}}\n"
CHART = {"app/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "app/templates/a.yaml": ECHO}
OVERLAY = {"resources": ["a.yaml"], "commonAnnotations": {"city": "Zürich"}}


def text_of(path, content):
    if path.endswith(".json"):
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    return yaml.safe_dump(content, allow_unicode=True, sort_keys=False)


def app_with(**source):
    return lambda repo: application("shop", repo, **source)


def generated_from(path):
    def declared(repo):
        generator = {"git": {"repoURL": repo.url, "revision": "HEAD", "files": [{"path": path}]}}
        template = {"metadata": {"name": "shop", "annotations": {"city": "{{city}}"}}, "spec": application("shop", repo)["spec"]}
        return argo("ApplicationSet", "shops", {"generators": [generator], "template": template})

    return declared


def command(folder, *arguments):
    return run([binary("TRUEUP"), *arguments, "-o", "json"], {"HOME": str(folder), "KUBECONFIG": os.devnull})


def assert_read_or_refused(read, path, content, refused):
    """`read` takes the file's bytes. The forms that may be refused are named, so that no other starts to be."""
    text, wrong = text_of(path, content), {}
    clean = read(text.encode())
    assert clean.returncode == 0 and "rich" in clean.stdout, clean.stderr
    for name, form in FORMS.items():
        done = read(form(text))
        is_same = (done.returncode, done.stdout) == (0, clean.stdout)
        is_refused = done.returncode == 2 and path.rpartition("/")[2] in done.stderr
        if not (is_same or (is_refused and name in UNREADABLE | refused)):
            wrong[name] = done.stderr or done.stdout
    assert not wrong, json.dumps(wrong, indent=1)


@pytest.mark.parametrize(
    "path, content, others, declared, refused",
    [
        pytest.param("app/a.yaml", MAP, {}, app_with(), set(), id="manifest"),
        pytest.param("app/a.json", MAP, {}, app_with(), NOT_JSON, id="json-manifest"),
        pytest.param("app/.argocd-source.yaml", {"helm": {"valuesObject": {"city": "Zürich"}}}, CHART, app_with(), set(), id="overrides"),
        pytest.param("app/kustomization.yaml", OVERLAY, {"app/a.yaml": config("a")}, app_with(), NOT_FOR_KUSTOMIZE, id="kustomization"),
        pytest.param(
            "app/kustomization.yaml", OVERLAY, {"app/a.yaml": config("a")}, app_with(kustomize={"nameSuffix": "-x"}), set(), id="edited"
        ),
        pytest.param("app/a.yaml", MAP, {"app/kustomization.yaml": {"resources": ["a.yaml"]}}, app_with(), set(), id="kustomize-resource"),
        pytest.param(
            "app/prod.yaml", {"city": "Zürich"}, CHART, app_with(helm={"valueFiles": ["prod.yaml"]}), NOT_FOR_HELM, id="value-file"
        ),
        pytest.param("app/values.yaml", {"city": "Zürich"}, CHART, app_with(), NOT_FOR_HELM, id="default-values"),
        pytest.param("shop.yaml", {"city": "Zürich"}, {}, generated_from("shop.yaml"), set(), id="generator"),
        pytest.param("shop.json", {"city": "Zürich"}, {}, generated_from("shop.json"), set(), id="json-generator"),
    ],
)
def test_a_file_in_a_repository(tmp_path, path, content, others, declared, refused):
    repo, file = Repo(tmp_path / "checkout", "https://git.invalid/shop.git"), tmp_path / "declared.yaml"
    repo.commit(others | {path: ""})
    file.write_bytes(as_bytes(declared(repo)))

    def read(saved):
        (repo.home / path).write_bytes(saved)
        return command(tmp_path, "render", str(file), "--repo-root", str(repo.home))

    assert_read_or_refused(read, path, content, refused)


@pytest.mark.parametrize("name", ["render", "health"])
def test_a_file_that_is_given_to_a_command(tmp_path, name):
    repo, file = Repo(tmp_path / "checkout", "https://git.invalid/shop.git"), tmp_path / "given.yaml"
    repo.commit({"zürich/a.yaml": MAP})
    content, flags = (application("shop", repo, "zürich"), ["--repo-root", str(repo.home)]) if name == "render" else (config("zürich"), [])

    def read(saved):
        file.write_bytes(saved)
        return command(tmp_path, name, str(file), *flags)

    assert_read_or_refused(read, file.name, content, set())


def test_a_field_that_is_left_blank_counts_as_absent(tmp_path):
    repo, file = Repo(tmp_path / "checkout", "https://git.invalid/shop.git"), tmp_path / "app.yaml"
    repo.commit(CHART | {"app/.argocd-source.yaml": "helm:\n  parameters:\n  - name: city\n    value:\n"})
    file.write_bytes(as_bytes(application("shop", repo, targetRevision=None)))
    done = command(tmp_path, "render", str(file), "--repo-root", str(repo.home))
    assert done.returncode == 0, done.stderr
    assert json.loads(json.loads(done.stdout)[0]["data"]["values"]) == {"city": ""}


def test_a_file_that_is_sent_to_the_server(hub, name, tmp_path):
    file = tmp_path / "project.yaml"
    for form in ("comments", "empty-documents", "utf-16le"):
        file.write_bytes(FORMS[form](text_of("", argo("AppProject", name, {"description": f"Zürich, {form}"}))))
        trueup(hub, f"proj create --file {file} --upsert")
        assert hub.kube.get("AppProject", name, "argocd")["spec"]["description"] == f"Zürich, {form}"


def test_a_setting_in_a_config_map(hub, deploy, request):
    key = "resource.customizations.ignoreDifferences.apps_Deployment"
    configure = lambda value: hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": {key: value}})
    request.addfinalizer(lambda: configure(None))
    app = deploy({"app/web.yaml": deployment(replicas=0)}, automated=None)
    app.sync()
    app.tamper("Deployment", "web", {"spec": {"replicas": 1}})
    for form in TEXT_FORMS.values():
        configure(None)
        app.wait("OutOfSync", None)
        configure(form("jsonPointers:\n- /spec/replicas\n"))
        app.wait("Synced", None)
        assert not errors(app)
