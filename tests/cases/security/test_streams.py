"""Every stream ends with its token, and with the right to what it shows."""

import contextlib
import threading
import time
from http.client import HTTPConnection

import pytest
from lab.access import api_token, claims, login, make_account, set_policy
from lab.node import logging_node
from lab.objects import deployment
from lab.process import until
from lab.products import http

pytestmark = pytest.mark.extension

ABOUT_ONE_APP = {"stream/applications/{}/resource-tree", "applications/{}/logs?follow=true"}
STREAMS = ABOUT_ONE_APP | {"stream/applications", "stream/applicationsets", "stream/overview"}


class Stream:
    def __init__(self, hub, path, token):
        self.connection, self.last, self.ended = HTTPConnection("127.0.0.1", hub.product.api_port), b"", False
        self.connection.request("GET", f"/api/v1/{path}", headers={"Authorization": f"Bearer {token}"})

    def follow(self):
        reply = self.connection.getresponse()
        assert reply.status == 200, reply.read()

        def read():
            with contextlib.suppress(OSError, ValueError):
                for self.last in reply:
                    pass
                self.ended = True

        threading.Thread(target=read, daemon=True).start()


def test_streams_end_with_their_token_and_their_rights(hub, deploy, name, request):
    described = [path for path in http("GET", f"{hub.product.url}/api/openapi.json")[1]["paths"] if "/stream/" in path]
    assert len(described) == len([path for path in STREAMS if path.startswith("stream/")])
    over = threading.Event()
    request.addfinalizer(over.set)

    def quiet_log(_):
        yield "2026-01-01T00:00:01Z " + "started " * 1000
        over.wait()

    def opened(token):
        streams = {path: Stream(hub, path.format(app.name), token) for path in STREAMS}
        for stream in streams.values():
            stream.follow()
        return streams

    def end(streams, status, paths=STREAMS):
        until(lambda: all(streams[path].ended for path in paths), "the streams to end", 15)
        assert [path for path in paths if f'"http_code":{status}'.encode() not in streams[path].last] == []

    with logging_node(hub, name, quiet_log):
        web = deployment()
        web["spec"]["template"]["spec"]["nodeName"] = name
        app = deploy({"app/web.yaml": web})
        password = make_account(hub, name)
        set_policy(hub, f"g, {name}, role:readonly")
        app.wait()
        session, other = login(hub, name, password), login(hub, name, password)
        brief, deleted = api_token(hub, name, expiresIn=5), api_token(hub, name, id="deleted")
        streams = {token: opened(token) for token in (brief, session, deleted, other)}

        http("GET", f"{hub.product.url}/auth/logout", headers={"Authorization": f"Bearer {session}"})
        end(streams[session], 401)
        assert hub.api("DELETE", f"account/{name}/token/deleted")[0] == 200
        end(streams[deleted], 401)
        end(streams[brief], 401)
        assert time.time() >= claims(brief)["exp"]
        assert not any(stream.ended for stream in streams[other].values())

        set_policy(hub, "")
        end(streams[other], 403, ABOUT_ONE_APP)
        set_policy(hub, f"g, {name}, role:readonly")
        again = opened(other)
        assert hub.api("PUT", "account/password", {"currentPassword": password, "newPassword": "another-word"}, other)[0] == 200
        end(again, 401)
        end(streams[other], 401, STREAMS - ABOUT_ONE_APP)
