"""What two replicas do for each other's apps, and what one that is alone spares itself."""

import json
import socket
import ssl
import time
import urllib.request

import pytest
import yaml
from lab.access import claims
from lab.additions import own, reported
from lab.addons import configured
from lab.app import App
from lab.appset import AppSet, from_git
from lab.faults import PLAIN, accepted, drift, heals, restart, terminate
from lab.hub import Hub
from lab.kube import dig
from lab.objects import config, deployment, manifest
from lab.process import stays, until
from lab.products import http
from lab.receivers import Receiver
from lab.replicas import two_replicas
from lab.sso import CLIENT_SECRET, Browser, Provider

pytestmark = pytest.mark.extension
ROSTER = "trueup.gitops/roster"


@pytest.fixture(scope="module")
def replicas(scratch):
    hub = Hub(scratch / "sharing", "trueup", params={"controller.sharding.algorithm": "round-robin"}, start=False)
    try:
        with two_replicas(hub) as both:
            yield both
    finally:
        hub.stop()


@pytest.fixture
def on_each(replicas, name):
    """`on_each(files)` gives an app of the first replica and one of the second, from one repository."""
    replicas.share()

    def create(files, **options):
        repo, found = replicas.hub.git.repo(name), {}
        repo.commit(files)
        for number in range(30):
            app = App(replicas.hub, f"{name}-{number}", repo).create(**options)
            found.setdefault(replicas.holder(app), app)
            if len(found) == 2:
                break
        for app in found.values():
            app.wait(health=None)
        return [found[product] for product in replicas.both]

    return create


def test_each_has_its_own_apps_and_the_first_answers_for_those_of_the_second(replicas, on_each):
    web = deployment("web", "broken:1")
    web["spec"]["progressDeadlineSeconds"] = 1
    hub, (ours, theirs) = replicas.hub, on_each(PLAIN | {"app/web.yaml": web})
    for app, product in zip((ours, theirs), replicas.both, strict=True):
        assert replicas.last_writer(app) is product and f'name="{app.name}"' not in replicas.other(product).metrics()

    def get(path):
        status, body = hub.api("GET", path)
        assert status == 200, body
        return body

    path = f"applications/{theirs.name}"
    assert hub.api("POST", f"{path}/hold", {"for": "1h", "reason": "a hotfix"})[0] == 200
    reported(theirs, "Held")
    drift(theirs)
    theirs.until(lambda: [entry["cause"] for entry in get(f"{path}/drift").get("resources", [])] == ["live"], "the cause")
    assert [entry["name"] for entry in hub.api("POST", f"{path}/resume", {})[1]["applications"][0]["resources"]] == ["a"]
    theirs.wait(health="Degraded")
    assert {(entry["type"], entry["actor"]) for entry in get(f"{path}/timeline")["items"]} >= {("hold", "admin"), ("sync", "trueup")}
    assert [dig(entry, "health.status") for entry in get(path)["status"]["resources"] if entry["name"] == "web"] == ["Degraded"]
    [brief] = [entry for entry in get("overview")["items"] if entry["name"] == theirs.name]
    assert brief["degraded"].startswith("Deployment web")
    assert hub.api("GET", f"{path}/resource-tree", token="")[0] == 401
    assert hub.api("GET", "applications/missing/resource-tree")[0] == 403


def test_a_webhook_to_one_reaches_the_apps_and_sets_of_both(replicas, on_each, name):
    apps = on_each(PLAIN)
    repo, sets = apps[0].repo, [AppSet(replicas.hub, f"{name}-set{number}") for number in range(4)]
    for appset in sets:
        appset.create([from_git(repo, "directories", "*")], key="{{.path.basename}}")
        appset.until(lambda: set(appset.apps()) == {"app"}, "the set's first app")
    mark = replicas.hub.cluster.mark()
    sha = repo.commit({"app/a.yaml": config("a", v=2), "more/b.yaml": config("b")})
    replicas.hub.webhook(repo)
    for app in apps:
        app.wait(revision=sha, timeout=20)
    until(lambda: all(set(appset.apps()) == {"app", "more"} for appset in sets), "each set's new app", 20)
    creations = [
        it for it in replicas.hub.cluster.requests(mark) if (it["verb"], dig(it, "objectRef.resource")) == ("create", "applications")
    ]
    assert len(creations) == len(sets)


def test_an_app_has_its_dependency_on_the_other_replica_look_for_a_commit(replicas, on_each):
    web, db = on_each(PLAIN)
    web.annotate(own(depends_on=db.name))
    sha = web.push({"app/a.yaml": config("a", v=2)})
    web.wait(revision=sha, timeout=20)
    assert db.live("ConfigMap", "a", "data.v") == "2"


def test_an_app_that_moves_to_the_other_replica_prunes_what_it_left_behind(replicas, on_each, name):
    mover, theirs = on_each(PLAIN)
    sha = theirs.push({"app/a.yaml": None, "app/b.yaml": config("b")})
    theirs.wait(revision=sha)
    mover.repo.git("branch", "old", f"{sha}~")
    mover.edit({"spec": {"source": {"targetRevision": "old"}, "destination": {"namespace": theirs.namespace}}})
    mover.until(lambda: theirs.live("ConfigMap", "a") and not mover.live("ConfigMap", "a"), "the ConfigMap to have moved")
    assert replicas.holder(mover) is replicas.last_writer(mover) is replicas.both[1]


def test_a_single_sign_on_session_is_refreshed_once_and_its_groups_are_known_to_both(replicas, tmp_path):
    hub, provider = replicas.hub, Provider(tmp_path)
    settings = provider.settings(name="for-both", clientSecret=CLIENT_SECRET, enableUserInfoGroups=True, userInfoPath="/userinfo")
    replicas.share()
    with provider, configured(hub, settings | {"url": hub.product.url}):
        until(lambda: all("for-both" in str(http("GET", f"{one.url}/api/v1/settings")) for one in replicas.both), "the settings")
        browser, provider.groups["u-1"] = Browser(hub), ["shop-team"]
        browser.log_in(provider, "u-1", exp=int(time.time()) + 3)
        until(lambda: time.time() > claims(browser.cookies["argocd.token"])["exp"], "the ID token to expire")
        for product in replicas.both:
            tab = Browser(hub, **browser.cookies)
            tab.product = product
            assert tab.who()["groups"] == ["shop-team"] and tab.cookies["argocd.token"] != browser.cookies["argocd.token"]
        for product in replicas.both:
            assert replicas.api(product, provider.token("u-1"), "GET", "session/userinfo")[1]["groups"] == ["shop-team"]
        assert provider.asked.count("/token") == 2


def test_only_a_replica_is_let_in_as_one(replicas):
    product, context = replicas.both[0], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(("127.0.0.1", product.api_port), 10) as plain:
        secured = context.wrap_socket(plain, server_hostname="replica.trueup.invalid")
        with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
            secured.recv(1)
    headers = {"Authorization": f"Bearer {replicas.hub.admin_token}"}
    assert {http("POST", f"{product.url}/v1/{path}", [], headers)[0] for path in ("call", "caller", "news")} <= {404, 405}


def test_sharding_settings_are_reported_as_needless(replicas):
    replicas.hub.secret("sharded", "cluster", {"name": "sharded", "server": "https://sharded.invalid", "config": "{}", "shard": "1"})

    def needless():
        return [line for line in replicas.both[0].logs().splitlines() if "a setting is needless" in line]

    until(lambda: len(needless()) == 2, "both settings to be reported")
    assert "controller.sharding.algorithm" in needless()[0] and "cluster Secrets" in needless()[1]


def test_a_stopped_one_hands_over_at_once_and_no_notification_or_stream_notices(replicas, on_each):
    hub, receiver = replicas.hub, Receiver()
    settings = {
        "service.webhook.hook": {"url": receiver.url},
        "trigger.on-done": [{"when": "app.status.sync.status == 'Synced'", "oncePer": "app.status.sync.revision", "send": ["done"]}],
        "template.done": {"webhook": {"hook": {"method": "POST", "path": "/{{.app.metadata.name}}/{{.app.status.sync.revision}}"}}},
    }
    data = {key: yaml.safe_dump(value) for key, value in settings.items()}
    hub.kube.create(manifest("v1", "ConfigMap", "argocd-notifications-cm", data=data), "argocd")
    _, app = on_each(PLAIN, metadata={"annotations": {"notifications.argoproj.io/subscribe.on-done.hook": ""}})
    request = urllib.request.Request(
        f"{hub.product.url}/api/v1/stream/applications?name={app.name}", headers={"Authorization": f"Bearer {hub.admin_token}"}
    )
    stream, revisions = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20), [app.repo.head]

    def is_told():
        return [it.path for it in receiver.under(f"/{app.name}/")] == [f"/{app.name}/{revision}" for revision in revisions]

    for hand_over in (terminate, restart):
        until(is_told, "each revision to be told once", 15)
        hand_over(replicas.both[1])
        heals(app, 10)
        revisions.append(app.push({"app/a.yaml": config("a", v=len(revisions) + 1)}))
        assert any(dig(json.loads(line)["result"], "application.status.sync.revision") == revisions[-1] for line in stream)
    replicas.share()
    until(is_told, "each revision to be told once", 15)
    stays(is_told, "no repeat", 1)
    receiver.stop()


def test_a_lone_process_is_silent_at_rest_and_takes_its_slots_back_at_once(own_hub, deploy):
    hub = own_hub()
    app = deploy(PLAIN, on=hub)
    app.wait()
    restart(hub.product)
    heals(app, 10)
    app.wait()
    mark = hub.cluster.mark()
    stays(lambda: not [entry for entry in hub.cluster.requests(mark) if dig(entry, "objectRef.resource") == "leases"], "no renewal", 7)

    hub.kube.delete("Lease", "trueup", "argocd")
    heals(app, 15)
    hub.kube.patch("Lease", "trueup", "argocd", {"metadata": {"annotations": {ROSTER: '{"version": 2, "replicas": []}'}}})
    until(lambda: "it is of version 2" in hub.product.logs(), "the reason in the log")
    assert {write.effect for write in accepted(hub.cluster, mark, app.namespace)} == {"change"}
