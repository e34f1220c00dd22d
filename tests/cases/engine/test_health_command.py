"""`trueup health`, which needs no cluster."""

import json
import subprocess

import pytest
import yaml
from lab.objects import config, deployment, manifest, service
from lab.products import binary

pytestmark = pytest.mark.extension

OBJECTS = [service("api"), deployment() | {"spec": {"paused": True}}, config("flags")]
VERDICTS = [
    {"kind": "Service", "name": "api", "status": "Healthy", "message": ""},
    {"kind": "Deployment", "name": "web", "status": "Suspended", "message": "Deployment is paused"},
    {"kind": "ConfigMap", "name": "flags", "status": "", "message": ""},
]
TILL = manifest("shop.invalid/v1", "Till", "one", status={"conditions": [{"type": "Ready", "status": "True"}]})
TILL_CHECK = "resource.customizations.health.shop.invalid_Till"


def health(*arguments, text=""):
    return subprocess.run([binary("TRUEUP"), "health", *arguments], input=text, text=True, capture_output=True, timeout=60)


def verdicts(text, *arguments):
    done = health("-", "-o", "json", *arguments, text=text)
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def settings(tmp_path):
    def write(data):
        path = tmp_path / "argocd-cm.yaml"
        path.write_text(yaml.safe_dump(manifest("v1", "ConfigMap", "argocd-cm", data=data)))
        return "--argocd-cm", path

    return write


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(yaml.safe_dump_all(OBJECTS), id="documents"),
        pytest.param("\ufeff---\r\n# none\r\n---\r\n" + yaml.safe_dump_all(OBJECTS).replace("\n", "\r\n"), id="windows"),
        pytest.param(json.dumps({"apiVersion": "v1", "kind": "List", "items": OBJECTS}, indent=2), id="list"),
        pytest.param(json.dumps(OBJECTS), id="array"),
        pytest.param("\n".join(map(json.dumps, OBJECTS)), id="json-lines"),
    ],
)
def test_each_form_of_file_gives_a_line_per_object(text):
    assert verdicts(text) == VERDICTS


def test_the_items_of_an_api_servers_list_have_its_kind():
    listed = {"apiVersion": "v1", "kind": "ServiceList", "items": [{"metadata": {"name": "api"}}]}
    assert verdicts(json.dumps(listed)) == VERDICTS[:1]


def test_the_default_is_a_table():
    assert health("-", text=json.dumps(OBJECTS)).stdout.splitlines() == [
        "KIND        NAMESPACE  NAME   HEALTH     MESSAGE",
        "Service                api    Healthy",
        "Deployment             web    Suspended  Deployment is paused",
        "ConfigMap              flags  -",
    ]


@pytest.mark.parametrize(
    "data, status, message",
    [
        pytest.param({}, "", "", id="no-check"),
        pytest.param({"trueup.health.genericFallback": "true"}, "Healthy", "Ready is True", id="generic"),
        pytest.param({TILL_CHECK: "return {status = 'Degraded', message = obj.kind}"}, "Degraded", "Till", id="lua"),
        pytest.param({"resource.customizations": "'*.invalid/Ti*':\n  health.lua: return {status = 'Missing'}"}, "Missing", "", id="glob"),
        pytest.param({TILL_CHECK: "return obj.no.such"}, "Unknown", "script:1", id="error"),
        pytest.param({TILL_CHECK: "while true do end"}, "Unknown", "time limit", id="endless"),
    ],
)
def test_argocd_cm_decides_for_the_kinds_that_it_names(settings, data, status, message):
    till, *others = verdicts(json.dumps([TILL, *OBJECTS]), *settings(data))
    assert (till["status"], others) == (status, VERDICTS)
    assert message in till["message"]


@pytest.mark.parametrize(
    "text, cause",
    [("", "no object"), ("kind: [", "line"), (json.dumps(TILL) + "\n---\nname: stray", "line 3: an object needs apiVersion")],
)
def test_a_bad_file_is_an_error_that_names_the_cause(text, cause):
    done = health("-", text=text)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_settings_that_cannot_be_read_are_an_error(settings):
    for arguments, cause in [
        (("--argocd-cm", "absent.yaml"), "absent.yaml"),
        (settings({"resource.customizations": "a: ["}), "resource.customizations"),
    ]:
        done = health("-", *arguments, text=json.dumps(TILL))
        assert done.returncode == 2 and cause in done.stderr
