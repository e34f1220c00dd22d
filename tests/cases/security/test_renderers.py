"""What a repository can make a tool read, run or say. Each canary is a file or a variable that the case made itself."""

import io
import json
import os
import secrets
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest
from lab.addons import configured
from lab.git import as_bytes
from lab.hub import Hub
from lab.objects import config
from lab.process import Process, until
from lab.products import binary
from lab.registry import package

pytestmark = pytest.mark.extension

CANARY = f"canary{secrets.token_hex(9)}"
TOOLS = ("helm", "kustomize", "git")
CHART = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}
SHOWN = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {v: {{ toJson .Values | quote }} }\n"
SHOP = {"app/Chart.yaml": CHART, "app/templates/a.yaml": SHOWN}
LOOSE = {"kustomize.buildOptions": "--enable-helm --load-restrictor LoadRestrictionsNone"}


@pytest.fixture(scope="module")
def hub(scratch):
    """Its tools note their arguments and environment in `calls`, and it has a credential in its own."""
    tools = scratch / "noting-tools"
    tools.mkdir()
    for tool in TOOLS:
        note = f'printf "%s\\n" "{tool} $* $(env | tr "\\n" " ")" >>"{tools}/calls"'
        (tools / tool).write_text(f'#!/bin/sh\n{note}\nexec "{shutil.which(tool)}" "$@"\n')
        (tools / tool).chmod(0o755)
    # A socket's path may have about a hundred bytes.
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        env = {"PATH": f"{tools}:{os.environ['PATH']}", "CLOUD_KEY": CANARY, "ARGOCD_PLUGINSOCKFILEPATH": sockets}
        started = Hub(scratch / "renderers", "trueup", env=env)
        started.calls = tools / "calls"
        yield started
        started.stop()


@pytest.fixture
def outside(tmp_path):
    """A directory beside the repository, with the canary in every form that a tool reads."""
    files = {"a.yaml": config("a", v=CANARY), "values.yaml": {"v": CANARY}, "kustomization.yaml": {"resources": ["a.yaml"]}}
    for name, content in (files | {"text": CANARY, "Chart.yaml": CHART}).items():
        (tmp_path / name).write_bytes(as_bytes(content))
    return tmp_path


def assert_refused(app, words):
    assert words in app.condition("ComparisonError")
    assert CANARY not in json.dumps([app.get("status"), app.live("ConfigMap", "a")]) + app.hub.product.logs()


def test_no_path_leads_out_of_the_repository(deploy, outside):
    apps = []
    for far in (str(outside), "../" * 30 + str(outside).lstrip("/")):
        absolute = far.startswith("/")
        jsonnet = f"{{apiVersion: 'v1', kind: 'ConfigMap', metadata: {{name: 'a'}}, data: {{v: importstr '{far}/text'}}}}"
        kustomizations = [{"resources": [far]}, {"configMapGenerator": [{"name": "a", "files": [f"v={far}/text"]}]}]
        needy = CHART | {"dependencies": [{"name": "shop", "version": "1.0.0", "repository": f"file://{far}"}]}
        # In an app's options, an absolute path starts at the repository's root.
        in_options = "no such file" if absolute else "outside the repository"
        for files, source, words in [
            (SHOP, {"path": far}, "is absolute" if absolute else "outside the repository"),
            (SHOP, {"helm": {"valueFiles": [f"{far}/values.yaml"]}}, in_options),
            (SHOP, {"helm": {"fileParameters": [{"name": "v", "path": f"{far}/text"}]}}, in_options),
            (SHOP, {"helm": {"fileParameters": [{"name": f"v={far}/text,w", "path": "Chart.yaml"}]}}, "unescaped"),
            (SHOP | {"app/Chart.yaml": needy}, {}, "outside the repository"),
            ({"app/main.jsonnet": jsonnet}, {}, "main.jsonnet"),
            *(({"app/kustomization.yaml": it}, {}, "outside the repository") for it in kustomizations),
        ]:
            apps.append((deploy(files, source=source), words))
    for app, words in apps:
        assert_refused(app, words)


def test_a_charts_archive_can_neither_write_nor_link_outside_its_root(hub, deploy, outside, name):
    def hostile(entry, link=""):
        packed = io.BytesIO()
        with tarfile.open(fileobj=io.BytesIO(package("shop", "1.0.0", {"templates/a.yaml": SHOWN}))) as honest:
            with tarfile.open(fileobj=packed, mode="w:gz") as tar:
                for member in honest:
                    tar.addfile(member, honest.extractfile(member))
                odd = tarfile.TarInfo(entry)
                odd.type, odd.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
                tar.addfile(odd)
        return packed.getvalue()

    archives = [hostile("shop/" + "../" * 30 + str(outside / "written").lstrip("/")), hostile("shop/values.yaml", f"{outside}/values.yaml")]
    entries = [CHART | {"version": f"1.0.{number}", "urls": [f"{number}.tgz"]} for number in range(len(archives))]
    hub.git.files[f"{name}/index.yaml"] = as_bytes({"apiVersion": "v1", "entries": {"shop": entries}})
    for number, archive in enumerate(archives):
        hub.git.files[f"{name}/{number}.tgz"] = archive
        source = {"repoURL": f"{hub.git.url}/files/{name}", "chart": "shop", "targetRevision": f"1.0.{number}", "path": ""}
        assert_refused(deploy({}, source=source), "outside")
    assert not (outside / "written").exists()


def test_tools_get_no_variable_of_ours_and_no_credential_but_their_own(hub, deploy, name):
    password, parameter = f"word{secrets.token_hex(8)}", f"text{secrets.token_hex(8)}"
    chart = deploy(SHOP, source={"helm": {"parameters": [{"name": "v", "value": f"{parameter},\\,"}, {"name": "n", "value": "7"}]}})
    overlay = deploy({"app/kustomization.yaml": {"resources": ["a.yaml"]}, "app/a.yaml": config("a")})
    jsonnet = deploy({"app/a.jsonnet": json.dumps(config("a"))})
    for app in (chart, overlay, jsonnet):
        app.wait()
    assert json.loads(chart.live("ConfigMap", "a", "data.v")) == {"v": f"{parameter},,", "n": 7}
    for number, app in enumerate((chart, overlay)):
        app.repo.password = password
        hub.secret(f"{name}-{number}", "repository", {"url": app.repo.url, "username": "git", "password": password})
        app.recovers()
        app.refresh("hard")

    calls = hub.calls.read_text().splitlines()
    having = lambda text: {call.split()[0] for call in calls if text in call}
    assert having("PATH=") == set(TOOLS)
    assert [having(text) for text in (CANARY, parameter, password)] == [set(), set(), {"git"}]
    assert all(call.count(password) == call.count(f"TRUEUP_GIT_PASSWORD={password}") for call in calls)
    workers = [Path(f"/proc/{pid}") for pid in hub.product.processes[0].family()[1:]]
    assert {worker.joinpath("environ").read_bytes().partition(b"=")[0] for worker in workers if worker.exists()} in ({b""}, {b"TZ"})


def test_a_release_name_is_no_way_to_helms_environment_or_its_flags(hub, deploy, outside):
    assert_refused(deploy(SHOP, source={"helm": {"releaseName": '{{ env "PATH" }}'}}), "may not read the environment")
    charts = {"helmCharts": [{"name": "shop", "releaseName": f"--set-file=v={outside}/text"}]}
    files = {"app/charts/shop/Chart.yaml": CHART, "app/charts/shop/values.yaml": "{}", "app/charts/shop/templates/a.yaml": SHOWN}
    with configured(hub, LOOSE):
        assert_refused(deploy(files | {"app/kustomization.yaml": charts}), "starts with a dash")


def test_a_tool_that_is_led_to_our_own_files_cannot_read_them(hub, deploy):
    if "has no Landlock" in hub.product.logs():
        pytest.skip("this kernel has no Landlock")
    canary = hub.product.home / "tmp/data/render/canary.json"
    canary.write_text(json.dumps({"const": CANARY}))
    assert_refused(deploy(SHOP | {"app/values.schema.json": json.dumps({"$ref": f"file://{canary}"})}), "permission denied")

    # The generator's settings are themselves built, so nothing but Kustomize sees the path.
    generator = {"apiVersion": "builtin", "kind": "ConfigMapGenerator", "metadata": {"name": "a"}, "files": [f"v={canary}"]}
    files = {"app/kustomization.yaml": {"generators": ["made"]}, "app/made/kustomization.yaml": {"resources": ["a.yaml"]}}
    with configured(hub, LOOSE):
        app = deploy(files | {"app/made/a.yaml": generator})
        app.fails_with("permission denied")
        assert_refused(app, "canary.json")


def test_a_chart_that_wants_all_memory_is_refused_by_name(deploy):
    app = deploy(SHOP | {"app/templates/b.yaml": '{{ repeat 5000000000 "x" | len }}'})
    assert_refused(app, "helm needs more than its limit of 4096 MiB of memory")


def test_helms_errors_keep_their_cause_and_lose_the_secrets(deploy):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: {{ .Values.licence }} }\n"
    failing = '{{ fail (printf "too short: %s" (toJson .Values)) }}'
    values = {"licence": f"{CANARY}1", "db": {"password": f"{CANARY}2", "host": "db.invalid"}}
    app = deploy(SHOP | {"app/templates/s.yaml": secret, "app/templates/z.yaml": failing, "app/values.yaml": values})
    assert_refused(app, 'too short: {"db":{"host":"db.invalid","password":"++++++++"},"licence":"++++++++"}')

    schema = json.dumps({"properties": {"token": {"pattern": "^ghp_"}}})
    app = deploy(SHOP | {"app/values.schema.json": schema}, source={"helm": {"parameters": [{"name": "token", "value": "hunter2"}]}})
    assert "'++++++++' does not match pattern" in app.condition("ComparisonError")


def test_a_plugins_errors_lose_its_keys_and_the_repositorys_password(hub, deploy, name, tmp_path, request):
    complaint = "echo cannot open $SOPS_AGE_KEY as $TRUEUP_GIT_PASSWORD in $ARGOCD_APP_NAME $(cat values.yaml)"
    complaint += " Basic $(printf %s git:$TRUEUP_GIT_PASSWORD | base64) >&2; exit 1"
    spec = {"generate": {"command": ["sh", "-c", complaint]}, "provideGitCreds": True}
    (tmp_path / "plugin.yaml").write_bytes(as_bytes({"kind": "ConfigManagementPlugin", "metadata": {"name": "loud"}, "spec": spec}))
    sockets = hub.env["ARGOCD_PLUGINSOCKFILEPATH"]
    env = {"ARGOCD_PLUGINSOCKFILEPATH": sockets, "ARGOCD_CMP_WORKDIR": str(tmp_path), "SOPS_AGE_KEY": f"{CANARY}1"}
    request.addfinalizer(Process([binary("TRUEUP"), "plugin-server", "--config-dir-path", str(tmp_path)], tmp_path / "log", env).kill)
    until(Path(sockets, "loud.sock").exists, "the plugin's socket")
    repo = hub.git.repo(name)
    repo.commit({"app/values.yaml": {"password": f"{CANARY}2"}})
    hub.secret(name, "repository", {"url": repo.url, "username": "git", "password": f"{CANARY}3"})
    until(lambda: repo.url in str(hub.api("GET", "repositories")[1]), "the Secret to be known")
    app = deploy({}, source={"repoURL": repo.url, "plugin": {"name": "loud"}})
    assert_refused(app, f"cannot open ++++++++ as ++++++++ in {app.name} password: ++++++++ Basic ++++++++")
