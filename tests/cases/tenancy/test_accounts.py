"""Local logins over time: the first start, renewal, anonymous access, and tokens that must stay dead."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab.access import accepted, api_token, can, claims, edit_project, login, make_account, make_project, role_token, set_policy
from lab.hub import Hub
from lab.kube import ApiError, dig
from lab.objects import manifest
from lab.process import until
from lab.products import Trueup, http
from lab.sso import Browser

pytestmark = pytest.mark.extension


@pytest.fixture(scope="module")
def hub(scratch):
    hub = Hub(scratch / "accounts", "trueup")
    yield hub
    hub.stop()


def configure(hub, settings):
    hub.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": settings})


def first_password(hub):
    return base64.b64decode(dig(hub.kube.get("Secret", "argocd-initial-admin-secret", "argocd"), "data.password", "")).decode()


def test_processes_that_start_together_agree_on_key_and_password_and_a_removed_password_is_replaced(own_hub, request):
    hub = own_hub(start=False)
    hub.kube.delete("Secret", "argocd-secret", "argocd")
    products = [hub.product, *(Trueup(hub.home / f"other-{number}", hub.cluster, hub.params, {}) for number in range(2))]
    request.addfinalizer(lambda: [product.kill() for product in products])
    with ThreadPoolExecutor() as pool:
        list(pool.map(Trueup.start, products))

    def session(product, password):
        return dig(http("POST", f"{product.url}/api/v1/session", {"username": "admin", "password": password})[1], "token")

    old = until(lambda: first_password(hub), "the first password")
    tokens = [until(lambda: session(product, old), "a login") for product in products]
    assert all(accepted(hub, token) for token in tokens)

    until(lambda: time.time() > claims(tokens[-1])["iat"] + 1, "the next second")
    hub.kube.patch("Secret", "argocd-secret", "argocd", {"data": {"admin.password": None}})
    until(lambda: not accepted(hub, tokens[0]), "the old sessions to end")
    assert session(hub.product, first_password(hub)) and not session(hub.product, old)


def test_a_session_near_its_end_gets_a_new_cookie(hub, name, request):
    assert hub.admin_token
    request.addfinalizer(lambda: configure(hub, {"users.session.duration": None}))
    configure(hub, {"users.session.duration": "4m"})
    token = login(hub, name, make_account(hub, name))
    browser = Browser(hub, **{"argocd.token": token})
    assert browser.who()["username"] == name
    renewed = claims(browser.cookies["argocd.token"])
    assert renewed["jti"] != claims(token)["jti"] and renewed["exp"] - renewed["iat"] == 240


def test_anonymous_callers_get_the_default_role_while_that_is_turned_on(hub, request):
    request.addfinalizer(lambda: (configure(hub, {"users.anonymous.enabled": None}), set_policy(hub, "")))
    set_policy(hub, "", {"policy.default": "role:readonly"})
    assert not accepted(hub, "")
    configure(hub, {"users.anonymous.enabled": "true"})
    until(lambda: accepted(hub, ""), "anonymous access")
    assert can(hub, "", "projects/get/default") and not can(hub, "", "projects/update/default")
    assert not hub.api("GET", "session/userinfo", token="")[1].get("loggedIn")
    assert hub.api("PUT", "account/password", {"name": "admin", "newPassword": "a-new-long-word"}, "")[0] == 403


def test_tokens_that_are_asked_for_at_once_are_all_kept_and_leave_events(hub, name):
    make_account(hub, name)
    with ThreadPoolExecutor(16) as pool:
        tokens = list(pool.map(lambda number: api_token(hub, name, id=f"t{number}"), range(16)))
    assert all(accepted(hub, token) for token in tokens)
    assert hub.api("POST", f"account/{name}/token", {"id": "t3"})[0] == 409
    until(lambda: f"admin created token t3 of account {name}" in json.dumps(hub.kube.all("Event")), "the Event")


def test_a_deleted_token_stays_dead_when_its_id_is_used_again(hub, name):
    make_account(hub, name)
    old = api_token(hub, name, id="ci")
    assert hub.api("DELETE", f"account/{name}/token/ci")[0] == 200
    until(lambda: time.time() > claims(old)["iat"] + 1, "the next second")
    assert accepted(hub, api_token(hub, name, id="ci")) and not accepted(hub, old)


def test_a_role_token_outlives_a_reapplied_project_but_not_its_role(hub, name):
    make_project(hub, name, roles=[{"name": "ci"}])
    token = role_token(hub, name, "ci")
    edit_project(hub, name, roles=[{"name": "ci"}])
    assert accepted(hub, token)
    edit_project(hub, name, roles=[])
    until(lambda: not dig(hub.kube.get("AppProject", name, "argocd"), "status.jwtTokensByRole"), "the list to go")
    edit_project(hub, name, roles=[{"name": "ci"}])
    assert not accepted(hub, token)


def test_a_project_that_cannot_be_written_does_not_keep_anothers_tokens(hub, name, request):
    stuck, other = f"{name}-a", f"{name}-b"
    for project in (stuck, other):
        make_project(hub, project, roles=[{"name": "ci"}])
        role_token(hub, project, "ci")
    rule = {"apiGroups": ["argoproj.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["appprojects"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resourceNames": [stuck]}]},
        "validations": [{"expression": "object.status == oldObject.status"}],
    }
    for kind, spec in (("Policy", policy), ("PolicyBinding", {"policyName": name, "validationActions": ["Deny"]})):
        hub.kube.create(manifest("admissionregistration.k8s.io/v1", f"ValidatingAdmission{kind}", name, spec=spec))
        request.addfinalizer(lambda kind=kind: hub.kube.delete(f"ValidatingAdmission{kind}", name))

    def is_refused():
        try:
            hub.kube.patch("AppProject", stuck, "argocd", {"status": {"jwtTokensByRole": {f"r{time.time_ns()}": {}}}})
        except ApiError:
            return True

    def lists(project):
        return dig(hub.kube.get("AppProject", project, "argocd"), "status.jwtTokensByRole")

    until(is_refused, "the admission policy to apply")
    for project in (stuck, other):
        edit_project(hub, project, roles=[])
    until(lambda: not lists(other), "the other project's list to go", timeout=90)
    assert "ci" in lists(stuck)


def test_a_policy_line_that_cannot_be_read_is_logged_and_shuts_out_its_subject_alone(hub, name):
    token = login(hub, name, make_account(hub, name))
    set_policy(hub, f"g, {name}, role:admin\np, {name}, applications, delete, deny")
    assert not can(hub, token, "applications/delete/shop/web") and can(hub, None, "applications/delete/shop/web")
    until(lambda: f"{name} is denied everything" in hub.product.logs(), "the line to be logged")
