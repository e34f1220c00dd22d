"""Fixtures. Each worker has one hub, and runs one case on it at a time; a case that restarts a hub takes `own_hub`."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from .app import App
from .gitea import Gitea
from .hub import Hub

_numbers = itertools.count(1)


def pytest_addoption(parser):
    parser.addoption("--product", choices=["trueup", "argocd"], default="trueup")
    parser.addoption("--keep", action="store_true", help="keep logs and data, and print where")


def pytest_configure(config):
    """The run's folder is made before the workers start, and they inherit its name."""
    if not hasattr(config, "workerinput"):
        os.environ["LAB_SCRATCH"] = tempfile.mkdtemp(prefix="lab")


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    if config.getoption("keep"):
        print(f"kept {os.environ['LAB_SCRATCH']}")
    else:
        shutil.rmtree(os.environ["LAB_SCRATCH"], ignore_errors=True)


def pytest_collection_modifyitems(config, items):
    on_argocd = config.getoption("product") == "argocd"
    for item in items:
        if item.get_closest_marker("needs_argocd") and not os.environ.get("ARGOCD"):
            item.add_marker(pytest.mark.skip("set ARGOCD to an Argo CD 3.5 binary"))
        if on_argocd and item.get_closest_marker("extension"):
            item.add_marker(pytest.mark.skip("Argo CD has no such interface"))
        if on_argocd and item.get_closest_marker("beyond"):
            item.add_marker(pytest.mark.xfail(strict=True, raises=AssertionError, reason="a fault of Argo CD"))


@pytest.fixture(scope="session")
def scratch(worker_id):
    folder = Path(os.environ["LAB_SCRATCH"], worker_id)
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def hub(request, scratch):
    shared = Hub(scratch / "shared", request.config.getoption("product"))
    yield shared
    shared.stop()


@pytest.fixture
def own_hub(request, scratch):
    """`own_hub(settings=..., params=...)` starts a hub for this case alone."""
    hubs = []

    def start(product=None, **options):
        hubs.append(Hub(scratch / f"h{next(_numbers)}", product or request.config.getoption("product"), **options))
        return hubs[-1]

    yield start
    for started in hubs:
        started.stop()


@pytest.fixture(scope="module")
def gitea(scratch):
    started = Gitea(scratch / f"gitea{next(_numbers)}")
    yield started
    started.stop()


@pytest.fixture
def name():
    """Unique in the worker; fit for a namespace, an app or a project."""
    return f"case{next(_numbers)}"


@pytest.fixture
def deploy(request):
    """`deploy(files, **App.create's arguments)`: a new repository and an Application for it."""
    shared_apps = []

    def create(files, on=None, **options):
        hub = on or request.getfixturevalue("hub")
        app_name = f"case{next(_numbers)}"
        app = App(hub, app_name, hub.git.repo(app_name))
        app.repo.commit(files)
        if on is None:
            shared_apps.append(app)
        return app.create(**options)

    yield create
    for app in shared_apps:
        if app.get():
            app.edit({"metadata": {"finalizers": None}})
            app.kube.delete("Application", app.name, "argocd")
