"""Ways to reach a repository other than a password, and who may use them."""

import json

import pytest
from lab.fronts import GitHubEnterprise, Proxy, Tls
from lab.git import as_bytes
from lab.hub import OPEN_PROJECT, argo
from lab.objects import config
from lab.pki import Authority
from lab.registry import package

# The cases read trueup's own error messages.
pytestmark = pytest.mark.extension


@pytest.fixture(params=["git", "helm"])
def published(request, hub, name):
    """The path below the Git host of a repository that declares the ConfigMap `a`, and the rest of its source."""
    if request.param == "git":
        hub.git.repo(name).commit({"app/a.yaml": config("a")})
        return f"/{name}.git", {}
    hub.git.files[f"{name}/shop.tgz"] = package("shop", "1.0.0", {"templates/a.yaml": config("a")})
    hub.git.files[f"{name}/index.yaml"] = as_bytes({"entries": {"shop": [{"version": "1.0.0", "urls": ["shop.tgz"]}]}})
    return f"/files/{name}", {"path": None, "chart": "shop", "targetRevision": "1.0.0"}


def trust(hub, certificate):
    hub.kube.patch("ConfigMap", "argocd-tls-certs-cm", "argocd", {"data": {"127.0.0.1": certificate.read_text()}})


def test_a_self_signed_certificate_counts_once_it_is_listed_and_only_for_its_own_name(hub, deploy, published, tmp_path):
    (path, source), pki = published, Authority(tmp_path / "pki")
    own, misnamed = pki.self_signed("own"), pki.self_signed("misnamed", "127.0.0.2")
    trust(hub, misnamed[0])
    with Tls(hub.git, own) as front, Tls(hub.git, misnamed) as impostor:
        app, fooled = (deploy({}, source={"repoURL": server.url + path, **source}) for server in (front, impostor))
        for refused in (app, fooled):
            refused.fails_with("is not trusted")
        assert front.passed == impostor.passed == []
        trust(hub, own[0])
        app.recovers()
        assert app.live("ConfigMap", "a")


def test_a_client_certificate_opens_a_server_that_wants_one(hub, deploy, name, published, tmp_path):
    (path, source), authority = published, Authority(tmp_path / "pki")
    trust(hub, authority.certificate)
    with Tls(hub.git, authority.issue("front"), clients=authority) as front:
        app = deploy({}, source={"repoURL": front.url + path, **source})
        app.condition("ComparisonError")
        assert front.passed == []
        certificate, key = (file.read_text() for file in authority.issue("client"))
        hub.secret(name, "repository", {"url": front.url + path, "tlsClientCertData": certificate, "tlsClientCertKey": key})
        app.recovers()
        assert app.live("ConfigMap", "a")


def test_requests_go_through_the_secrets_proxy_unless_the_host_is_exempt(hub, deploy, name, published):
    path, source = published
    with Proxy(hub.git) as proxy:
        hub.secret(name, "repository", {"url": hub.git.url + path, "proxy": proxy.url.replace("//", "//gate:mistyped@")})
        app = deploy({}, source={"repoURL": hub.git.url + path, **source})
        app.fails_with("407")
        assert "mistyped" not in json.dumps(app.get())
        hub.change_secret(name, proxy=proxy.url.replace("//", f"//{Proxy.LOGIN}@"))
        app.recovers()
        assert app.live("ConfigMap", "a") and any(passed.startswith(path) for passed in proxy.passed)
        hub.change_secret(name, proxy=proxy.url)
        app.fails_with("407")
        hub.change_secret(name, noProxy="127.0.0.1")
        app.recovers()


@pytest.mark.parametrize("installation", [{"githubAppInstallationID": GitHubEnterprise.INSTALLATION}, {}], ids=["named", "looked-up"])
def test_a_github_app_gets_one_token_for_many_fetches(hub, deploy, name, installation, tmp_path):
    with GitHubEnterprise(hub.git, tmp_path) as github:
        repo = hub.git.repo(name)
        repo.commit({"app/a.yaml": config("a", v=1)})
        login = {"githubAppID": "99", "githubAppPrivateKey": github.private_key, "githubAppEnterpriseBaseUrl": f"{github.url}/api/v3"}
        hub.secret(name, "repo-creds", {"url": f"{github.url}/", **login, **installation})
        app = deploy({}, source={"repoURL": f"{github.url}/{name}.git"})
        app.fails_with("GitHub App")
        hub.change_secret(name, githubAppID=GitHubEnterprise.APP)
        app.recovers()
        sha = repo.commit({"app/a.yaml": config("a", v=2)})
        app.refresh()
        app.wait(revision=sha)
        (token,) = github.tokens
        assert app.live("ConfigMap", "a", "data.v") == "2" and token not in hub.product.logs()


def test_a_project_cannot_read_what_another_fetched_with_its_own_secret(hub, deploy, name):
    repo = hub.git.repo(name)
    repo.password, sha = "for-one-project", repo.commit({"app/a.yaml": config("a")})
    hub.kube.create(argo("AppProject", name, OPEN_PROJECT))
    hub.secret(name, "repository", {"url": repo.url, "project": name, "username": "git", "password": repo.password})
    deploy({}, project=name, source={"repoURL": repo.url}).recovers(sha)
    for revision in ("main", sha):
        outsider = deploy({}, source={"repoURL": repo.url, "targetRevision": revision})
        outsider.fails_with("authentication failed")
        assert not outsider.live("ConfigMap", "a")


def test_a_cloud_identity_is_named_as_unsupported(hub, deploy, name):
    repo = hub.git.repo(name)
    hub.secret(name, "repository", {"url": repo.url, "gcpServiceAccountKey": "{}"})
    deploy({}, source={"repoURL": repo.url}).fails_with("gcpServiceAccountKey is not supported")
