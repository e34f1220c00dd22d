"""Projects that deploy only what a trusted OpenPGP key has signed."""

import json
from types import SimpleNamespace

import pytest
from lab.access import edit_project, listed
from lab.app import App
from lab.gpg import Keyring, hub_with_keys
from lab.hub import OPEN_PROJECT, argo
from lab.objects import config

# The cases read trueup's own error messages.
pytestmark = pytest.mark.extension
FAILED_PRECONDITION = 9


@pytest.fixture(scope="module")
def keys(scratch):
    """The hub knows `release` and `intern`, but not `stranger`. Projects trust `release` alone."""
    with Keyring(scratch / "signers") as ring:
        yield SimpleNamespace(ring=ring, **{owner: ring.generate(owner, "ed25519") for owner in ("release", "intern", "stranger")})


@pytest.fixture(scope="module")
def hub(request, scratch, keys):
    with hub_with_keys(scratch / "signed", request.config.getoption("product"), keys.ring, keys.release, keys.intern) as started:
        yield started


@pytest.fixture
def app(hub, name):
    return App(hub, name, hub.git.repo(name))


def demanding(key, *modes):
    return {"sourceIntegrity": {"git": {"policies": [{"repos": [{"url": "*"}], "gpg": {"mode": mode, "keys": [key]}} for mode in modes]}}}


def create(app, demand, **options):
    app.kube.create(argo("AppProject", app.name, OPEN_PROJECT | demand))
    return app.create(project=app.name, retry={"limit": 0}, **options)


def version(number):
    return {"app/a.yaml": config("a", v=number)}


@pytest.mark.parametrize("field", ["sourceIntegrity", "signatureKeys"])
def test_only_a_commit_signed_with_the_projects_key_is_deployed(app, keys, field):
    first = keys.ring.commit(app.repo, keys.release, version(1))
    create(app, demanding(keys.release, "head") if field == "sourceIntegrity" else {field: [{"keyID": keys.release}]}).recovers(first)
    for signer, words in ((None, "is unsigned"), (keys.intern, "does not allow"), (keys.stranger, "not in argocd-gpg-keys-cm")):
        keys.ring.commit(app.repo, signer, version(signer))
        app.fails_with(words)
        assert app.live("ConfigMap", "a", "data.v") == "1"
    app.recovers(keys.ring.commit(app.repo, keys.release, version(2)))
    assert app.live("ConfigMap", "a", "data.v") == "2"


def test_a_signed_tag_vouches_for_an_unsigned_commit(app, keys):
    sha = app.repo.commit(version(1))
    keys.ring.git(app.repo, keys.release, "tag", "-s", "-m", "Release", "v1.0.0")
    create(app, demanding(keys.release, "head"), source={"targetRevision": "1.*"}).recovers(sha)
    assert app.live("ConfigMap", "a", "data.v") == "1"


def test_a_sync_by_hand_brings_in_neither_an_unsigned_commit_nor_local_manifests(app, keys):
    unsigned = app.repo.commit(version("unsigned"))
    keys.ring.commit(app.repo, keys.release, version(1))
    create(app, demanding(keys.release, "head"), automated=None).wait("OutOfSync", None)
    assert app.sync()["phase"] == "Succeeded"
    local = {"manifests": [json.dumps(config("a", v="local"))]}
    status, reply = app.hub.api("POST", f"applications/{app.name}/sync", local)
    assert (status, reply["code"]) == (400, FAILED_PRECONDITION)
    for request in ({"revision": unsigned}, local):
        assert app.sync(**request)["phase"] in ("Error", "Failed"), request
        assert app.live("ConfigMap", "a", "data.v") == "1", request


def test_a_policy_covers_only_the_repositories_that_it_names(app, keys):
    sha, demand = app.repo.commit(version(1)), demanding(keys.release, "head")
    create(app, demand).fails_with("is unsigned")
    demand["sourceIntegrity"]["git"]["policies"][0]["repos"].append({"url": f"!*{app.name}.git"})
    edit_project(app.hub, app.name, **demand)
    app.recovers(sha)


def test_strict_mode_wants_a_seal_on_unsigned_history_and_two_policies_are_an_error(app, keys):
    app.repo.commit(version(0))
    keys.ring.commit(app.repo, keys.release, version(1))
    create(app, demanding(keys.release, "strict")).fails_with("is unsigned")
    assert not app.live("ConfigMap", "a")
    seal = ("commit", "-q", "-S", "--allow-empty", "-m", "Vouch", "-m", "Argocd-gpg-seal: audit")
    keys.ring.git(app.repo, keys.stranger, *seal)
    keys.ring.commit(app.repo, keys.release, version("sealed by a stranger"))
    app.refresh()
    assert app.sync()["phase"] in ("Error", "Failed") and not app.live("ConfigMap", "a")
    keys.ring.git(app.repo, keys.release, *seal)
    app.recovers(keys.ring.commit(app.repo, keys.release, version(2)))
    app.kube.patch("AppProject", app.name, "argocd", {"spec": demanding(keys.release, "strict", "none")})
    app.fails_with("2 sourceIntegrity policies")


def test_a_key_counts_from_when_it_is_added_until_it_is_removed(app, hub, keys):
    late = keys.ring.generate("late", "ed25519")
    sha = keys.ring.commit(app.repo, late, version(1))
    create(app, demanding(late, "head")).fails_with("not in argocd-gpg-keys-cm")
    hub.kube.patch("ConfigMap", "argocd-gpg-keys-cm", "argocd", {"data": {late: keys.ring.public(late)}})
    app.recovers(sha)
    hub.kube.patch("ConfigMap", "argocd-gpg-keys-cm", "argocd", {"data": {late: None}})
    app.fails_with("not in argocd-gpg-keys-cm")


def test_the_api_lists_the_keys_that_the_hub_knows(hub, keys):
    assert listed(hub, None, "gpgkeys", "keyID") == {keys.release, keys.intern}
    status, key = hub.api("GET", f"gpgkeys/{keys.release}")
    assert status == 200 and key["fingerprint"].endswith(keys.release) and "release@example.invalid" in key["owner"]
