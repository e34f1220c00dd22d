"""The pull request and SCM provider generators against a real Gitea, whose pages hold two items."""

import base64
import json

import pytest
from lab.gitea import USER
from lab.objects import manifest

# Argo CD reads only the first page, and cannot be given Gitea's certificate.
pytestmark = pytest.mark.extension


@pytest.fixture
def access(hub, gitea, appset, name, request):
    """The generator's fields for an organization named like the case."""

    def trust(certificate):
        hub.kube.patch("ConfigMap", "argocd-tls-certs-cm", "argocd", {"data": {"127.0.0.1": certificate}})

    trust(gitea.authority.certificate.read_text())
    request.addfinalizer(lambda: trust(None))
    api(gitea, "POST", "orgs", username=name, visibility="private")
    scopes = ["read:organization", "read:repository", "read:issue"]
    token = api(gitea, "POST", f"users/{USER}/tokens", name=name, scopes=scopes)["sha1"]
    appset.supply(manifest("v1", "Secret", name, stringData={"token": token}))
    return {"api": gitea.url, "owner": name, "tokenRef": {"secretName": name, "key": "token"}}


def api(gitea, method, path, **body):
    return json.loads(gitea.call(method, f"api/v1/{path}", body or None) or "null")


def make_repo(gitea, owner, name, **more):
    api(gitea, "POST", f"orgs/{owner}/repos", **{"name": name, "private": True, "auto_init": True, "default_branch": "main", **more})
    return f"repos/{owner}/{name}"


def commit(gitea, repo, path, **branch):
    return api(gitea, "POST", f"{repo}/contents/{path}", content=base64.b64encode(b"x").decode(), **branch)["commit"]["sha"]


def test_pull_requests_come_from_every_page_and_follow_giteas_own_webhook(hub, gitea, access, appset, name):
    repo = make_repo(gitea, name, "shop")
    label = api(gitea, "POST", f"{repo}/labels", name="preview", color="#00aa00")["id"]
    wanted = {}
    for number, labels in enumerate(([label], [], [label], [label]), 1):
        sha = commit(gitea, repo, f"{number}.txt", new_branch=f"fix/no_{number}")
        api(gitea, "POST", f"{repo}/pulls", title=f"Fix {number}", head=f"fix/no_{number}", base="main", labels=labels)
        wanted |= {str(number): {"all": f"Fix {number} {USER} fix-no-{number} main {sha} [preview]"}} if labels else {}
    show = {"all": "{{.title}} {{.author}} {{.branch_slug}} {{.target_branch}} {{.head_sha}} {{.labels}}"}
    appset.create([{"pullRequest": {"gitea": access | {"repo": "shop", "labels": ["preview"]}}}], key="{{.number}}", show=show)
    appset.expect(wanted)

    hook = {"url": hub.product.webhooks[0], "content_type": "json"}
    api(gitea, "POST", f"{repo}/hooks", type="gitea", active=True, events=["pull_request"], config=hook)
    api(gitea, "PATCH", f"{repo}/pulls/1", state="closed")
    appset.expect(["3", "4"])
    api(gitea, "POST", f"{repo}/issues/2/labels", labels=[label])
    appset.expect(["2", "3", "4"])

    before = appset.intact()
    hub.change_secret(name, token="mistyped-canary")
    appset.refresh_fails()
    assert "HTTP 40" in appset.condition("ErrorOccurred") and appset.intact() == before
    assert "mistyped-canary" not in json.dumps(appset.get()) + hub.product.logs()


def test_repositories_and_branches_come_from_every_page_and_pass_the_filters(gitea, access, appset, name):
    web, db, old, _ = (make_repo(gitea, name, repo) for repo in ("web", "db", "old", "docs"))
    make_repo(gitea, name, "empty", auto_init=False)
    shas = {repo: commit(gitea, repo, "deploy/app.yaml") for repo in (web, db, old)}
    for label in ("a", "b", "shop"):
        api(gitea, "POST", f"{web}/labels", name=label, color="#00aa00")
    for branch in ("release/1", "release/2"):
        api(gitea, "POST", f"{web}/branches", new_branch_name=branch)
    api(gitea, "PATCH", old, archived=True)

    def generator(filters, **more):
        return {"scmProvider": {"gitea": access | {"excludeArchivedRepos": True, **more}, "cloneProtocol": "https", "filters": filters}}

    show = {"all": "{{.organization}} {{.url}} {{.sha}} {{.labels}}"}
    appset.create([generator([{"pathsExist": ["deploy"]}])], key="{{.repository}}-{{.branchNormalized}}", show=show)
    shown = lambda repo, labels: {"all": f"{name} {gitea.url}/{repo.removeprefix('repos/')} {shas[repo]} {labels}"}
    appset.expect({"web-main": shown(web, "a,b,shop"), "db-main": shown(db, "")})
    appset.edit(generators=[generator([{"labelMatch": "^shop$"}, {"pathsExist": ["deploy/app.yaml"]}], allBranches=True)])
    appset.expect(["web-main", "web-release-1", "web-release-2"])
