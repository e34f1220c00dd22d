"""`trueup` as a client: each command, run as a person or a script would run it."""

import contextlib
import json
import os
import pty
import re
import shlex
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from lab.access import accepted, make_account
from lab.app import App
from lab.hub import IN_CLUSTER, argo
from lab.kube import dig
from lab.objects import at, config, deployment, job, manifest
from lab.process import Process, until
from lab.products import binary, http, run
from lab.sso import CLIENT_SECRET, Provider

pytestmark = pytest.mark.extension


class Person:
    """Has a home of their own, and only the variables that they are given."""

    def __init__(self, home, **env):
        self.config = home / ".config/argocd/config"
        unset = dict.fromkeys(("XDG_CONFIG_HOME", "ARGOCD_CONFIG_DIR", "ARGOCD_SERVER", "ARGOCD_AUTH_TOKEN", "ARGOCD_OPTS"), "")
        self.env = unset | {"HOME": str(home)} | env

    def __call__(self, line, code=0, stdin=""):
        """What the command printed: its result, or on exit code 2 its error."""
        done = run([binary("TRUEUP"), *shlex.split(line)], self.env, stdin)
        print(f"$ trueup {line}\n{done.stdout}{done.stderr}")
        assert done.returncode == code
        return done.stderr if code == 2 else done.stdout

    def json(self, line, code=0):
        return json.loads(self(f"{line} -o json", code))

    def on_terminal(self, line, typed="", **env):
        ours, theirs = pty.openpty()
        os.write(ours, typed.encode())
        env = {"TERM": "xterm"} | self.env | env
        subprocess.run([binary("TRUEUP"), *line.split()], env=env, stdin=theirs, stdout=theirs, stderr=theirs, timeout=60, check=False)
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
        os.close(ours)
        return shown.decode()

    def saved(self):
        return yaml.safe_load(self.config.read_text())


@pytest.fixture
def address(hub):
    return f"127.0.0.1:{hub.product.api_port}"


@pytest.fixture
def trueup(hub, address, tmp_path):
    return Person(tmp_path, ARGOCD_SERVER=address, ARGOCD_AUTH_TOKEN=hub.admin_token, ARGOCD_OPTS="--plaintext --grpc-web")


def test_an_app_from_creation_to_deletion(hub, trueup, name):
    app = App(hub, name, hub.git.repo(name))
    files = [job("migrate", annotations=at(hook="PreSync")), config("flags", mode="a"), deployment(annotations=at(sync_wave=1))]
    first = app.repo.commit({"app/all.yaml": files, "app/old.yaml": config("old")})
    source = f"--repo {app.repo.url} --path app --revision main"
    trueup(f"app create {name} {source} --dest-name in-cluster --dest-namespace {name} --sync-option CreateNamespace=true -l case={name}")
    assert "OutOfSync" in trueup(f"app refresh {name}")
    assert {change["change"] for change in trueup.json(f"app diff {name}", 1)} == {"added"}
    assert re.search(r"(?s)PreSync.*Job/migrate.*wave 0.*ConfigMap/flags.*wave 1.*Deployment/web.*is Synced", trueup(f"app sync {name}"))
    trueup(f"app wait -l case={name} --timeout 40")
    assert trueup(f"app diff {name}") == ""
    assert re.search(rf"argocd/{name} +default +Synced +Healthy +Manual +{first[:7]}", trueup("app list"))
    assert trueup(f"app list -l case={name} -o name") == f"argocd/{name}\n"
    assert re.search(r"(?s)Deployment/web.*└─ ReplicaSet/.*   └─ Pod/", trueup(f"app get {name} -o tree"))
    assert "migrate" in trueup(f"app get argocd/{name} --show-operation")
    assert re.search(r"ConfigMap +\S+ +flags +Synced", trueup(f"app resources {name}"))
    assert yaml.safe_load(trueup(f"app get {name} -o yaml")) == trueup.json(f"app get {name}")
    assert {"flags", "web"} <= {dig(found, "metadata.name") for found in yaml.safe_load_all(trueup(f"app manifests {name}"))}
    assert all(dig(found, "metadata.uid") for found in trueup.json(f"app manifests {name} --source live"))
    assert trueup(f"app logs {name} --kind Deployment") == "", "no container runs in the lab"

    files[1] = config("flags", mode="b")
    second = app.repo.commit({"app/all.yaml": files, "app/old.yaml": config("new")})
    assert re.search(r"(?s)-  mode: a\n\+  mode: b.*new \(added\).*old \(removed\)", trueup(f"app diff {name} --refresh", 1))
    trueup(f"app diff {name} --exit-code=false")
    trueup(f"app sync {name} --dry-run --prune")
    assert app.live("ConfigMap", "flags", "data.mode") == "a"
    assert "has no ConfigMap flag" in trueup(f"app sync {name} --resource :ConfigMap:flag", 2)
    trueup(f"app sync {name} --resource :ConfigMap:flags")
    assert (app.live("ConfigMap", "flags", "data.mode"), app.live("ConfigMap", "new")) == ("b", None)
    trueup(f"app rollback {name} 0")
    assert "--prune" in trueup(f"app sync {name}", 2)
    assert dig(trueup.json(f"app sync {name} --prune"), "status.sync.status") == "Synced"
    trueup(f"app wait {name} --revision {second[:7]} --timeout 40")
    assert trueup.json(f"app history {name}")[-1]["revision"] == second
    trueup(f"app rollback {name} 0 --prune")
    assert app.live("ConfigMap", "flags", "data.mode") == "a" and first[:7] in trueup(f"app history {name}")
    assert "Nothing" in trueup(f"app sync {name} --self-heal")

    trueup(f"app set {name} --sync-policy automated --self-heal --auto-prune")
    assert app.get("spec.syncPolicy") == {"automated": {"prune": True, "selfHeal": True}, "syncOptions": ["CreateNamespace=true"]}
    app.wait(revision=second)
    trueup(f"app delete {name} --wait --timeout 60")
    assert app.get() is None and app.live("ConfigMap", "flags") is None
    trueup(f"app wait {name} --delete")


def test_edits_of_one_app_that_are_made_at_once_are_all_kept(trueup, deploy):
    chart = {"app/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "app/templates/a.yaml": config("a")}
    app = deploy(chart, automated=None, metadata={"labels": {"team": "shop"}})
    before, names = app.get("metadata"), [f"image{number}" for number in range(6)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: trueup(f"app set argocd/{app.name} -p {name}=2"), names))
    assert sorted(parameter["name"] for parameter in app.get("spec.source.helm.parameters")) == names
    assert all(app.get("metadata").get(key) == before.get(key) for key in ("labels", "finalizers"))
    assert "nowhere" in trueup(f"app set {app.name} --path nowhere", 2)
    assert trueup.json(f"app set {app.name} --path nowhere --validate=false") == app.get("spec")
    assert trueup.json(f"app set {app.name} --path app") == app.get("spec")


def test_a_sync_that_hangs_times_out_and_can_be_stopped(trueup, deploy):
    app = deploy({"app/a.yaml": [deployment(image="hang:1"), config("late", at(sync_wave=1))]}, automated=None)
    assert "terminate-op" in trueup(f"app sync {app.name} --timeout 2", 2)
    trueup(f"app terminate-op {app.name}")
    assert dig(trueup.json(f"app wait {app.name} --operation --timeout 40"), "status.operationState.phase") == "Failed"


def test_a_broken_app_never_passes_for_one_without_differences(trueup, deploy):
    app = deploy({"app/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [name"}, automated=None)
    assert "a.yaml" in trueup(f"app diff {app.name} --refresh", 2)
    assert "a.yaml" in trueup(f"app sync {app.name} --timeout 40", 2)


def test_a_terminal_gets_colour_and_questions_but_none_of_the_servers_control_characters(hub, trueup, deploy):
    app = deploy({"app/a.yaml": config("a", note="\x1b]0;title\x07\x9b")}, automated=None)
    coloured, plain = (trueup.on_terminal(f"app diff {app.name} --refresh", **env) for env in ({}, {"NO_COLOR": "1"}))
    assert "\x1b[32m+" in coloured and "title" in plain and not re.search("[\x1b\x07\x9b]", plain)
    trueup(f"proj create {app.name} --description '\x1b[2Jgone'")
    assert r"\u001b[2Jgone" in trueup("proj list")

    assert "nothing was changed" in trueup.on_terminal(f"app delete {app.name}", "\n")
    assert not app.get("metadata.deletionTimestamp")
    assert "is gone" in trueup.on_terminal(f"app delete {app.name} --cascade=false --wait", "y\n")
    assert "[y/N]" not in trueup.on_terminal(f"proj delete {app.name} --yes")
    assert hub.kube.get("AppProject", app.name, "argocd") is None


def test_a_file_creates_an_app_and_a_misspelt_field_is_named(hub, trueup, name):
    repo = hub.git.repo(name)
    repo.commit({"app/a.yaml": manifest("v1", "Secret", "key", stringData={"word": "swordfish"})})
    spec = {"project": "default", "source": {"repoURL": repo.url, "path": "app"}, "destination": {"server": IN_CLUSTER, "namespace": name}}
    text = "\ufeff---\r\n" + yaml.safe_dump(argo("Application", name, spec | {"syncPolcy": {"prune": True}})).replace("\n", "\r\n")
    done = hub.cli("trueup", "app", "create", "-f", "-", stdin=text)
    assert done.returncode == 0 and "spec.syncPolcy" in done.stderr, done.stderr
    assert "swordfish" not in trueup(f"app diff {name} --refresh", 1) + trueup(f"app manifests {name}")
    trueup(f"app delete {name} {name}-absent", 2)
    trueup("app delete -l ''", 2)
    assert not App(hub, name, repo).get("metadata.deletionTimestamp")
    trueup(f"app delete {name} --cascade=false --wait")


def test_projects_roles_and_their_tokens(hub, trueup, name):
    spec = lambda: trueup.json(f"proj get {name}")["spec"]
    trueup(f"proj create {name} -s 'https://git.example/*' -d {IN_CLUSTER},shop --allow-cluster-resource /Namespace")
    for change in ("add-source {} a", "add-source {} b", "remove-source {} a", "set {} --description Shop"):
        trueup(f"proj {change.format(name)}")
    trueup(f"proj add-destination {name} in-cluster mail --name")
    trueup(f"proj remove-destination {name} {IN_CLUSTER} shop")
    trueup(f"proj remove-source {name} a", 2)
    assert (spec()["sourceRepos"], spec()["destinations"]) == (
        ["https://git.example/*", "b"],
        [{"name": "in-cluster", "namespace": "mail"}],
    )
    assert "/Namespace" in trueup(f"proj get {name}") and name in trueup("proj list -o name").split()

    trueup(f"proj role create {name} ci")
    assert "unchanged" in trueup(f"proj role create {name} ci")
    assert "another description" in trueup(f"proj role create {name} ci --description builds", 2)
    trueup(f"proj role add-policy {name} ci -a sync --object '*'")
    trueup(f"proj role add-group {name} ci builders")
    token = trueup(f"proj role create-token {name} ci -e 1d -i nightly -t").strip()
    assert trueup(f"account can-i sync applications {name}/web --auth-token {token}") == "yes\n"
    assert "nightly" in trueup(f"proj role get {name} ci") and "builders" in trueup(f"proj role list {name}")
    trueup(f"proj role remove-policy {name} ci -a sync --object '*'")
    trueup(f"proj role remove-group {name} ci builders")
    assert trueup(f"account can-i sync applications {name}/web --auth-token {token}") == "no\n"
    trueup(f"proj role delete-token {name} ci nightly")
    assert not accepted(hub, token)
    trueup(f"proj role delete {name} ci")
    assert not spec().get("roles")
    trueup(f"proj delete {name}")
    assert "trueup proj list" in trueup(f"proj get {name}", 2)


def test_repositories(hub, trueup, name):
    repo = hub.git.repo(name)
    repo.commit({"README.md": "empty"})
    trueup(f"repo add {repo.url}-absent", 2)
    trueup(f"repo add {repo.url} --name shop --username ci", stdin="swordfish\n")
    assert re.search(rf"{repo.url} +git +shop +Successful", trueup("repo list"))
    assert "swordfish" not in trueup(f"repo get {repo.url} -o yaml")
    trueup(f"repo rm {repo.url}")
    assert repo.url not in trueup("repo list -o url")


def test_clusters(hub, trueup, name):
    kubeconfig, secret = hub.cluster.kubeconfig("lab"), ("Secret", "argocd-manager-long-lived-token", "kube-system")
    assert "absent" in trueup(f"cluster add absent --kubeconfig {kubeconfig}", 2)
    with ThreadPoolExecutor() as pool:
        adding = pool.submit(trueup, f"cluster add lab --kubeconfig {kubeconfig} --name {name} --label tier=test")
        # The lab runs no token controller.
        until(lambda: hub.kube.get(*secret), "the token's Secret")
        token = run(["kubectl", "-n", "kube-system", "create", "token", "argocd-manager"], {"KUBECONFIG": str(kubeconfig)}).stdout.strip()
        hub.kube.patch(*secret, {"stringData": {"token": token}})
        assert token not in adding.result()
    trueup(f"cluster set {name} --name {name}-east --namespace shop")
    found = trueup.json(f"cluster get {hub.cluster.server}")
    assert (found["name"], found["namespaces"], found["labels"]) == (f"{name}-east", ["shop"], {"tier": "test"})
    assert "in-cluster" in trueup("cluster list") and "shop" in trueup(f"cluster get {name}-east")
    trueup(f"cluster rm {name}-east")
    assert hub.cluster.server not in trueup("cluster list -o server")


def test_a_login_is_saved_beside_others_and_ended_by_logout(hub, trueup, address, name, tmp_path):
    password, person = make_account(hub, name), Person(tmp_path)
    assert "trueup login" in person("app list", 2)
    other = {"contexts": [{"name": "old", "server": "old.example", "user": "old"}], "users": [{"name": "old", "auth-token": "kept"}]}
    person.config.parent.mkdir(parents=True)
    person.config.write_text(yaml.safe_dump(other | {"servers": [{"server": "old.example"}], "prompts-enabled": True}))

    assert "--plaintext" in person(f"login {address} --username {name}", 2)
    person(f"login {address} --plaintext --username {name} --password wrong", 2)
    assert name in person(f"login {address} --plaintext --username {name}", stdin=f"{password}\r\n")
    assert person.config.stat().st_mode & 0o777 == 0o600
    assert person.saved()["prompts-enabled"] and person.saved()["users"][0] == other["users"][0]
    assert person.json("account get-user-info")["username"] == name
    assert "trueup login" in person(f"app list --server http://localhost:{hub.product.api_port}", 2)

    token = person("account generate-token --id script -e 1h").strip()
    assert accepted(hub, token) and "script" in person("account get") and name in trueup("account list")
    person("account delete-token script")
    assert not accepted(hub, token)
    person("account update-password", stdin=f"{password}\nanother-long-word\n")
    person(f"login --username {name} --password another-long-word")
    session = person.saved()["users"][1]["auth-token"]
    person("logout")
    assert not accepted(hub, session) and session not in person.config.read_text()


class PublicProvider(Provider):
    """Asks for no client secret, as with any command line."""

    def answer(self, path, form, authorization):
        return super().answer(path, form | {"client_secret": CLIENT_SECRET}, authorization)


def test_single_sign_on_uses_pkce_and_renews_its_token(hub, address, tmp_path):
    person = Person(tmp_path)
    with PublicProvider(tmp_path) as provider, contextlib.ExitStack() as ending:
        settings = provider.settings()
        hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": settings})
        ending.callback(hub.kube.patch, "ConfigMap", "argocd-cm", "argocd", {"data": dict.fromkeys(settings)})
        until(lambda: hub.api("GET", "settings")[1].get("oidcConfig"), "the provider to be known")
        flags = ["--sso", "--sso-port=0", "--sso-launch-browser=false"]
        login = Process([binary("TRUEUP"), "login", f"http://{address}", *flags], tmp_path / "login.log", person.env)
        ending.callback(login.kill)
        url = until(lambda: login.check_alive() or re.search(r"(http\S+)\n", login.log.read_text()), "the address to open")[1]
        assert dict(parse_qsl(urlsplit(url).query))["code_challenge_method"] == "S256"
        back = provider.approve(url, "ana", email="ana@example.com", exp=int(time.time()) + 50)
        assert http("GET", back.replace("state=", "state=x"))[0] == 400
        assert http("GET", back)[0] == 200
        assert login.child.wait(30) == 0, login.log.read_text()
        first = person.saved()["users"]
        assert person.json("account get-user-info")["username"] == "ana@example.com"
        assert person.saved()["users"] != first


class Logs(BaseHTTPRequestHandler):
    """Stands in for a server whose Pods have logs. Its first line is the request."""

    def do_GET(self):
        entries = [{"content": self.path}, {"content": "\x1b[31mred"}] + [{"last": True}] * ("/whole/" in self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.writelines(json.dumps({"result": entry}).encode() + b"\n" for entry in entries)


def test_logs_are_printed_as_text_and_a_cut_is_an_error(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Logs) as server, contextlib.ExitStack() as ending:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ending.callback(server.shutdown)
        person = Person(tmp_path, ARGOCD_SERVER=f"http://127.0.0.1:{server.server_port}")
        request, line = person("app logs whole --tail 5 --name web --filter 'a&b'").splitlines()
        assert dict(parse_qsl(urlsplit(request).query)).items() >= {"tailLines": "5", "resourceName": "web", "filter": "a&b"}.items()
        assert line == r"\u001b[31mred"
        assert json.loads(person("app logs whole -o json").splitlines()[1]) == {"content": "\x1b[31mred"}
        assert "cut the logs short" in person("app logs half", 2)


def test_errors_say_what_to_do_next(trueup, address, tmp_path):
    assert "trueup app list" in trueup("app get absent", 2)
    assert "trueup login" in trueup("app list --auth-token stale", 2)
    assert "--port-forward" in Person(tmp_path, ARGOCD_SERVER=address, ARGOCD_OPTS="--port-forward")("app list", 2)
    assert "not a name" in trueup("app terminate-op ..", 2)
    assert "no such output" in trueup("app history absent -o tree", 2)


@pytest.mark.parametrize("line", ["completion bash", "completion zsh", "completion fish", "proj list -o json"])
def test_a_closed_pipe_is_no_error(trueup, line):
    assert re.search("terminate-op|default", trueup(line))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([binary("TRUEUP"), *line.split()], env=trueup.env, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
