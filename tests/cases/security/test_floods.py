"""Callers without a token get a limited share, and cost the others nothing. The hub is this file's own, as they use it up."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab.access import try_login
from lab.faults import PLAIN, Relay, heals
from lab.hub import Hub
from lab.objects import config
from lab.process import until
from lab.products import http

pytestmark = pytest.mark.extension


@pytest.fixture(scope="module")
def hub(scratch):
    started = Hub(scratch / "flooded", "trueup", settings={"webhook.maxPayloadSizeMB": "1"})
    assert started.admin_token
    yield started
    started.stop()


@contextlib.contextmanager
def unfinished(hub, path, count, sent=1):
    """Requests whose bodies stop after `sent` bytes."""
    head = f"POST {path} HTTP/1.1\r\nHost: lab\r\nContent-Type: application/json\r\nContent-Length: {sent + 1}\r\n\r\n"
    with contextlib.ExitStack() as lines:
        for _ in range(count):
            lines.enter_context(socket.create_connection(("127.0.0.1", hub.product.api_port))).sendall(head.encode() + b" " * sent)
        yield


def ping(hub, padding=0):
    return http("POST", hub.product.webhooks[0], {"zen": " " * padding}, {"X-GitHub-Event": "ping"})


def refusal(ask, what):
    return str(until(lambda: (answer := ask())[0] == 429 and answer[1], what, 10))


def test_webhooks_that_never_finish_hold_up_no_other(hub, deploy):
    app = deploy(PLAIN)
    app.wait()
    with unfinished(hub, "/api/webhook", 100):
        sha = app.repo.commit({"app/a.yaml": config("a", v=2)})
        hub.webhook(app.repo)
        app.wait(revision=sha)


def test_webhooks_are_limited_in_number_and_in_bytes_together(hub):
    with unfinished(hub, "/api/webhook", 260):
        assert "256 webhooks at once" in refusal(lambda: ping(hub), "a webhook to be refused")
        assert try_login(hub, "admin", hub.admin_password)[0] == 200
    with unfinished(hub, "/api/webhook", 4, sent=1_000_000):
        until(lambda: "limit of 4194304 bytes" in str(ping(hub, 200_000)), "a large webhook to be refused", 10)
    until(lambda: ping(hub, 200_000)[0] == 200, "webhooks to be taken again")
    status, message = ping(hub, 1_048_576)
    assert status == 413 and "webhook.maxPayloadSizeMB" in message


def test_a_flood_of_logins_is_refused_and_leaves_everything_else_alone(hub, deploy):
    app = deploy(PLAIN)
    app.wait()
    with unfinished(hub, "/api/v1/session", 40):
        assert "32 logins at once" in refusal(lambda: try_login(hub, "", ""), "a login to be refused")
        assert [hub.api("GET", "applications")[0], ping(hub)[0], http("GET", f"{hub.product.url}/healthz")[0]] == [200] * 3
        heals(app)
    with ThreadPoolExecutor(4) as callers:
        volley = lambda: "20 logins a second" in str(list(callers.map(lambda _: try_login(hub, "", ""), range(100))))
        until(volley, "the rate to be reached")
    until(lambda: try_login(hub, "admin", hub.admin_password)[0] == 200, "logins to be taken again")


def test_a_preview_whose_git_host_hangs_ends_at_its_timeout(hub, name):
    with Relay(hub) as relay:
        app = relay.app(name, PLAIN).create()
        app.wait()
        relay.hang()
        done = hub.cli("trueup", "diff", "--repo", app.get("spec.source.repoURL"), "--revision", "main", "--timeout", "1")
        assert done.returncode == 2 and "--timeout 1" in done.stderr
