"""Projects, repositories, clusters, certificates and keys: what each call stores, shows and refuses."""

import base64
import json
import subprocess
from urllib.parse import quote

import pytest
from lab.access import make_project, make_user, set_policy
from lab.git import as_bytes
from lab.gpg import Keyring
from lab.hub import IN_CLUSTER, argo
from lab.kube import dig
from lab.objects import config, manifest
from lab.pki import Authority
from lab.process import Process, free_port, until
from lab.registry import Registry

pytestmark = pytest.mark.extension


def ok(hub, method, path, body=None, token=None):
    status, reply = hub.api(method, path, body, token)
    assert status == 200, f"{method} {path}: {status} {reply}"
    return reply


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def at(collection, url, tail=""):
    return f"{collection}/{quote(url, safe='')}{tail}"


def assert_audited(hub, *deeds):
    wanted = {f"admin {deed}" for deed in deeds}
    until(lambda: wanted <= {event["message"] for event in hub.kube.all("Event", "argocd")}, f"Events for {wanted}")
    lines = [json.loads(line) for line in hub.product.logs().splitlines()]
    assert all(any(deed in json.dumps(line) and '"user": "admin"' in json.dumps(line) for line in lines) for deed in wanted)


def test_a_project_update_is_refused_if_stale_or_if_it_would_strand_an_app(hub, deploy, name):
    path = f"projects/{make_project(hub, name)}"
    deploy({"app/a.yaml": config("a")}, automated=None, project=name).wait("OutOfSync", None)
    read = ok(hub, "GET", path)

    def update(**spec):
        return hub.api("PUT", path, {"project": read | {"spec": read["spec"] | spec}})

    assert "1 applications source became invalid" in update(sourceRepos=["https://git.invalid/*"])[1]["message"]
    assert "1 applications destination became invalid" in update(destinations=[])[1]["message"]
    assert [update(description="first")[0], update(description="second")[0]] == [200, 409]
    assert until(lambda: ok(hub, "GET", f"{path}/events")["items"], "an Event")[0]["message"] == "admin updated project"


def test_widening_a_project_takes_the_right_to_update_what_it_would_reach(hub, name):
    token, path = make_user(hub, name), f"projects/{make_project(hub, name, destinations=[])}"
    set_policy(hub, f"p, {name}, projects, *, {name}, allow\np, {name}, clusters, update, https://ours.invalid, allow")

    def reach(server):
        project = ok(hub, "GET", path, token=token)
        project["spec"]["destinations"] = [{"server": server, "namespace": each} for each in "ab"]
        return hub.api("PUT", path, {"project": project}, token)[0]

    assert [reach("https://theirs.invalid"), reach("https://ours.invalid")] == [403, 200]


def test_a_project_shows_its_active_windows_and_what_it_inherits(hub, name, request):
    always = {"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"]}
    hub.kube.create(argo("AppProject", f"{name}-global", {"sourceRepos": ["https://git.invalid/shared"]}))
    selectors = json.dumps([{"projectName": f"{name}-global", "labelSelector": {"matchLabels": {name: "yes"}}}])
    hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": {"globalProjects": selectors}})
    request.addfinalizer(lambda: hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": {"globalProjects": None}}))
    make_project(hub, name, {name: "yes"}, syncWindows=[always, always | {"schedule": "0 0 29 2 *", "duration": "1s"}])
    assert ok(hub, "GET", f"projects/{name}/syncwindows")["windows"] == [always]
    until(lambda: ok(hub, "GET", f"projects/{name}/globalprojects")["items"], "the global project to be known")
    assert dig(ok(hub, "GET", f"projects/{name}/detailed"), "project.spec.sourceRepos") == ["*", "https://git.invalid/shared"]


def test_a_repository_is_browsed_with_its_stored_credentials(hub, name):
    repo = hub.git.repo(name)
    repo.commit({"charts/web/Chart.yaml": {"name": "web"}, "base/kustomization.yaml": {}, "plain/a.yaml": config("a")})
    repo.git("tag", "v1")
    repo.password = "word"
    ok(hub, "POST", "repositories", {"repo": repo.url, "username": "git", "password": "word"})
    assert ok(hub, "GET", at("repositories", repo.url, "/refs")) == {"branches": ["main"], "tags": ["v1"]}
    found = ok(hub, "GET", at("repositories", repo.url, "/apps?appProject=default&appName=new"))["items"]
    assert found == [{"path": "base", "type": "Kustomize"}, {"path": "charts/web", "type": "Helm"}]
    ok(hub, "DELETE", at("repositories", repo.url))
    assert hub.api("GET", at("repositories", repo.url, "/refs"))[0] == 400
    assert_audited(hub, f"added repository {repo.url}", f"removed repository {repo.url}")


def test_helm_and_oci_repositories_are_checked_and_listed(hub, name, request):
    hub.git.files[f"{name}/index.yaml"] = as_bytes({"entries": {"web": [{"version": "2.0.0"}, {"version": "1.0.0"}]}})
    url = f"{hub.git.url}/files/{name}"
    assert hub.api("POST", "repositories", {"repo": f"{url}-absent", "type": "helm"})[0] == 400
    ok(hub, "POST", "repositories", {"repo": url, "type": "helm", "name": name})
    assert ok(hub, "GET", at("repositories", url, "/helmcharts"))["items"] == [{"name": "web", "versions": ["2.0.0", "1.0.0"]}]

    registry = Registry()
    request.addfinalizer(registry.stop)
    registry.push("shop/web", "1.0.0", {"a.yaml": config("a")})
    registry.password = "word"
    image = {"repo": f"oci://{registry.host}/shop/web", "type": "oci", "insecureOCIForceHttp": True, "username": "oci"}
    assert [hub.api("POST", "repositories", image | {"password": word})[0] for word in ("mistyped", "word")] == [400, 200]
    assert ok(hub, "GET", at("repositories", image["repo"], "/oci-tags"))["tags"] == ["1.0.0"]
    ok(hub, "POST", "repositories", image | {"repo": registry.host, "type": "helm", "enableOCI": True, "password": "word"})


def test_removing_a_repository_keeps_a_secret_that_the_api_did_not_make(hub, name):
    url = hub.git.repo(name).url
    hub.secret(name, "repository", {"url": url, "password": "word"})
    until(lambda: hub.api("DELETE", at("repositories", url))[0] == 200, "the repository to be removed")
    assert hub.api("GET", at("repositories", url))[0] == 403
    kept = hub.kube.get("Secret", name, "argocd")
    assert (kept["data"]["password"], kept["metadata"].get("labels")) == (encoded("word"), None)


def test_a_tenant_cannot_tell_anothers_repository_or_cluster_from_a_missing_one(hub, name, request):
    token, url, server = make_user(hub, name), hub.git.repo(name).url, f"https://127.0.0.1:{free_port()}"
    set_policy(hub, f"p, {name}, repositories, *, {name}/*, allow\np, {name}, clusters, *, {name}/*, allow")
    hub.secret(f"{name}-cluster", "cluster", {"name": name, "server": server, "project": "other"})
    request.addfinalizer(lambda: hub.kube.delete("Secret", f"{name}-cluster", "argocd"))
    ok(hub, "POST", "repositories", {"repo": url, "project": "other"})
    until(lambda: hub.api("GET", at("clusters", server))[0] == 200, "the cluster to be known")
    for collection, existing in (("repositories", url), ("clusters", server)):
        assert ok(hub, "GET", collection, token=token)["items"] == []
        for method, body in (("GET", None), ("PUT", {"project": name}), ("DELETE", None)):
            theirs, missing = (hub.api(method, at(collection, each), body, token) for each in (existing, f"{existing}0"))
            assert theirs == missing and theirs[0] == 403, (method, collection)
    assert hub.api("POST", "clusters?upsert=true", {"server": server, "project": name}, token)[0] == 403
    for path in ("certificates", "gpgkeys"):
        assert hub.api("GET", path, token=token)[0] == 403


def test_a_tenant_cannot_send_a_templates_password_through_a_proxy_of_theirs(hub, name, request):
    token, repo = make_user(hub, name), hub.git.repo(name)
    repo.password = "shared"
    repo.commit({"app/a.yaml": config("a")})
    set_policy(hub, f"p, {name}, repositories, *, {name}/*, allow")
    ok(hub, "POST", "repocreds", {"url": repo.url, "username": "git", "password": repo.password})
    request.addfinalizer(lambda: hub.api("DELETE", at("repocreds", repo.url)))
    wanted = {"repo": repo.url, "project": name}
    for detour in ({"proxy": f"http://127.0.0.1:{free_port()}"}, {"insecure": True}):
        status, body = hub.api("POST", "repositories", wanted | detour, token)
        assert status == 400 and "template" in body["message"]
    ok(hub, "POST", "repositories", wanted, token)


def test_of_two_spellings_of_a_repository_the_one_that_is_named_is_removed(hub, name):
    plain = hub.git.repo(name).url
    urls = {user: plain.replace("://", f"://{user}@") for user in ("a", "b")}
    for user, url in urls.items():
        hub.secret(f"{name}-{user}", "repository", {"url": url, "password": "word"})
    until(lambda: urls["b"] in json.dumps(ok(hub, "GET", "repositories")), "both to be known")
    ok(hub, "DELETE", at("repositories", urls["b"]))
    assert [bool(dig(hub.kube.get("Secret", f"{name}-{user}", "argocd"), "metadata.labels")) for user in urls] == [True, False]


def test_a_tenant_cannot_have_the_controller_run_a_credential_program(hub, name, tmp_path):
    token, mark = make_user(hub, name), tmp_path / "ran"
    set_policy(hub, f"p, {name}, clusters, *, {name}/*, allow")
    program = {"command": "touch", "args": [str(mark)], "apiVersion": "client.authentication.k8s.io/v1"}
    cluster = {"server": hub.cluster.server, "project": name, "config": {"execProviderConfig": program}}
    assert hub.api("POST", "clusters", cluster, token)[0] == 403 and not mark.exists()


def test_a_cluster_is_checked_when_its_credentials_change_and_only_then(hub, name, request):
    server, credentials = hub.cluster.server, json.loads(hub.cluster.credentials())
    request.addfinalizer(lambda: hub.api("DELETE", at("clusters", server)))
    assert hub.api("POST", "clusters", {"server": server, "config": credentials | {"bearerToken": "mistyped"}})[0] == 400
    for _ in range(2):
        added = ok(hub, "POST", "clusters", {"server": server, "name": name, "config": credentials})
    assert dig(added, "info.connectionState.status") == "Successful" and added["serverVersion"].startswith("v1.")
    assert hub.api("PUT", at("clusters", server), added)[0] == 400
    assert hub.api("PUT", at("clusters", server, "?updatedFields=colour"), {})[0] == 400
    assert_audited(hub, f"added cluster {server}")

    down = f"https://127.0.0.1:{free_port()}"
    hub.secret(name, "cluster", {"name": f"{name}-down", "server": down})
    request.addfinalizer(lambda: hub.kube.delete("Secret", name, "argocd"))
    until(lambda: hub.api("PUT", at("clusters", down, "?updatedFields=labels"), {"labels": {"a": "b"}})[0] == 200, "a new label")


def test_rotation_stores_a_new_token_and_then_ends_the_old_one(hub, name, request, tmp_path):
    flags = f"--kubeconfig={hub.cluster.kubeconfig('lab')} --leader-elect=false --secure-port=0 --controllers=serviceaccount-token"
    key = f"--service-account-private-key-file={hub.cluster.home / 'tls.key'}"
    request.addfinalizer(Process(["kube-controller-manager", *flags.split(), key], tmp_path / "issuer.log").kill)
    hub.kube.create(manifest("v1", "ServiceAccount", name, secrets=[{"name": name}]), "default")
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "namespace": "default", "name": name}]
    hub.kube.create(manifest("rbac.authorization.k8s.io/v1", "RoleBinding", name, roleRef=role, subjects=subjects), "default")
    owner = {"kubernetes.io/service-account.name": name}
    hub.kube.create(manifest("v1", "Secret", name, owner, type="kubernetes.io/service-account-token"), "default")

    def token_in(secret):
        return base64.b64decode(dig(hub.kube.get("Secret", secret, "default"), "data.token", "")).decode()

    path, credentials = at("clusters", hub.cluster.server), json.loads(hub.cluster.credentials())
    request.addfinalizer(lambda: hub.api("DELETE", path))
    ok(hub, "POST", "clusters", {"server": hub.cluster.server, "labels": {name: "yes"}, "config": credentials})
    assert hub.api("POST", f"{path}/rotate-auth")[0] == 400
    ok(hub, "PUT", f"{path}?updatedFields=config", {"config": credentials | {"bearerToken": until(lambda: token_in(name), "a token")}})
    ok(hub, "POST", f"{path}/rotate-auth")
    (stored,) = hub.kube.all("Secret", "argocd", labelSelector=name)
    (successor,) = hub.kube.get("ServiceAccount", name, "default")["secrets"]
    assert json.loads(base64.b64decode(stored["data"]["config"]))["bearerToken"] == token_in(successor["name"])
    assert hub.kube.get("Secret", name, "default") is None


def test_invalidating_a_clusters_cache_connects_anew(hub, deploy, request):
    app = deploy({"app/a.yaml": config("a", v=1)})
    app.wait()
    connections = lambda: hub.product.logs().count("connecting to a cluster")
    before = connections()
    assert dig(ok(hub, "POST", at("clusters", IN_CLUSTER, "/invalidate-cache"), {}), "info.applicationsCount") >= 1
    request.addfinalizer(lambda: ok(hub, "DELETE", at("clusters", IN_CLUSTER)))
    until(lambda: connections() > before, "a new connection")
    app.wait(revision=app.push({"app/a.yaml": config("a", v=2)}))


def test_host_keys_and_certificates_are_added_described_and_removed(hub, name, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "host"], check=True)
    algorithm, key, _ = (tmp_path / "host.pub").read_text().split()
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", tmp_path / "host"], text=True).split()[1]
    host, pem = f"{name}.invalid", Authority(tmp_path / "pki").certificate.read_text()
    items = [
        {"serverName": host, "certType": "ssh", "certSubType": algorithm, "certData": encoded(key)},
        {"serverName": host, "certType": "https", "certData": encoded(pem)},
    ]
    assert [len(ok(hub, "POST", "certificates", {"items": items})["items"]) for _ in range(2)] == [2, 0]
    assert hub.kube.get("ConfigMap", "argocd-ssh-known-hosts-cm", "argocd")["data"] == {"ssh_known_hosts": f"{host} {algorithm} {key}\n"}
    assert hub.kube.get("ConfigMap", "argocd-tls-certs-cm", "argocd")["data"] == {host: pem}

    def listed():
        return [item["certInfo"] for item in ok(hub, "GET", f"certificates?hostNamePattern={name}.*")["items"]]

    assert hub.api("DELETE", "certificates")[0] == 400 and listed() == [fingerprint, "CN=authority"]
    ok(hub, "DELETE", f"certificates?hostNamePattern={host}&certType=ssh")
    assert listed() == ["CN=authority"]
    assert_audited(hub, f"added certificates for {host}", f"removed certificates for {host}")


def test_a_gpg_key_is_stored_under_its_id_and_never_with_its_private_part(hub, tmp_path):
    with Keyring(tmp_path / "gpg") as keyring:
        key = keyring.generate("ada", "ed25519")
        public, private = keyring.public(key), subprocess.check_output([keyring.program, "--armor", "--export-secret-keys"], text=True)
    assert hub.api("POST", "gpgkeys", {"keyData": "not a key"})[0] == 400
    ok(hub, "POST", "gpgkeys", {"keyData": private})
    assert hub.kube.get("ConfigMap", "argocd-gpg-keys-cm", "argocd")["data"] == {key: public}
    assert ok(hub, "POST", "gpgkeys", {"keyData": "\ufeff" + public.replace("\n", "\r\n")})["skipped"] == [key]
    (listed,) = ok(hub, "GET", "gpgkeys")["items"]
    assert (listed["keyID"], listed["owner"], listed["subType"]) == (key, "ada <ada@example.invalid>", "ed25519")
    assert ok(hub, "GET", f"gpgkeys/{listed['fingerprint']}")["keyData"] == public
    assert [hub.api("DELETE", f"gpgkeys?keyID={key}")[0] for _ in range(2)] == [200, 404]
    assert_audited(hub, f"added GPG keys {key}", f"removed GPG key {key}")
