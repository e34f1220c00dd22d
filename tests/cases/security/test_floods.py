"""Callers without a token get a limited share, and cost the others nothing. The hub is this file's own, as they use it up."""

import contextlib
import select
import socket
from http.client import HTTPConnection, HTTPResponse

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
    with contextlib.ExitStack() as stack:
        lines = [stack.enter_context(socket.create_connection(("127.0.0.1", hub.product.api_port))) for _ in range(count)]
        for line in lines:
            line.sendall(head.encode() + b" " * sent)
        yield lines


def ping(hub, padding=0):
    return http("POST", hub.product.webhooks[0], {"zen": " " * padding}, {"X-GitHub-Event": "ping"})


def refusal(lines):
    """The first answer to any of them."""
    answered, _, _ = select.select(lines, [], [], 10)
    reply = HTTPResponse(answered[0])
    reply.begin()
    assert reply.status == 429
    return reply.read().decode()


def test_webhooks_that_never_finish_hold_up_no_other(hub, deploy):
    app = deploy(PLAIN)
    app.wait()
    with unfinished(hub, "/api/webhook", 100):
        sha = app.repo.commit({"app/a.yaml": config("a", v=2)})
        hub.webhook(app.repo)
        app.wait(revision=sha)


def test_webhooks_are_limited_in_number_and_in_bytes_together(hub):
    with unfinished(hub, "/api/webhook", 260) as lines:
        assert "256 webhooks at once" in refusal(lines)
        assert try_login(hub, "admin", hub.admin_password)[0] == 200
    until(lambda: ping(hub)[0] == 200, "the places to be free")
    with unfinished(hub, "/api/webhook", 42, sent=100_000) as lines:
        assert "limit of 4194304 bytes" in refusal(lines)
    until(lambda: ping(hub, 200_000)[0] == 200, "webhooks to be taken again")
    status, message = ping(hub, 1_048_576)
    assert status == 413 and "webhook.maxPayloadSizeMB" in message


def test_a_flood_of_logins_is_refused_and_leaves_everything_else_alone(hub, deploy):
    app = deploy(PLAIN)
    app.wait()
    with unfinished(hub, "/api/v1/session", 40) as lines:
        assert "32 logins at once" in refusal(lines)
        assert [hub.api("GET", "applications")[0], ping(hub)[0], http("GET", f"{hub.product.url}/healthz")[0]] == [200] * 3
        heals(app)

    def attempt(line):
        line.request("POST", "/api/v1/session", "{}", {"Content-Type": "application/json"})
        return line.getresponse().read().decode()

    with contextlib.closing(HTTPConnection("127.0.0.1", hub.product.api_port)) as line:
        assert any("20 logins a second" in attempt(line) for _ in range(5000))
    until(lambda: try_login(hub, "admin", hub.admin_password)[0] == 200, "logins to be taken again")


def test_a_preview_whose_git_host_hangs_ends_at_its_timeout(hub, name):
    with Relay(hub) as relay:
        app = relay.app(name, PLAIN).create()
        app.wait()
        relay.hang()
        done = hub.cli("trueup", "diff", "--repo", app.get("spec.source.repoURL"), "--revision", "main", "--timeout", "1")
        assert done.returncode == 2 and "--timeout 1" in done.stderr
