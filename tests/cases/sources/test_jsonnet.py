"""Jsonnet's imports, which may lie anywhere in the repository."""

import pytest

MAIN = "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'a'}, data: %s}"


def test_a_change_to_any_import_is_deployed(deploy):
    chain = {f"step{n}/next.libsonnet": f"import '../step{n + 1}/next.libsonnet'" for n in range(6)}
    files = {
        "app/main.jsonnet": MAIN % "{far: import '../step0/next.libsonnet', lib: importstr 'word.txt'}",
        "step6/next.libsonnet": "'one'",
        "vendor/word.txt": "vendor",
    }
    app = deploy(files | chain, source={"directory": {"jsonnet": {"libs": ["vendor"]}}})
    app.wait()
    assert app.live("ConfigMap", "a", "data") == {"far": "one", "lib": "vendor"}
    app.wait(revision=app.push({"step6/next.libsonnet": "'two'"}))
    assert app.live("ConfigMap", "a", "data.far") == "two"
    app.wait(revision=app.push({"app/word.txt": "beside"}))
    assert app.live("ConfigMap", "a", "data.lib") == "beside"


@pytest.mark.beyond
def test_an_import_from_outside_the_repository_is_refused(deploy, tmp_path):
    """Argo CD reads the file from its own machine."""
    (tmp_path / "outside.txt").write_text("outside")
    app = deploy({"app/main.jsonnet": MAIN % f"{{v: importstr '{tmp_path}/outside.txt'}}"})
    app.until(lambda: app.conditions() or app.live("ConfigMap", "a"), "a verdict")
    assert not app.live("ConfigMap", "a")
    assert "main.jsonnet" in app.condition("ComparisonError")
