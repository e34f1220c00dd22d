"""Holds, fights, the brake and order, where they meet each other, a restart or a setting."""

import pytest
from lab.additions import (
    NO_HOLD,
    application,
    cleared,
    counted,
    discard,
    events,
    explained,
    from_now,
    hold,
    intact,
    names,
    own,
    reported,
    seconds_until,
    trueup,
    why,
)
from lab.addons import configured, mutating_webhook
from lab.app import App
from lab.hub import IN_CLUSTER, OPEN_PROJECT, argo
from lab.kube import dig
from lab.objects import EXTENSION, at, config, deployment, manifest
from lab.process import stays, until

pytestmark = pytest.mark.extension
HELD = "DeletionHeldWarning"
UNTIL = f"{EXTENSION}hold-until"


def flags(mode, other="git"):
    return {"app/flags.yaml": config("flags", mode=mode), "app/other.yaml": config("other", mode=other)}


def mode(app, name="flags"):
    return app.live("ConfigMap", name, "data.mode")


def many(prefix):
    return {"app/many.yaml": [config(f"{prefix}{number}") for number in range(11)]}


def test_renaming_every_object_stays_braked_through_a_restart_and_needs_no_self_heal_to_be_approved(own_hub, deploy):
    hub = own_hub()
    app = deploy(many("old"), on=hub, automated={"prune": True})
    app.wait()
    app.wait("OutOfSync", revision=app.push(many("new")))
    reported(app, HELD, "old0", "old10")
    assert intact(app, "ConfigMap", "new0")
    assert counted(hub, "trueup_app_state", name=app.name, state="deletion_held") == 1

    hub.product.kill()
    hub.product.start()
    app.wait("OutOfSync", revision=app.push(flags("later")))
    assert mode(app) == "later" and intact(app, "ConfigMap", "old0")
    app.annotate(own(deletion_approved=why(app)["heldDeletions"]["id"]))
    app.wait()
    assert not intact(app, "ConfigMap", "old0")
    app.until(lambda: not any(key.startswith(EXTENSION) for key in app.get("metadata.annotations", {})), "the bookkeeping to go")


def test_a_namespace_is_withheld_for_a_strangers_object_and_for_a_claim_that_is_withheld(hub, deploy, name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = manifest("v1", "PersistentVolumeClaim", "records", spec=spec)
    claim["metadata"]["namespace"] = f"{name}-data"
    spaces = [manifest("v1", "Namespace", f"{name}-{use}") for use in ("shared", "data", "empty")]
    app = deploy(flags("git") | {"app/spaces.yaml": [*spaces, claim]})
    app.wait(health=None)
    hub.kube.create(manifest("v1", "Secret", "theirs"), f"{name}-shared")

    app.push({"app/spaces.yaml": None})
    app.until(lambda: not intact(app, "Namespace", f"{name}-empty"), "the empty namespace to go")
    assert not names(reported(app, HELD, f"{name}-shared", f"{name}-data", "records"), "theirs")
    assert intact(app, "Namespace", f"{name}-shared") and intact(app, "Namespace", f"{name}-data")


def test_a_held_object_is_not_pruned_and_catches_up_without_self_heal(deploy):
    app = deploy(flags("git") | {"app/old.yaml": config("old")}, automated={"prune": True})
    app.wait()
    for name in ("flags", "old"):
        app.tamper("ConfigMap", name, {"metadata": {"annotations": hold()}})
    app.until(lambda: len(why(app)["holds"]) == 2, "both holds to be seen")
    app.wait("OutOfSync", revision=app.push(flags("next", "next") | {"app/old.yaml": None}))
    app.until(lambda: mode(app, "other") == "next", "the rest of the commit")
    assert mode(app) == "git" and intact(app, "ConfigMap", "old")

    app.tamper("ConfigMap", "flags", {"metadata": {"annotations": NO_HOLD}})
    app.until(lambda: mode(app) == "next", "the first to catch up")
    assert intact(app, "ConfigMap", "old")
    app.tamper("ConfigMap", "old", {"metadata": {"annotations": own(hold_until="2s")}})
    app.wait()
    assert any(names(message, "old") for message in events(app, "HoldExpiring"))


def test_holds_on_a_project_and_the_local_cluster_get_an_end_and_go_at_it(own_hub, deploy, name):
    hub = own_hub()
    hub.kube.create(argo("AppProject", name, OPEN_PROJECT))
    app = deploy(flags("git"), on=hub, project=name)
    app.wait()
    for holder in (("AppProject", name, "argocd"), ("ConfigMap", "argocd-cm", "argocd")):
        end = lambda holder=holder: dig(hub.kube.get(*holder), "metadata.annotations", {}).get(UNTIL)
        hub.kube.patch(*holder, {"metadata": {"annotations": hold("1h")}})
        until(lambda end=end: end() != "1h", "the duration to be rewritten")
        assert seconds_until(end()) == pytest.approx(3600, abs=60)
        reported(app, "Held", end())
        app.tamper("ConfigMap", "flags", {"data": {"mode": "hotfix"}})
        reported(app, "DriftWarning", "flags")

        hub.kube.patch(*holder, {"metadata": {"annotations": own(hold_until=from_now(1))}})
        until(lambda end=end: not end() and mode(app) == "git", "the hold and the hotfix to go")


def test_a_hold_that_a_parent_declares_is_not_rewritten_and_keeps_the_child_from_being_pruned(hub, name, request):
    request.addfinalizer(lambda: discard(hub, name))
    repo = hub.git.repo(name)
    child = App(hub, f"{name}-child", repo)
    declared = application(child.name, repo)
    declared["metadata"]["annotations"] = hold("2h")
    repo.commit(flags("git") | {"root/child.yaml": declared, "root/anchor.yaml": config("anchor")})
    parent = App(hub, f"{name}-root", repo).create(source={"path": "root"})
    parent.wait(health=None)
    reported(child, "Held", "2h")
    parent.wait("OutOfSync", None, parent.push({"root/child.yaml": None}))
    stays(lambda: child.get("metadata.annotations")[UNTIL] == "2h" and not child.get("metadata.deletionTimestamp"), "it stays", 1)


def test_settings_turn_off_the_brake_and_holds_on_objects_and_name_more_tools(own_hub, deploy):
    hub = own_hub()
    settings = {"trueup.deletionBrake": "off", "trueup.hold.objectLimit": "off", "trueup.drift.humanManagers": "console-*"}
    with configured(hub, settings):
        app = deploy(flags("git") | many("old"), on=hub)
        app.wait()
        app.wait(revision=app.push({"app/many.yaml": None}))
        change = {"metadata": {"annotations": hold()}, "data": {"mode": "hotfix", "extra": "1"}}
        app.tamper("ConfigMap", "flags", change, "console-7")
        reported(app, "SettingWarning", "trueup.hold.objectLimit")
        app.until(lambda: mode(app) == "git", "the edit to be undone")
        app.wait()
        assert [field["path"] for entry in why(app)["resources"] for field in entry["fields"]] == ["/data/extra"]


def test_a_webhook_that_rewrites_what_is_applied_is_a_fight_that_the_rule_ends(hub, deploy, name):
    hub.kube.create(manifest("v1", "Namespace", name))
    rewrite = lambda body: [{"op": "replace", "path": "/data/mode", "value": "policy"}] if dig(body, "data.mode") == "git" else []
    with mutating_webhook(hub, name, config("sample", mode="git"), rewrite):
        app = deploy(flags("git", "free"), destination={"server": IN_CLUSTER, "namespace": name})
        reported(app, "FightWarning", "admission", "flags", "mode")
        [fight] = why(app)["fights"]
        assert why(app)["next"]["reason"].startswith("backoff")
        app.edit({"spec": {"ignoreDifferences": [fight["rule"]]}})
        cleared(app, "FightWarning")
        app.wait()


def test_edits_under_a_hold_are_no_fight(deploy):
    app = deploy({"app/a.yaml": config("a", v=1)})
    app.wait()
    app.annotate(hold())
    reported(app, "Held")
    for value, verdict in [("2", "OutOfSync"), ("1", "Synced")] * 3:
        app.tamper("ConfigMap", "a", {"data": {"v": value}})
        app.wait(verdict)
    assert "FightWarning" not in app.conditions()


def test_an_object_that_flux_labels_is_warned_of_at_once(deploy):
    app = deploy(flags("git"))
    app.wait()
    app.tamper("ConfigMap", "flags", {"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}}, "kustomize-controller")
    reported(app, "SharedResourceWarning", "flags", "Flux", "apps")


def test_a_guard_that_cannot_be_read_lets_no_commit_through(deploy):
    app = deploy(flags("git"))
    app.wait()
    app.annotate(own(depends_on="two words"))
    reported(app, "SettingWarning", "depends-on")
    app.wait("OutOfSync", revision=app.push(flags("next")))
    reported(app, "Waiting", "depends-on")
    assert mode(app) == "git"
    app.annotate(own(depends_on=None))
    app.until(lambda: mode(app) == "next", "the commit")


def test_a_waiting_app_and_a_pinned_one_keep_their_revisions_through_a_restart(own_hub, deploy):
    hub = own_hub()
    db = deploy({"app/db.yaml": deployment("db", "hang:1")}, on=hub)
    waiting, pinned = (deploy(flags("good"), on=hub) for _ in range(2))
    for app in (waiting, pinned):
        app.wait()
    waiting.annotate(own(depends_on=db.name))
    waiting.push(flags("bad"))
    good = pinned.repo.head
    pinned.wait(revision=pinned.push(flags("bad")))
    pinned.annotate(own(pin=good))
    pinned.until(lambda: f"{EXTENSION}pinned-at" in pinned.get("metadata.annotations") and mode(pinned) == "good", "the pin")
    pinned.wait(revision=good)

    hub.product.kill()
    hub.product.forget()
    pinned.repo.commit({"README.md": "Not the fix."})
    for app in (waiting, pinned):
        app.tamper("ConfigMap", "flags", {"data": {"mode": "edited"}})
    hub.product.start()
    for app in (waiting, pinned):
        app.until(lambda app=app: mode(app) != "edited", "the edit to be undone")
        assert mode(app) == "good"
    pinned.wait(revision=pinned.push(flags("fixed")))


@pytest.mark.parametrize("by_command", [False, True], ids=["annotation", "command"])
def test_a_pin_ends_the_stuck_sync_of_the_release_that_it_rolls_back(hub, deploy, by_command):
    app = deploy(flags("good"))
    app.wait()
    good = app.repo.head
    app.push({"app/db.yaml": deployment("db", "hang:1"), "app/flags.yaml": config("flags", at(sync_wave=1), mode="bad")})
    app.until(lambda: hub.cluster.kubelet.hanging(app.namespace), "the first wave to hang")
    if by_command:
        app.until(lambda: app.get("operation"), "the sync to be announced")
        trueup(hub, f"app rollback {app.name} --prune")
    else:
        app.annotate(own(pin=good))
    app.wait(revision=good)
    assert mode(app) == "good" and not intact(app, "Deployment", "db")


def test_a_parent_does_not_prune_a_child_whose_project_is_held(hub, name, request):
    request.addfinalizer(lambda: discard(hub, name))
    hub.kube.create(argo("AppProject", name, OPEN_PROJECT))
    repo = hub.git.repo(name)
    child = App(hub, f"{name}-child", repo)
    declared = application(child.name, repo)
    declared["spec"]["project"] = name
    repo.commit(flags("git") | {"root/child.yaml": declared, "root/anchor.yaml": config("anchor")})
    parent = App(hub, f"{name}-root", repo).create(source={"path": "root"})
    child.wait()
    hub.kube.patch("AppProject", name, "argocd", {"metadata": {"annotations": hold()}})
    reported(child, "Held")
    parent.wait("OutOfSync", None, parent.push({"root/child.yaml": None}))
    reported(parent, "Held", child.name)
    assert not child.get("metadata.deletionTimestamp")
    hub.kube.patch("AppProject", name, "argocd", {"metadata": {"annotations": NO_HOLD}})
    until(lambda: not child.get(), "the child to be pruned")


def test_a_sync_of_one_object_by_hand_does_not_let_self_heal_pass_a_dependency(deploy):
    app = deploy(flags("old", "old"))
    app.wait()
    app.annotate(own(depends_on="absent"))
    app.push(flags("new", "new"))
    reported(app, "Waiting", "absent")
    assert app.sync(resources=[{"kind": "ConfigMap", "name": "other"}])["phase"] == "Succeeded"
    stays(lambda: (mode(app), mode(app, "other")) == ("old", "new"), "the rest waits", 2)


def test_a_hotfix_that_git_has_caught_up_with_is_not_blamed_for_the_next_commit(deploy):
    app = deploy(flags("git"), automated=None)
    app.sync()
    app.tamper("ConfigMap", "flags", {"data": {"mode": "hotfix"}})
    app.wait(revision=app.push(flags("hotfix")))
    app.wait("OutOfSync", revision=app.push(flags("next")))
    explained(app, flags="git")


def test_an_app_that_waits_heals_to_a_captured_hotfix_and_not_past_it(deploy):
    app = deploy(flags("git"))
    app.wait()
    app.annotate(hold() | own(depends_on="absent"))
    reported(app, "Held")
    app.tamper("ConfigMap", "flags", {"data": {"mode": "hotfix"}})
    app.wait("OutOfSync")
    app.wait(revision=app.push(flags("hotfix")))
    app.annotate(NO_HOLD)
    app.push(flags("next"))
    reported(app, "Waiting", "absent")
    app.tamper("ConfigMap", "flags", {"data": {"mode": "edited"}})
    app.until(lambda: mode(app) != "edited", "the edit to be undone")
    assert mode(app) == "hotfix"
