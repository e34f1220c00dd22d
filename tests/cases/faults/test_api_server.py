"""The API server throttles, refuses our credential, loses answers or spoils watches, and the product dies at the worst times."""

import threading

import pytest
from lab.additions import timeline, trueup
from lab.faults import PLAIN, Gate, clean_slate, done_to, drift, errors, heals, hook_is_running, restart
from lab.meddler import meddled_hub
from lab.objects import at, config, deployment, job
from lab.process import until

pytestmark = pytest.mark.extension

MIGRATION = {"app/hook.yaml": job("migrate", annotations=at(hook="PreSync"))}
SECOND = {"app/a.yaml": config("a", v=2)}


@pytest.fixture(scope="module")
def meddled(request, scratch):
    with meddled_hub(scratch / "meddled", request.config.getoption("product")) as started:
        yield started


@pytest.fixture
def hub(meddled):
    with clean_slate(meddled[0]):
        yield meddled[0]


@pytest.fixture
def meddler(meddled):
    return meddled[1]


def settled(deploy, *all_files):
    apps = [deploy(files) for files in all_files]
    for app in apps:
        app.wait()
    return apps


def waits_and_says(app, words):
    app.until(lambda: words in app.get("status.operationState.message", ""), f"the operation to say {words!r}")


def assert_ran_once(app, mark, sha):
    app.wait(revision=sha)
    assert app.live("ConfigMap", "a", "data.v") == "2"
    assert (done_to(app, mark, "create"), done_to(app, mark, "delete")) == (["jobs/migrate"], [])
    assert not app.get("status.operationState.retryCount")


def test_a_sync_that_is_killed_after_each_of_its_writes_does_everything_once_and_in_order(hub, meddler, deploy):
    [app] = settled(deploy, PLAIN | {"app/old.yaml": config("old")})
    mark, doomed = hub.cluster.mark(), threading.Event()
    hooks = [
        job("migrate", annotations=at(hook="PreSync")),
        job("smoke", annotations=at(hook="PostSync", hook_delete_policy="HookSucceeded")),
    ]
    waves = [deployment(annotations=at(sync_wave=1)), config("late", at(sync_wave=2))]
    sha = app.repo.commit(SECOND | {"app/old.yaml": None, "app/hooks.yaml": hooks, "app/waves.yaml": waves})
    hub.product.kill()

    def kills(request):
        if not (request.writes_in(app.namespace) or (request.writes_in("argocd") and f"/applications/{app.name}" in request.path)):
            return False
        doomed.set()
        # It must not hear of the outcome.
        until(lambda: not doomed.is_set(), "the kill", every=0.01)
        return True

    with meddler.losing_answers(kills):
        for _ in range(40):
            hub.product.start()
            app.until(doomed.is_set, "the next write")
            hub.product.kill()
            doomed.clear()
            if sha in [entry["revision"] for entry in app.get("status.history")]:
                break
    restart(hub.product)
    app.wait(revision=sha)
    assert done_to(app, mark, "create") == ["jobs/migrate", "deployments/web", "configmaps/late", "jobs/smoke"]
    assert done_to(app, mark, "delete") == ["configmaps/old", "jobs/smoke"]
    assert [entry["revision"] for entry in app.get("status.history")].count(sha) == 1
    assert not app.live("Job", "migrate", "metadata.finalizers")


def test_a_hook_that_is_not_on_record_at_a_kill_is_not_run_again_though_git_is_then_down(hub, meddler, deploy):
    [app] = settled(deploy, PLAIN)
    mark = hub.cluster.mark()

    def kills(request):
        if request.writes_in(app.namespace):
            app.repo.down = True
            hub.product.kill()
        return app.repo.down

    with meddler.losing_answers(kills):
        sha = app.repo.commit(SECOND | MIGRATION)
        hub.webhook(app.repo)
        app.until(lambda: not hub.product.processes, "the hook to be created")
    restart(hub.product)
    waits_and_says(app, "cannot reach")
    app.repo.down = False
    assert_ran_once(app, mark, sha)


@pytest.mark.parametrize("code, words", [(429, "Too many requests"), (503, "shutting down")])
def test_a_write_that_is_turned_away_after_a_hook_is_waited_for_and_the_hook_is_not_run_again(hub, meddler, deploy, code, words):
    app, neighbour = settled(deploy, PLAIN, PLAIN)
    mark = hub.cluster.mark()
    with meddler.refusing(code, lambda request: request.writes_in(app.namespace) and "/configmaps" in request.path):
        sha = app.push(SECOND | MIGRATION)
        waits_and_says(app, words)
        heals(neighbour)
    assert_ran_once(app, mark, sha)


def test_a_hook_whose_creation_is_never_answered_is_not_run_again(hub, meddler, deploy):
    [app] = settled(deploy, PLAIN)
    mark = hub.cluster.mark()
    with meddler.losing_answers(lambda request: request.method == "POST" and request.writes_in(app.namespace)):
        assert_ran_once(app, mark, app.push(SECOND | MIGRATION))


def test_an_admission_webhook_that_times_out_after_a_hook_is_named_and_waited_for(hub, deploy):
    [app] = settled(deploy, PLAIN)
    mark = hub.cluster.mark()
    with Gate(hub.cluster, app.namespace, "a") as gate:
        hub.kube.patch(Gate.KIND, app.namespace, "", [{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 1}])
        gate.hang()
        sha = app.push(SECOND | MIGRATION)
        waits_and_says(app, "gate.example.invalid")
    assert_ran_once(app, mark, sha)


def test_what_changed_before_a_watch_expired_is_found_even_if_the_server_then_throttles(hub, meddler, deploy):
    edited, emptied, untouched = settled(deploy, PLAIN, PLAIN, PLAIN)
    mark, refused = hub.cluster.mark(), meddler.refused
    with meddler.refusing(429):
        meddler.silence()
        undone = drift(edited)
        hub.kube.delete("ConfigMap", "a", emptied.namespace)
        meddler.expire()
        until(lambda: meddler.refused > refused + 20, "lists to be throttled")
    edited.until(lambda: undone() and emptied.live("ConfigMap", "a"), "the edit and the deletion to be undone")
    assert hub.cluster.writes(mark, untouched.namespace) == []
    assert done_to(edited, mark, "delete") == []
    heals(untouched)


def test_one_watch_that_goes_silent_is_noticed_at_our_next_write_to_its_kind(meddler, deploy):
    [app] = settled(deploy, PLAIN | {"app/web.yaml": deployment(replicas=0)})
    meddler.silence("/deployments")
    # Its rollout is seen only through the watch.
    app.wait(revision=app.push({"app/web.yaml": deployment(image="web:2")}), timeout=30)


def test_watches_that_all_go_silent_while_requests_work_are_opened_anew_within_half_a_minute(meddler, deploy):
    [app] = settled(deploy, PLAIN)
    meddler.silence()
    heals(app, 30)


def test_a_credential_that_has_expired_is_replaced_by_the_one_in_the_kubeconfig(hub, meddler, deploy):
    [app] = settled(deploy, PLAIN)
    mark, refused = hub.cluster.mark(), meddler.refused
    meddler.token = "second"
    sha = app.repo.commit(SECOND | MIGRATION)
    hub.webhook(app.repo)
    try:
        until(lambda: meddler.refused > refused, "the old credential to be refused")
    finally:
        meddler.hand_out_token()
    assert_ran_once(app, mark, sha)
    heals(app)
    assert not errors(app)


def test_an_attempt_that_is_ended_from_outside_lets_go_of_its_running_hook(deploy):
    app = deploy(PLAIN | {"app/hook.yaml": job("migrate", "hang:1", at(hook="PreSync"))}, automated=None)
    app.start_sync()
    hook_is_running(app, "migrate")
    assert app.live("Job", "migrate", "metadata.finalizers")
    app.edit({"spec": {"source": {"repoURL": ""}}})
    assert app.finished()["phase"] == "Error"
    app.until(lambda: not app.live("Job", "migrate", "metadata.finalizers"), "the finalizer to go")
    assert app.live("Job", "migrate")


def test_an_app_that_is_deleted_under_a_write_is_no_cause_for_a_warning(hub, meddler, deploy):
    app = deploy(PLAIN, metadata={"finalizers": []})
    app.wait()
    mark = hub.cluster.mark()
    meddler.silence("/applications")
    hub.kube.delete("Application", app.name, "argocd")
    drift(app)
    missed = lambda entry: entry["responseStatus"]["code"] == 404 and f"/applications/{app.name}" in entry["requestURI"]
    until(lambda: sum(map(missed, hub.cluster.requests(mark))) >= 2, "two writes of the deleted app")
    meddler.expire()
    assert not [line for line in hub.product.logs().splitlines() if app.name in line and "not found" in line]


def test_a_hold_that_is_lifted_is_one_entry_of_the_timeline(hub, deploy):
    [app] = settled(deploy, PLAIN)
    by_command = lambda: trueup(hub, f"app resume {app.name}")
    by_hand = lambda: app.annotate({"trueup.gitops/hold-until": None})
    for hours, lift in enumerate((by_command, by_hand), 1):
        trueup(hub, f"app hold {app.name} --for {hours}h")
        app.condition("Held")
        lift()
        app.until(lambda: not app.conditions(), "the hold to end")
    assert [item["actor"] for item in timeline(app) if "lifted" in item["message"]] == ["admin", "trueup"]
