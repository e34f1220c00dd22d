"""Every route of the OpenAPI description, called by a tenant about another tenant's things. A new route joins by itself."""

import json
import re
from urllib.parse import quote, urlencode

import pytest
from lab.access import edit_project, make_account, make_project, make_user, set_policy
from lab.appset import AppSet, listed
from lab.hub import IN_CLUSTER
from lab.kube import dig
from lab.objects import config
from lab.process import until
from lab.products import http

pytestmark = pytest.mark.extension

RESOURCES = ("applications", "applicationsets", "logs", "repositories", "clusters")
# They answer about the caller alone, or about what belongs to no project.
IMPERSONAL = ("account/can-i/", "gpgkeys/")


def own_rights(user):
    lines = [f"p, {user}, {resource}, *, {user}/*, allow" for resource in RESOURCES if resource != "applicationsets"]
    # Whoever may create a set can find out whether a name is free.
    sets = [f"p, {user}, applicationsets, {verb}, {user}/*, allow" for verb in ("get", "update", "delete")]
    return "\n".join([*lines, *sets, f"p, {user}, projects, *, {user}, allow"])


def operations(hub):
    paths = http("GET", f"{hub.product.url}/api/openapi.json")[1]["paths"]
    whole = [(verb.upper(), path, about) for path, verbs in paths.items() for verb, about in verbs.items()]
    return [(verb, path.removeprefix("/api/v1/"), about) for verb, path, about in whole if path.startswith("/api/v1/")]


def call(hub, token, operation, things):
    """The request is well formed, so that it is not turned away before the policy is asked."""
    verb, template, about = operation
    collection = template.removeprefix("stream/").split("/")[0]
    subject = things[collection]
    values = {"iat": "1", "role": "ci", "id": "1", "revision": "main", "podName": "web"}
    path = re.sub(r"\{(.+?)\}", lambda found: quote(values.get(found[1], subject), safe=""), template)
    target = {"resourceName": "a", "namespace": things["applications"], "version": "v1", "kind": "ConfigMap", "patchType": "merge"}
    path += "?" + urlencode(target | {"with": subject, "appProject": things["projects"]})
    shape = dig(about, "requestBody.content.application/json.schema")
    body = {
        "metadata": {"name": subject},
        "spec": {"project": things["caller"]},
        "for": "1h",
        "patch": "{}",
        **({"repo": subject, "url": subject, "project": things["projects"]} if collection.startswith("repo") else {}),
        **({"project": {"metadata": {"name": subject}}} if (verb, collection) == ("PUT", "projects") else {}),
    }
    status, reply = hub.api(verb, path, shape and ("{}" if shape.get("type") == "string" else body), token)
    text = json.dumps(reply)
    for kind, thing in things.items():
        text = text.replace(thing, kind if kind == "caller" else "IT")
    return status, text


@pytest.fixture
def bank(hub, deploy, name, request):
    """One of everything, in a project that the caller has no right in."""
    project = make_project(hub, f"{name}-bank", roles=[{"name": "ci"}])
    app = deploy({"app/a.yaml": config("a")}, project=project)
    make_account(hub, f"{name}-banker")
    for kind, url in (("repository", app.repo.url), ("repo-creds", f"{hub.git.url}/{project}")):
        hub.secret(f"{name}-{kind}", kind, {"url": url, "project": project})
        request.addfinalizer(lambda kind=kind: hub.kube.delete("Secret", f"{name}-{kind}", "argocd"))
    with AppSet(hub, f"{name}-ledgers") as appset:
        appset.create([listed()], app={"project": project})
        server = appset.offline_cluster("vault")
        hub.change_secret(f"{appset.name}-vault", project=project)
        until(lambda: dig(hub.api("GET", f"clusters/{quote(server, safe='')}")[1], "project") == project, "the cluster")
        app.wait()
        yield {
            "repositories": app.repo.url,
            "repocreds": f"{hub.git.url}/{project}",
            "clusters": server,
            "applicationsets": appset.name,
            "account": f"{name}-banker",
            "projects": project,
            "applications": app.name,
        }


def stored(hub):
    kinds = ("Application", "ApplicationSet", "AppProject", "Secret")
    objects = [found for kind in kinds for found in hub.kube.all(kind, "argocd")]
    parts = ("spec", "operation", "data", "metadata.annotations", "metadata.labels", "metadata.deletionTimestamp")
    return {found["metadata"]["uid"]: [dig(found, part) for part in parts] for found in objects if "bank" in json.dumps(found)}


def test_no_route_serves_changes_or_betrays_what_is_another_tenants(hub, bank, name):
    caller = make_project(hub, f"{name}-shop")
    token = make_user(hub, caller)
    set_policy(hub, own_rights(caller))
    absent = {kind: f"{hub.git.url}/absent" if "://" in thing else "absent" for kind, thing in bank.items()}
    named = [it for it in operations(hub) if "{" in it[1] and not it[1].startswith(IMPERSONAL)]
    before = stored(hub)

    answers = {it[:2]: [call(hub, token, it, things | {"caller": caller}) for things in (bank, absent)] for it in named}
    assert len(answers) > 75
    assert {route: both for route, both in answers.items() if both[0][0] != 403 or both[0] != both[1]} == {}
    assert stored(hub) == before

    reads = [it for it in named if it[0] == "GET" and not it[1].startswith("stream/")]
    assert [it[1] for it in reads if call(hub, None, it, bank | {"caller": caller})[0] == 403] == []

    lists = [path for verb, path, _ in operations(hub) if verb == "GET" and "{" not in path and not path.startswith("stream/")]
    shown = {user: json.dumps([hub.api("GET", path, token=user)[1] for path in lists]) for user in (token, None)}
    mentions = lambda text: {kind for kind, thing in bank.items() if f'"{thing}"' in text}
    assert (mentions(shown[token]), mentions(shown[None])) == (set(), set(bank))


def test_an_upsert_of_a_project_takes_the_rights_of_an_update(hub, deploy, name):
    app = deploy({"app/a.yaml": config("a")}, automated=None, project=make_project(hub, name))
    edit_project(hub, name, sourceRepos=[app.repo.url])
    token = make_user(hub, name)
    set_policy(hub, own_rights(name))
    spec = hub.kube.get("AppProject", name, "argocd")["spec"]

    def upsert(token, **change):
        return hub.api("POST", "projects", {"project": {"metadata": {"name": name}, "spec": spec | change}, "upsert": True}, token)

    assert upsert(token, sourceRepos=["*"])[0] == 403
    assert hub.kube.get("AppProject", name, "argocd")["spec"] == spec
    assert upsert(token, description="ours")[0] == 200


def test_a_tenant_cannot_scope_the_controllers_own_cluster_to_their_project(hub, name):
    make_project(hub, name, destinations=[])
    token = make_user(hub, name)
    set_policy(hub, own_rights(name))
    assert hub.api("POST", "clusters", {"server": f"{IN_CLUSTER}/", "project": name, "config": {}}, token)[0] == 403
    assert not hub.api("GET", f"projects/{name}/detailed")[1].get("clusters")


def test_a_url_cannot_climb_out_of_a_projects_pattern(hub, deploy, name):
    make_project(hub, name, sourceRepos=[f"{hub.git.url}/team/**"])
    foreign = hub.git.repo(f"{name}-foreign")
    foreign.commit({"app/a.yaml": config("a")})
    for step in ("..", "%2e%2E"):
        app = deploy({}, project=name, source={"repoURL": f"{hub.git.url}/team/{step}/{name}-foreign.git"})
        assert "has a .. in it" in app.condition("ComparisonError")
    assert not [path for path in hub.git.requests if f"{name}-foreign" in path]
