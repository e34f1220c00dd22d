"""Against a real Gitea: HTTPS with a private CA, SSH, LFS, its webhook, and its Helm and OCI registries."""

import base64
import json

import pytest
from lab.app import App
from lab.gitea import PASSWORD, USER, ssh_key
from lab.objects import config
from lab.registry import Registry, package

# The cases read trueup's own error messages.
pytestmark = pytest.mark.extension
CHART = {"templates/shown.yaml": config("{{ .Chart.Name }}", version="{{ .Chart.Version }}")}


@pytest.fixture
def gitea(gitea, hub):
    trust(hub, certificate=gitea.authority.certificate.read_text(), host_key=gitea.known_host)
    return gitea


@pytest.fixture
def staged():
    registry = Registry()
    yield registry
    registry.stop()


def trust(hub, certificate=None, host_key=None):
    hub.kube.patch("ConfigMap", "argocd-tls-certs-cm", "argocd", {"data": {"127.0.0.1": certificate}})
    hub.kube.patch("ConfigMap", "argocd-ssh-known-hosts-cm", "argocd", {"data": {"ssh_known_hosts": host_key}})


def test_https_needs_the_private_ca_and_the_right_password(hub, gitea, name):
    repo = gitea.repo(name)
    sha = repo.commit({"app/a.yaml": config("a")})
    trust(hub)
    hub.secret(name, "repository", {"url": repo.url, "username": USER, "password": "mistyped-canary"})
    app = App(hub, name, repo).create()
    app.fails_with("argocd-tls-certs-cm")
    trust(hub, certificate=gitea.authority.certificate.read_text())
    app.fails_with("authentication failed")
    seen = json.dumps(app.get())
    hub.change_secret(name, password=PASSWORD)
    app.recovers(sha)
    assert app.live("ConfigMap", "a")
    assert not any(secret in seen + hub.product.logs() for secret in ("mistyped-canary", PASSWORD))


def test_ssh_needs_a_known_host_and_the_right_key(hub, gitea, name, tmp_path):
    repo = gitea.repo(name)
    sha = repo.commit({"app/a.yaml": config("a")})
    other_key, other_public = ssh_key(tmp_path / "other")
    trust(hub)
    hub.secret(name, "repository", {"url": repo.ssh_url, "sshPrivateKey": other_key})
    app = App(hub, name, repo).create(source={"repoURL": repo.ssh_url})
    app.fails_with("SSH host key")
    trust(hub, host_key=gitea.known_host)
    app.fails_with("authentication failed")
    # As an editor on Windows would save it.
    hub.change_secret(name, sshPrivateKey=gitea.deploy_key(name).strip().replace("\n", "\r\n"))
    app.recovers(sha)
    trust(hub, host_key=f"{gitea.known_host.split()[0]} {other_public}\n")
    app.fails_with("SSH host key")
    assert app.live("ConfigMap", "a")
    hub.change_secret(name, insecure="true")
    app.recovers(sha)


@pytest.mark.parametrize("transport", ["https", "ssh"])
def test_files_in_lfs_are_read_once_the_secret_enables_it(hub, gitea, name, transport):
    repo = gitea.repo(name)
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "app/large.yaml")
    sha = repo.commit({"app/a.yaml": config("a"), "app/large.yaml": config("large", v=1)})
    assert repo.git("show", "HEAD:app/large.yaml").startswith("version https://git-lfs")
    url, login = (repo.url, gitea.login) if transport == "https" else (repo.ssh_url, {"sshPrivateKey": gitea.deploy_key(name)})
    hub.secret(name, "repository", {"url": url, **login})
    app = App(hub, name, repo).create(source={"repoURL": url})
    app.recovers(sha)
    assert not app.live("ConfigMap", "large")
    hub.change_secret(name, enableLfs="true")
    app.until(lambda: app.refresh() or app.live("ConfigMap", "large"), "the file in LFS")
    app.wait(revision=app.push({"app/large.yaml": config("large", v=2)}))
    assert app.live("ConfigMap", "large", "data.v") == "2"


def test_giteas_own_webhook_deploys_a_push_to_an_app_that_uses_ssh(hub, gitea, name, request):
    def set_secret(value):
        hub.kube.patch("Secret", "argocd-secret", "argocd", {"data": {"webhook.gogs.secret": value}})

    set_secret(base64.b64encode(b"for-gitea").decode())
    request.addfinalizer(lambda: set_secret(None))
    repo = gitea.repo(name)
    sha = repo.commit({"app/a.yaml": config("a", v=1)})
    hub.secret(name, "repository", {"url": repo.ssh_url, "sshPrivateKey": gitea.deploy_key(name)})
    app = App(hub, name, repo).create(source={"repoURL": repo.ssh_url})
    app.recovers(sha)
    gitea.add_webhook(name, hub.product.webhooks[0], "for-gitea")
    app.wait(revision=repo.commit({"app/a.yaml": config("a", v=2)}))
    assert app.live("ConfigMap", "a", "data.v") == "2"


def test_a_chart_and_a_dependency_come_from_giteas_helm_registry(hub, gitea, deploy, name):
    url, _ = (gitea.publish_chart(package(name, version, CHART)) for version in ("1.0.0", "1.2.0"))
    hub.secret(name, "repository", {"url": url, "type": "helm", "name": "gitea", "username": USER, "password": "mistyped"})
    app = deploy({}, source={"repoURL": url, "path": None, "chart": name, "targetRevision": "1.*"})
    app.fails_with("authentication failed")
    hub.change_secret(name, password=PASSWORD)
    app.recovers("1.2.0")
    app.edit({"spec": {"source": {"targetRevision": "9.0.0"}}})
    app.fails_with(f'version "9.0.0" of chart "{name}" not found')
    assert app.live("ConfigMap", name, "data.version") == "1.2.0"

    needs = [{"name": name, "version": "~1.0.0", "repository": "@gitea"}]
    parent = deploy({"app/Chart.yaml": {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": needs}})
    parent.wait()
    assert parent.live("ConfigMap", name, "data.version") == "1.0.0"


def test_a_chart_and_an_image_come_from_giteas_oci_registry(hub, gitea, staged, deploy, name):
    for version in ("1.0.0", "1.4.0", "2.0.0"):
        staged.push_chart(name, "shop", version, CHART)
    digest = staged.push(f"{name}/manifests", "stable", {"eu/a.yaml": config("a")})
    gitea.publish_images(staged)
    charts = f"{gitea.host}/{USER}/{name}"
    hub.secret(name, "repository", {"url": charts, "type": "helm", "name": name, "enableOCI": "true", **gitea.login})
    chart = deploy({}, source={"repoURL": charts, "path": None, "chart": "shop", "targetRevision": "^1.0.0"})
    chart.recovers("1.4.0")
    assert chart.live("ConfigMap", "shop", "data.version") == "1.4.0"

    url = f"oci://{charts}/manifests"
    hub.secret(f"{name}-image", "repository", {"url": url, "type": "oci", "username": USER, "password": "mistyped"})
    image = deploy({}, source={"repoURL": url, "path": "eu", "targetRevision": "stable"})
    image.fails_with("authentication failed")
    hub.change_secret(f"{name}-image", password=PASSWORD)
    image.recovers(digest)
    assert image.live("ConfigMap", "a")
