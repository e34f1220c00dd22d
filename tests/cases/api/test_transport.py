"""The port itself: TLS, the three protocols, limits, and what a bad request is told."""

import base64
import contextlib
import gzip
import json
import re
import signal
import socket
import ssl
import subprocess
from http.client import HTTPConnection, HTTPSConnection

import pytest
from lab.hub import argo
from lab.objects import config, manifest
from lab.pki import Authority
from lab.process import until

pytestmark = pytest.mark.extension

OK, INVALID_ARGUMENT, NOT_FOUND, RESOURCE_EXHAUSTED, UNIMPLEMENTED, UNAUTHENTICATED = 0, 3, 5, 8, 12, 16
WEB = "application/grpc-web+proto"


def exchange(connection, method, path, body=None, **headers):
    with contextlib.closing(connection):
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()


def send(hub, method, path, body=None, **headers):
    headers = {"token": hub.admin_token, "Content_Type": "application/json"} | headers
    return exchange(HTTPConnection("127.0.0.1", hub.product.api_port), method, path, body, **headers)


def framed(message):
    return b"\0" + len(message).to_bytes(4, "big") + message


def named(name):
    """Any request whose first field is a name."""
    return framed(bytes([0x0A, len(name)]) + name.encode())


def test_grpc_web_ends_with_a_trailer_frame_and_puts_errors_in_headers(hub):
    status, _, body = send(hub, "POST", "/project.ProjectService/Get", named("default"), Content_Type=WEB)
    assert status == 200 and b"\x0a\x07default" in body and body.endswith(b"\x80\0\0\0\x0fgrpc-status:0\r\n")
    text = "application/grpc-web-text"
    encoded = send(hub, "POST", "/project.ProjectService/Get", base64.b64encode(named("default")), Content_Type=text, Accept=text)[2]
    assert b"\x0a\x07default" in b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", encoded)))

    status, headers, _ = send(hub, "POST", "/project.ProjectService/Get", named("absent"), Content_Type=WEB)
    assert (status, headers["grpc-status"], headers["grpc-message"]) == (200, "5", 'appprojects.argoproj.io "absent" not found')


@pytest.mark.parametrize(
    "method, body, token, code",
    [
        ("project.ProjectService/Get", named("default"), None, OK),
        ("project.ProjectService/Get", named("default"), "", UNAUTHENTICATED),
        ("project.ProjectService/Get", named("default")[:-1], None, INVALID_ARGUMENT),
        ("project.ProjectService/Get", framed(b"\x0a\x02\xff\xfe"), None, INVALID_ARGUMENT),
        ("project.ProjectService/Get", framed(b"\x08\x01"), None, INVALID_ARGUMENT),
        ("project.ProjectService/Create", framed(b""), None, INVALID_ARGUMENT),
        ("project.ProjectService/Get", b"\x01" + named("default")[1:], None, UNIMPLEMENTED),
        ("project.ProjectService/Novelty", framed(b""), None, UNIMPLEMENTED),
        ("repository.RepositoryService/ListWriteRepositories", framed(b""), None, UNIMPLEMENTED),
        ("session.SessionService/Create", framed(bytes(65 << 10)), "", RESOURCE_EXHAUSTED),
    ],
    ids="good no-token cut-short not-utf8 wrong-type no-payload compressed unknown unserved oversized".split(),
)
def test_grpc_and_grpc_web_give_the_same_code(hub, method, body, token, code):
    token = hub.admin_token if token is None else token
    _, headers, web = send(hub, "POST", f"/{method}", body, Content_Type=WEB, token=token)
    assert headers["grpc-status"] == str(code) or web.endswith(f"grpc-status:{code}\r\n".encode())

    curl = "curl --silent --noproxy * --http2-prior-knowledge --data-binary @- --dump-header - --output /dev/null".split()
    headers = ["-H", "content-type: application/grpc", "-H", f"token: {token}"]
    native = subprocess.run([*curl, *headers, f"{hub.product.url}/{method}"], input=body, capture_output=True).stdout
    assert native.startswith(b"HTTP/2 200") and f"grpc-status: {code}\r\n".encode() in native


@pytest.mark.parametrize(
    "method, path, body, expected",
    [
        ("GET", "/api/v1/novelty", None, (404, NOT_FOUND)),
        ("PUT", "/api/v1/settings", b"{}", (405, UNIMPLEMENTED)),
        ("GET", "/api/v1/write-repositories", None, (501, UNIMPLEMENTED)),
        ("GET", "/api/v1/repositories?forceRefresh=maybe", None, (400, INVALID_ARGUMENT)),
        ("GET", "/api/v1/projects/%ff", None, (400, INVALID_ARGUMENT)),
        ("GET", "/api/v1/projects/..", None, (400, INVALID_ARGUMENT)),
        ("POST", "/api/v1/projects", b"[" * 1000, (400, INVALID_ARGUMENT)),
        ("POST", "/api/v1/projects", b'{"project": {"spec": {"sourceRepos": "*"}}}', (400, INVALID_ARGUMENT)),
        ("POST", "/api/v1/projects", b" " * ((16 << 20) + 1), (413, RESOURCE_EXHAUSTED)),
    ],
    ids="path verb unserved query not-utf8 dots deep wrong-type oversized".split(),
)
def test_a_bad_rest_request_gets_its_status_and_code(hub, method, path, body, expected):
    status, _, reply = send(hub, method, path, body)
    assert (status, json.loads(reply)["code"]) == expected


def test_a_field_that_is_dropped_is_named_in_a_warning(hub, name):
    body = json.dumps({"project": {"metadata": {"name": name}, "spec": {"sorceRepos": ["*"]}}})
    status, headers, _ = send(hub, "POST", "/api/v1/projects", body)
    assert (status, headers["Warning"]) == (200, '299 - "unknown field AppProjectSpec.sorceRepos"')


def test_a_long_reply_is_compressed_for_a_client_that_asks(hub, name):
    hub.kube.create(argo("AppProject", name, {"sourceRepos": [f"https://git.invalid/{n}" for n in range(1000)]}))
    _, headers, body = send(hub, "GET", f"/api/v1/projects/{name}", Accept_Encoding="br, gzip")
    assert headers["Content-Encoding"] == "gzip" and gzip.decompress(body) == send(hub, "GET", f"/api/v1/projects/{name}")[2]


def test_the_description_lists_what_is_served_and_no_more(hub):
    paths = json.loads(send(hub, "GET", "/api/openapi.json", token="")[2])["paths"]
    assert set(paths["/api/v1/projects/{name}"]) == {"get", "put", "delete"} and "/api/v1/write-repositories" not in paths
    open_paths = {path for path, verbs in paths.items() if any(operation.get("security") == [] for operation in verbs.values())}
    assert open_paths == {"/api/version", "/api/v1/settings", "/api/v1/session", "/api/v1/session/userinfo"}


def test_the_root_path_is_followed_without_a_restart(hub, request):
    def set_root(path):
        hub.kube.patch("ConfigMap", "argocd-cmd-params-cm", "argocd", {"data": {"server.rootpath": path}})
        until(lambda: send(hub, "GET", "/deploy/api/v1/projects")[0] == (200 if path else 404), "the root path to change")

    set_root("/deploy/")
    request.addfinalizer(lambda: set_root(None))
    assert b"default" in send(hub, "POST", "/deploy/project.ProjectService/Get", named("default"), Content_Type=WEB)[2]
    assert [send(hub, "GET", path)[0] for path in ("/healthz", "/deploy/healthz?full=true", "/deployapi/version")] == [200, 200, 404]


def test_tls_is_self_signed_and_kept_until_a_certificate_is_given(own_hub, tmp_path):
    hub = own_hub(start=False)
    hub.product.transport, address = "", ("127.0.0.1", hub.product.api_port)
    hub.product.start()
    first = ssl.get_server_certificate(address)

    def version(**trust):
        return exchange(HTTPSConnection(*address, context=ssl.create_default_context(**trust)), "GET", "/api/version")[0]

    assert base64.b64decode(hub.kube.get("Secret", "argocd-secret", "argocd")["data"]["tls.crt"]).decode() == first
    assert version(cadata=first) == 200
    status, headers, _ = exchange(HTTPConnection(*address), "GET", "/api/version?a=b")
    assert (status, headers["Location"]) == (307, f"https://127.0.0.1:{address[1]}/api/version?a=b")
    hub.product.kill()
    hub.product.start()
    assert ssl.get_server_certificate(address) == first

    authority = Authority(tmp_path / "pki")
    certificate, key = (file.read_text() for file in authority.issue("server"))
    hub.kube.create(manifest("v1", "Secret", "argocd-server-tls", stringData={"tls.crt": certificate, "tls.key": key}), "argocd")
    until(lambda: ssl.get_server_certificate(address) == certificate, "the given certificate to be presented")
    hub.change_secret("argocd-server-tls", **{"tls.key": "damaged"})
    until(lambda: "argocd-server-tls: tls.key is not PEM" in hub.product.logs(), "the damaged key to be reported")
    assert version(cafile=authority.certificate) == 200


def test_sigterm_ends_open_streams_and_idle_connections(own_hub, deploy):
    hub = own_hub()
    deploy({"app/a.yaml": config("a")}, on=hub, automated=None).wait("OutOfSync", None)
    address = ("127.0.0.1", hub.product.api_port)
    with socket.create_connection(address), contextlib.closing(HTTPConnection(*address, timeout=10)) as watch:
        watch.request("GET", "/api/v1/stream/applications", headers={"token": hub.admin_token})
        stream = watch.getresponse()
        assert json.loads(stream.readline())["result"]["type"] == "ADDED"
        (process,) = hub.product.processes
        process.send(signal.SIGTERM)
        assert json.loads(stream.read().splitlines()[-1])["error"]["http_code"] == 503
        assert process.child.wait(10) == 0
