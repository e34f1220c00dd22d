"""The data directory is lost, damaged or full, the clock jumps, and a registry is down, hangs or refuses us."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from lab.additions import from_now, hold, own
from lab.app import HEALING
from lab.clock import Clock
from lab.faults import PLAIN, Relay, alive, clean_slate, done_to, drift, errors, heals, hook_is_running
from lab.hub import Hub
from lab.objects import at, config, job
from lab.process import stays
from lab.products import binary
from lab.registry import Registry

pytestmark = pytest.mark.extension

RECKLESS = HEALING | {"allowEmpty": True}
CHART = {"app/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "app/templates/a.yaml": config("a", v=1)}
HOUR = 3600


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    return Clock(tmp_path_factory.mktemp("clock"))


@pytest.fixture(scope="module")
def machine_hub(request, scratch, clock):
    settings = {"timeout.reconciliation": "3s", "timeout.reconciliation.jitter": "0s"}
    params = {"reposerver.git.request.timeout": "5s"}
    started = Hub(scratch / "machine", request.config.getoption("product"), settings, params, clock.env)
    yield started
    started.stop()


@pytest.fixture
def hub(machine_hub):
    with clean_slate(machine_hub):
        yield machine_hub


@pytest.fixture
def registry():
    started = Registry()
    yield started
    started.stop()


def image_app(hub, deploy, registry, name, host="", **login):
    registry.push("shop", "stable", PLAIN)
    url = f"oci://{host or registry.host}/shop"
    hub.secret(name, "repository", {"url": url, "type": "oci", "insecureOCIForceHttp": "true", **login})
    return deploy({}, source={"repoURL": url, "targetRevision": "stable"}, automated=RECKLESS)


def deploys(app, value):
    app.until(lambda: app.live("ConfigMap", "a", "data.v") == value and not errors(app), f"{app.name} to deploy {value} unaided")


# The data directory


def files_in(data):
    return [path for path in data.rglob("*") if path.is_file()]


def lose(data):
    shutil.rmtree(data)


def truncate(data):
    for path in files_in(data):
        path.chmod(0o600)
        os.truncate(path, 0)


def scramble(data):
    """Leaves each file's start, by which Git knows it."""
    for path in files_in(data):
        path.chmod(0o600)
        with path.open("r+b") as file:
            file.seek(12)
            file.write(b"\xf7" * max(0, path.stat().st_size - 12))


def flatten(data):
    for path in data.iterdir():
        shutil.rmtree(path)
        path.write_text("not a directory")


def test_a_data_directory_that_is_lost_or_damaged_while_running_or_stopped_is_filled_again(hub, deploy, registry, name):
    plain, chart = deploy(PLAIN, automated=RECKLESS), deploy(CHART, automated=RECKLESS)
    apps = [plain, chart, image_app(hub, deploy, registry, name)]
    for app in apps:
        app.wait()
    mark, data = hub.cluster.mark(), hub.product.home / "tmp/data"
    harms = [(lose, False), (truncate, False), (scramble, False), (truncate, True), (scramble, True), (flatten, True)]
    for value, (harm, is_stopped) in enumerate(harms, 2):
        if is_stopped:
            hub.product.kill()
        harm(data)
        if is_stopped:
            hub.product.start()
        for app in apps:
            app.refresh("hard")
        plain.repo.commit({"app/a.yaml": config("a", v=value)})
        chart.repo.commit({"app/templates/a.yaml": config("a", v=value)})
        registry.push("shop", "stable", {"app/a.yaml": config("a", v=value)})
        for app in apps:
            deploys(app, str(value))
        assert alive(hub.product), harm.__name__
    assert [done_to(app, mark, "delete") for app in apps] == [[], [], []]


@pytest.fixture
def small_disk(hub, tmp_path, monkeypatch):
    """The data directory, as a small tmpfs that only the product has mounted."""
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs in a namespace of its own")
    data, wrapper = hub.product.home / "tmp/data", tmp_path / "trueup"
    mount = f'mount -t tmpfs -o size=4m none {data} && exec {binary("TRUEUP")} "$@"'
    wrapper.write_text(f"#!/bin/sh\nexec unshare -rm sh -c '{mount}' - \"$@\"\n")
    wrapper.chmod(0o755)
    hub.product.kill()
    data.mkdir(exist_ok=True)
    with monkeypatch.context() as patched:
        patched.setenv("TRUEUP", str(wrapper))
        hub.product.start()
    yield Path(f"/proc/{hub.product.processes[0].child.pid}/root{data}")
    hub.product.kill()


def test_while_the_data_directory_is_full_apps_say_so_and_heal_and_then_catch_up(hub, small_disk, deploy, registry, name):
    plain, chart = deploy(PLAIN, automated=RECKLESS), deploy(CHART, automated=RECKLESS)
    apps = [plain, chart, image_app(hub, deploy, registry, name)]
    for app in apps:
        app.wait()
    mark, ballast = hub.cluster.mark(), small_disk / "ballast"
    with pytest.raises(OSError, match="No space"):
        ballast.write_bytes(bytes(5 << 20))
    plain.repo.commit({"app/a.yaml": config("a", v=2)})
    chart.repo.commit({"app/templates/a.yaml": config("a", v=2)})
    registry.push("shop", "stable", {"app/a.yaml": config("a", v=2), "padding": os.urandom(100_000)})
    for app in apps:
        app.until(lambda: app.refresh() or "space" in errors(app), "the full disk to be named")
        heals(app)
    ballast.unlink()
    for app in apps:
        deploys(app, "2")
    assert [done_to(app, mark, "delete") for app in apps] == [[], [], []]


# A registry


def test_while_a_registry_is_down_hangs_or_refuses_us_its_app_says_so_and_loses_nothing(hub, deploy, registry, name):
    neighbour, registry.password = deploy(PLAIN), "first"
    with Relay(hub, int(registry.host.rpartition(":")[2])) as relay:
        app = image_app(hub, deploy, registry, name, f"127.0.0.1:{relay.port}", username="oci", password="first")
        app.wait(), neighbour.wait()
        mark = hub.cluster.mark()
        faults = [
            (lambda: setattr(registry, "down", True), "503", [app, neighbour], lambda: setattr(registry, "down", False)),
            (relay.hang, "timed out", [app, neighbour], relay.resume),
            (
                lambda: setattr(registry, "password", "second"),
                "authentication failed",
                [neighbour],
                lambda: hub.change_secret(name, password="second"),
            ),
        ]
        for value, (begin, words, healing, end) in enumerate(faults, 2):
            begin()
            registry.push("shop", "stable", {"app/a.yaml": config("a", v=value)})
            app.fails_with(words)
            for each in healing:
                heals(each)
            end()
            deploys(app, str(value))
    assert done_to(app, mark, "delete") == []


def test_git_credentials_that_expire_are_named_and_prune_nothing_until_they_are_good_again(hub, deploy):
    app = deploy(PLAIN, automated=RECKLESS)
    app.wait()
    mark, app.repo.password = hub.cluster.mark(), "unknown"
    assert "authentication failed" in app.condition("ComparisonError")
    app.repo.commit({"app/a.yaml": config("a", v=2)})
    app.repo.password = None
    deploys(app, "2")
    assert done_to(app, mark, "delete") == []


# The clock


def test_a_clock_that_jumps_ends_no_sync_and_stalls_no_retry_and_holds_go_by_it(hub, deploy, clock, request):
    request.addfinalizer(lambda: clock.set_ahead(0))
    hook = {"app/hook.yaml": job("migrate", "hang:1", at(hook="PreSync"))}
    held, syncing = deploy(PLAIN), deploy(PLAIN | hook, metadata={"annotations": own(sync_timeout="30m")})
    held.wait()
    held.annotate(hold(from_now(HOUR)))
    held.condition("Held")
    undone = drift(held)
    hook_is_running(syncing, "migrate")
    mark = hub.cluster.mark()

    clock.set_ahead(2 * HOUR)
    held.until(undone, "the hold to be over", 15)
    stays(lambda: syncing.get("status.operationState.phase") == "Running", "the sync has its half hour", 1)
    retry = {"limit": -1, "backoff": {"duration": "3s", "factor": 1}}
    retrying = deploy({"app/a.yaml": config("a") | {"metadata": {"name": "a", "namespace": f"{held.name}-late"}}}, retry=retry)
    attempts = retrying.until(lambda: retrying.get("status.operationState.retryCount"), "an attempt to fail")

    clock.set_ahead(0)
    retrying.until(lambda: retrying.get("status.operationState.retryCount") > attempts + 1, "more attempts", 20)
    heals(held)
    hub.cluster.kubelet.release(syncing.namespace)
    syncing.wait()
    assert (done_to(syncing, mark, "create"), done_to(syncing, mark, "delete")) == (["configmaps/a"], [])
