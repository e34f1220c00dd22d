"""Single sign-on past the first login: keys, refresh, user info, trust, and Argo CD's Dex."""

import base64
import hashlib
import json
import os
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from lab.access import accepted, claims
from lab.hub import Hub
from lab.kube import dig
from lab.pki import Authority
from lab.process import Process, free_port, until
from lab.products import binary, http, run
from lab.sso import CLIENT_SECRET, Browser, Provider

pytestmark = pytest.mark.extension

COOKIE = "argocd.token"


@pytest.fixture(scope="module")
def hub(scratch):
    hub = Hub(scratch / "sso", "trueup")
    yield hub
    hub.stop()


@pytest.fixture
def provider(hub, tmp_path):
    with Provider(tmp_path) as provider:
        trust(hub, provider)
        yield provider


def configure(hub, settings, shown):
    """Returns once the public settings hold `shown`."""
    whole = {"oidc.config": None, "dex.config": None, **settings, "url": hub.product.url}
    hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": whole})
    until(lambda: shown in json.dumps(hub.api("GET", "settings", token="")[1]), "the settings to be in force")


def trust(hub, provider, **config):
    mark = secrets.token_hex(4)
    configure(hub, provider.settings(**{"name": mark, "clientSecret": CLIENT_SECRET} | config), mark)


def until_expired(browser):
    until(lambda: time.time() > claims(browser.cookies[COOKIE])["exp"], "the ID token to expire")


def test_a_new_key_of_the_providers_is_taken_up_at_once_and_ends_the_old_one(hub, provider):
    old = provider.token("u-1")
    assert accepted(hub, old)
    provider.change_key()
    assert accepted(hub, provider.token("u-1")) and not accepted(hub, old)


def test_tokens_with_unknown_keys_are_no_flood_at_the_provider(hub, provider, tmp_path):
    stranger = Provider(tmp_path).token("u-1", iss=provider.url)
    start = time.monotonic()
    with ThreadPoolExecutor(20) as pool:
        assert not any(pool.map(lambda _: accepted(hub, stranger), range(40)))
    assert provider.asked.count("/keys") <= time.monotonic() - start + 2


def test_the_keys_outlast_the_provider(hub, tmp_path):
    with Provider(tmp_path) as provider:
        trust(hub, provider)
        assert accepted(hub, provider.token("u-1"))
    assert accepted(hub, provider.token("u-2"))


def test_the_request_to_the_provider_carries_what_was_configured(hub, provider):
    wanted = {"groups": {"essential": True}}
    trust(hub, provider, enablePKCEAuthentication=True, requestedScopes=["openid", "teams"], requestedIDTokenClaims=wanted)
    browser = Browser(hub)
    onward = browser.visit("/auth/login")[1]
    request = dict(parse_qsl(urlsplit(onward).query))
    assert (request["scope"], request["code_challenge_method"]) == ("openid teams", "S256")
    assert json.loads(request["claims"]) == {"id_token": wanted}
    browser.visit(provider.approve(onward, "u-1"))
    assert browser.who()["username"] == "u-1"


def test_an_id_token_from_another_login_is_refused(hub, provider):
    browser = Browser(hub)
    assert browser.log_in(provider, "u-1", nonce="another")[0] == 401
    assert not browser.who()


def test_a_wrong_client_secret_is_named_and_not_shown(hub, provider):
    trust(hub, provider, clientSecret="a-wrong-secret")
    status, _, page = Browser(hub).log_in(provider, "u-1")
    assert status == 401 and "invalid_client" in page
    assert "a-wrong-secret" not in page + hub.product.logs()


def test_a_token_too_long_for_one_cookie_is_split(hub, provider):
    browser, groups = Browser(hub), [f"a-group-with-a-long-name-{number}" for number in range(300)]
    browser.log_in(provider, "u-1", groups=groups)
    assert browser.who()["groups"] == groups
    assert max(map(len, browser.cookies.values())) < 4000
    browser.visit("/auth/logout")
    assert not any(browser.cookies.values())


def test_a_browsers_session_is_refreshed_once_through_a_restart_until_it_logs_out(hub, provider):
    browser = Browser(hub)
    browser.log_in(provider, "u-1", exp=int(time.time()) + 4)
    first = dict(browser.cookies)
    hub.product.kill()
    hub.product.start()
    until_expired(browser)
    assert not accepted(hub, first[COOKIE])

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: Browser(hub, **first).who(), range(8)))
    assert browser.who()["username"] == "u-1" and accepted(hub, browser.cookies[COOKIE])
    assert provider.asked.count("/token") == 2

    browser.visit("/auth/logout")
    assert not Browser(hub, **first).who()


def test_groups_can_come_from_the_user_info_endpoint(hub, provider):
    trust(hub, provider, enableUserInfoGroups=True, userInfoPath="/userinfo", userInfoCacheExpiration="2s")
    assert not accepted(hub, provider.token("u-1", groups=["claimed"]))
    browser, provider.groups["u-1"] = Browser(hub), ["shop-team"]
    browser.log_in(provider, "u-1", groups=["claimed"])
    assert browser.who()["groups"] == ["shop-team"]
    assert hub.api("GET", "session/userinfo", token=provider.token("u-1"))[1]["groups"] == ["shop-team"]
    provider.groups["u-1"] = ["bank-team"]
    until(lambda: browser.who()["groups"] == ["bank-team"], "the groups to be fetched again")


def test_logging_out_goes_on_to_the_provider_and_revokes_a_token_without_an_id(hub, provider):
    trust(hub, provider, logoutURL=f"{provider.url}/end?hint={{{{token}}}}&back={{{{logoutRedirectURL}}}}")
    token = provider.token("u-1", jti=None)
    assert Browser(hub, **{COOKIE: token}).visit("/auth/logout")[1] == f"{provider.url}/end?hint={token}&back={hub.product.url}"
    assert not accepted(hub, token) and accepted(hub, provider.token("u-1"))


def test_a_provider_is_trusted_by_the_root_ca_from_a_labelled_secret(hub, tmp_path):
    authority = Authority(tmp_path / "pki")
    metadata = {"name": "sso-trust", "labels": {"app.kubernetes.io/part-of": "argocd"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"ca": authority.certificate.read_text()}}
    hub.kube.create(secret, "argocd")
    with Provider(tmp_path, authority.issue("provider")) as provider:
        trust(hub, provider)
        assert not accepted(hub, provider.token("u-1"))
        assert Browser(hub, **{COOKIE: provider.token("u-1")}).visit("/auth/logout")[0] == 503
        until(lambda: "invalid peer certificate" in hub.product.logs(), "the reason to be logged")
        trust(hub, provider, rootCA="$sso-trust:ca")
        until(lambda: accepted(hub, provider.token("u-1")), "the token to be accepted")


def test_argo_cds_dex_is_reached_through_the_hub_and_its_absence_is_reported(own_hub, tmp_path):
    """The stand-in is set up as `argocd-dex rundex` sets up Dex: our address as its name, and a secret from our key."""
    dex = Provider(tmp_path, Authority(tmp_path / "pki").self_signed("dex"))
    hub = own_hub(params={"server.dex.server": dex.address.removeprefix("https://")})
    assert hub.admin_token
    key = base64.b64decode(dig(hub.kube.get("Secret", "argocd-secret", "argocd"), "data")["server.secretkey"])
    dex.url, dex.client = f"{hub.product.url}/api/dex", "argo-cd"
    dex.secret = base64.urlsafe_b64encode(hashlib.sha256(key).digest()).decode()[:40]
    with dex:
        configure(hub, {"dex.config": "connectors: [{type: github, id: hub, name: Forge}]"}, "Forge")
        browser = Browser(hub)
        assert json.loads(browser.visit("/api/dex/.well-known/openid-configuration")[2])["issuer"] == dex.url
        browser.log_in(dex, "opaque", federated_claims={"connector_id": "hub", "user_id": "17"})
        assert browser.who()["username"] == "17"
        assert accepted(hub, dex.token("opaque", aud="argo-cd-cli"))

    hub.product.kill()
    hub.product.start()
    until(lambda: f"no working Dex answers at {dex.address}" in hub.product.logs(), "the log to name the address")
    status, _, page = Browser(hub).visit("/auth/login")
    assert status == 503 and "trueup does not run Dex" in page


def test_the_stock_cli_logs_in_through_the_provider_and_out_again(hub, provider, tmp_path, request):
    if not os.environ.get("ARGOCD"):
        pytest.skip("needs the argocd program")
    provider.client, provider.secret = "terminal", ""
    trust(hub, provider, cliClientID="terminal")
    server, config, log = f"127.0.0.1:{hub.product.api_port}", tmp_path / "config", tmp_path / "login.log"
    argocd = [binary("ARGOCD"), "--config", str(config), "--plaintext"]
    flags = f"--skip-test-tls --sso --sso-launch-browser=false --sso-port {free_port()}"
    login = Process([*argocd, "login", server, *flags.split()], log)
    request.addfinalizer(login.kill)
    onward = until(lambda: re.search(rf"{provider.url}/authorize\?[^\s']+", log.read_text()), "the address to visit")[0]
    callback = provider.approve(onward, "u-1", email="ada@example.invalid")
    until(lambda: http("GET", callback)[0], "the CLI to listen")
    assert login.child.wait(30) == 0, log.read_text()
    assert "Username: ada@example.invalid" in run([*argocd, "account", "get-user-info"], {}).stdout

    token = yaml.safe_load(config.read_text())["users"][0]["auth-token"]
    assert run([*argocd, "logout", server], {}).returncode == 0
    assert not accepted(hub, token)
