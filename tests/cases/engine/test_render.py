"""From one Git repository to objects: directories, Helm charts, Kustomize, revisions, and what is refused."""

import json

import pytest
from lab.objects import config, crd, deployment, manifest
from lab.process import stays


def names(app):
    return {item["metadata"]["name"] for item in app.kube.all("ConfigMap", app.namespace)}


def chart(shown, values=None, folder="app", name="shop", **more):
    """A chart with one ConfigMap, named as the chart is, that holds the value of each template expression in `shown`."""
    data = "".join(f"  {key}: {{{{ {expression} | quote }}}}\n" for key, expression in shown.items())
    return {
        f"{folder}/Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0", **more},
        f"{folder}/values.yaml": values or {},
        f"{folder}/templates/shown.yaml": f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n{data}",
    }


def values_of(*keys):
    return {key: f".Values.{key}" for key in keys}


def parameters(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


# Directories


def test_subdirectories_count_only_with_recurse(deploy):
    app = deploy({"app/top.yaml": config("top"), "app/one/two/deep.yaml": config("deep"), "beside/other.yaml": config("other")})
    app.wait()
    assert (names(app), app.get("status.sourceType")) == ({"top"}, "Directory")
    app.edit({"spec": {"source": {"directory": {"recurse": True}}}})
    app.until(lambda: names(app) == {"top", "deep"}, "the subdirectory to be deployed")


def test_include_picks_files_and_exclude_wins(deploy):
    paths = ["eu/web", "eu/north/db", "eu/web-draft", "us/web", "asia/web"]
    files = {f"app/{path}.yaml": config(path.replace("/", "-")) for path in paths}
    app = deploy(files, source={"directory": {"recurse": True, "include": "{eu/*,us/*}", "exclude": "*-draft.yaml"}})
    app.wait()
    assert names(app) == {"eu-web", "eu-north-db", "us-web"}


def test_a_directory_yields_its_yaml_json_and_lists_and_nothing_else(deploy):
    as_json = json.dumps
    app = deploy(
        {
            "app/several.yaml": f"---\n# nothing here\n---\n{as_json(config('first'))}\n---\n{as_json(config('second'))}\n---\n",
            "app/short.yml": config("short"),
            "app/.hidden.yaml": config("hidden"),
            "app/object.json": as_json(config("json")),
            "app/list.yaml": {"apiVersion": "v1", "kind": "List", "items": [config("item-1"), config("item-2")]},
            "app/skipped.yaml": f"# +argocd:skip-file-rendering\n{as_json(config('skipped'))}\n",
            "app/backup.yaml.old": config("backup"),
            "app/settings.yaml": {"colour": "green"},
            "app/README.md": "# Shop\n",
        }
    )
    app.wait()
    assert names(app) == {"first", "second", "short", "hidden", "json", "item-1", "item-2"}


# Helm


def test_helm_values_rise_from_chart_through_files_and_inline_values_to_parameters(deploy):
    files = chart(values_of(*"abcde"), dict.fromkeys("abcde", "chart"))
    files |= {"app/z-first.yaml": dict.fromkeys("bcde", "first"), "common/second.yaml": dict.fromkeys("cde", "second")}
    helm = {
        "valueFiles": ["z-first.yaml", "/common/second.yaml"],
        "values": "d: inline\ne: inline\n",
        "parameters": parameters(e="parameter"),
    }
    app = deploy(files, source={"helm": helm})
    app.wait()
    assert app.live("ConfigMap", "shop", "data") == {"a": "chart", "b": "first", "c": "second", "d": "inline", "e": "parameter"}
    assert app.get("status.sourceType") == "Helm"


def test_values_object_replaces_values_and_merges_into_the_charts_own(deploy):
    files = chart(
        {"note": ".Values.note", "host": ".Values.db.host", "port": ".Values.db.port"}, {"note": "chart", "db": {"host": "db", "port": 1}}
    )
    app = deploy(files, source={"helm": {"values": "note: text\n", "valuesObject": {"db": {"port": 2}}}})
    app.wait()
    assert app.live("ConfigMap", "shop", "data") == {"note": "chart", "host": "db", "port": "2"}


def test_the_release_is_named_after_the_app_unless_release_name_is_set(deploy):
    app = deploy(chart({"release": ".Release.Name", "namespace": ".Release.Namespace"}))
    app.wait()
    assert app.live("ConfigMap", "shop", "data") == {"release": app.name, "namespace": app.namespace}
    app.edit({"spec": {"source": {"helm": {"releaseName": "till"}}}})
    app.until(lambda: app.live("ConfigMap", "shop", "data.release") == "till", "the new release name")
    assert app.kube.all("Secret", app.namespace) == [], "a chart is rendered, not installed: there is no release record"


def test_helm_parameters_keep_their_types_commas_and_files(deploy):
    files = chart({key: f"toJson .Values.{key}" for key in ("flag", "text", "csv", "list", "motd")}) | {"app/motd.txt": "a, b\nc\n"}
    helm = {
        "parameters": [*parameters(flag="true", csv="x,y=z", list="{x,y}"), {"name": "text", "value": "true", "forceString": True}],
        "fileParameters": [{"name": "motd", "path": "motd.txt"}],
    }
    app = deploy(files, source={"helm": helm})
    app.wait()
    seen = {key: json.loads(value) for key, value in app.live("ConfigMap", "shop", "data").items()}
    assert seen == {"flag": True, "text": "true", "csv": "x,y=z", "list": ["x", "y"], "motd": "a, b\nc\n"}


def test_a_charts_crds_are_installed_unless_skipped(deploy, name):
    definition = crd("Voucher", f"{name}.invalid")
    app = deploy(chart({"k": "1"}) | {"app/crds/voucher.yaml": definition}, source={"helm": {"skipCrds": True}})
    app.wait()
    assert names(app) == {"shop"} and not app.live("CustomResourceDefinition", definition["metadata"]["name"])
    app.edit({"spec": {"source": {"helm": {"skipCrds": False}}}})
    app.until(lambda: app.live("CustomResourceDefinition", definition["metadata"]["name"]), "the CRD")


def test_a_chart_sees_the_clusters_capabilities_or_those_that_the_app_states(deploy, hub):
    shown = {
        "version": ".Capabilities.KubeVersion.Version",
        "served": '.Capabilities.APIVersions.Has "argoproj.io/v1alpha1/AppProject"',
        "stated": '.Capabilities.APIVersions.Has "tills.invalid/v1"',
    }
    app = deploy(chart(shown))
    app.wait()
    version = hub.kube.request("GET", "/version")["gitVersion"].split("-")[0].split("+")[0]
    assert app.live("ConfigMap", "shop", "data") == {"version": version, "served": "true", "stated": "false"}
    app.edit({"spec": {"source": {"helm": {"kubeVersion": "1.29.3", "apiVersions": ["tills.invalid/v1"]}}}})
    wanted = {"version": "v1.29.3", "served": "false", "stated": "true"}
    app.until(lambda: app.live("ConfigMap", "shop", "data") == wanted, "the stated capabilities")


def test_the_build_environment_is_expanded_in_parameters_but_not_in_inline_values(deploy):
    given = parameters(
        who="$ARGOCD_APP_NAME in ${ARGOCD_APP_NAMESPACE} of $ARGOCD_APP_PROJECT_NAME",
        what="$ARGOCD_APP_SOURCE_PATH@$ARGOCD_APP_SOURCE_TARGET_REVISION",
        sha="r$ARGOCD_APP_REVISION r$ARGOCD_APP_REVISION_SHORT",
        other="$$5 [$PATH]",
    )
    helm = {"parameters": given, "values": "inline: $ARGOCD_APP_NAME\n"}
    app = deploy(chart(values_of("who", "what", "sha", "other", "inline")), source={"helm": helm})
    app.wait()
    assert app.live("ConfigMap", "shop", "data") == {
        "who": f"{app.name} in {app.namespace} of default",
        "what": "app@main",
        "sha": f"r{app.repo.head} r{app.repo.head[:7]}",
        "other": "$5 []",
        "inline": "$ARGOCD_APP_NAME",
    }
    sha = app.push({"README.md": "Only the commit is new.\n"})
    app.until(lambda: app.live("ConfigMap", "shop", "data.sha") == f"r{sha} r{sha[:7]}", "the new revision in the values")


def test_a_chart_follows_a_dependency_that_lies_beside_it(deploy):
    needs = [{"name": "cache", "version": "1.0.0", "repository": "file://../charts/cache"}]
    files = chart({"k": "1"}, {"cache": {"size": "large"}}, dependencies=needs)
    app = deploy(files | chart(values_of("size", "mode"), {"size": "small", "mode": "lru"}, "charts/cache", "cache"))
    app.wait()
    assert app.live("ConfigMap", "cache", "data") == {"size": "large", "mode": "lru"}
    app.wait(revision=app.push({"charts/cache/values.yaml": {"size": "small", "mode": "fifo"}}))
    assert app.live("ConfigMap", "cache", "data") == {"size": "large", "mode": "fifo"}


def test_a_missing_value_file_is_an_error_unless_it_may_be_ignored(deploy):
    files = chart(values_of("tier"), {"tier": "chart"}) | {"app/prod.yaml": {"tier": "prod"}}
    app = deploy(files, source={"helm": {"valueFiles": ["prod.yaml", "absent.yaml"]}})
    assert "absent.yaml" in app.condition("ComparisonError")
    assert names(app) == set()
    app.edit({"spec": {"source": {"helm": {"ignoreMissingValueFiles": True}}}})
    app.wait()
    assert app.live("ConfigMap", "shop", "data.tier") == "prod" and "ComparisonError" not in app.conditions()


# Kustomize


def test_the_apps_kustomize_settings_edit_the_kustomization(deploy, name):
    kustomize = {
        "namePrefix": "eu-",
        "nameSuffix": "-blue",
        "images": ["registry.invalid/web=registry.invalid/shop:2"],
        "replicas": [{"name": "web", "count": 2}],
        "commonLabels": {"owner": "$ARGOCD_APP_NAME"},
        "commonAnnotations": {"note": "$ARGOCD_APP_NAME"},
        "namespace": name,
    }
    files = {"app/kustomization.yaml": {"namePrefix": "old-", "namespace": "old", "resources": ["web.yaml"]}, "app/web.yaml": deployment()}
    app = deploy(files | {"app/unlisted.yaml": config("unlisted")}, automated=None, source={"kustomize": kustomize})
    app.kube.create(manifest("v1", "Namespace", name))
    assert app.sync()["phase"] == "Succeeded"
    app.wait()
    assert [(r["namespace"], r["name"]) for r in app.get("status.resources")] == [(name, "eu-web-blue")]
    web = app.kube.get("Deployment", "eu-web-blue", name)
    assert (web["spec"]["replicas"], web["spec"]["template"]["spec"]["containers"][0]["image"]) == (2, "registry.invalid/shop:2")
    assert web["spec"]["selector"]["matchLabels"] == {"app": "web", "owner": app.name}
    assert web["metadata"]["annotations"]["note"] == "$ARGOCD_APP_NAME"
    assert app.get("status.sourceType") == "Kustomize"


def test_the_apps_patches_and_components_add_to_those_of_the_kustomization(deploy):
    def patch(**data):
        return {"patch": json.dumps(config("flags", **data))}

    files = {
        "app/kustomization.yaml": {"resources": ["flags.yaml"], "patches": [patch(b="file", c="file")]},
        "app/flags.yaml": config("flags", a="base", b="base", c="base"),
        "audit/kustomization.yaml": {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "resources": ["audit.yaml"]},
        "audit/audit.yaml": config("audit"),
    }
    app = deploy(files, source={"kustomize": {"patches": [patch(c="app")], "components": ["../audit"]}})
    app.wait()
    assert app.live("ConfigMap", "flags", "data") == {"a": "base", "b": "file", "c": "app"}
    assert names(app) == {"flags", "audit"}


def test_a_change_to_a_base_outside_the_apps_path_is_deployed(deploy):
    app = deploy(
        {
            "app/kustomization.yaml": {"namePrefix": "eu-", "resources": ["../base"]},
            "base/kustomization.yaml": {"resources": ["flags.yaml"]},
            "base/flags.yaml": config("flags", v=1),
        }
    )
    app.wait()
    app.wait(revision=app.push({"base/flags.yaml": config("flags", v=2)}))
    assert app.live("ConfigMap", "eu-flags", "data.v") == "2"


def test_argocd_source_files_override_the_app_and_its_own_file_comes_last(deploy):
    files = chart({"release": ".Release.Name", "tag": ".Values.tag"})
    files["app/.argocd-source.yaml"] = {"helm": {"parameters": parameters(tag="everyone")}, "path": "elsewhere"}
    files["app/.argocd-source-stranger.yaml"] = {"helm": {"releaseName": "stranger"}}
    app = deploy(files, source={"helm": {"releaseName": "till", "parameters": parameters(tag="spec")}})
    app.wait()
    assert app.live("ConfigMap", "shop", "data") == {"release": "till", "tag": "everyone"}
    app.wait(revision=app.push({f"app/.argocd-source-{app.name}.yaml": {"helm": {"parameters": parameters(tag="mine")}}}))
    assert app.live("ConfigMap", "shop", "data") == {"release": "till", "tag": "mine"}
    assert app.get("spec.source.helm.parameters") == parameters(tag="spec")


# Revisions and errors


def test_the_target_revision_may_be_a_branch_a_tag_a_commit_or_head(deploy):
    app = deploy({"app/a.yaml": config("a", v="first")})
    app.wait()
    commits = {"first": app.repo.head}
    for label, command in {"light": ["tag"], "annotated": ["tag", "-m", "Release"], "team/side": ["branch"]}.items():
        commits[label] = app.repo.commit({"app/a.yaml": config("a", v=label)})
        app.repo.git(*command, label)
    commits["last"] = app.repo.commit({"app/a.yaml": config("a", v="last")})
    targets = {"light": "light", "annotated": "annotated", "team/side": "team/side", commits["first"]: "first", "HEAD": "last"}
    for target, label in targets.items():
        app.edit({"spec": {"source": {"targetRevision": target}}})
        app.refresh()
        app.wait(revision=commits[label])
        assert app.live("ConfigMap", "a", "data.v") == label


@pytest.mark.parametrize(
    "change, named",
    [
        pytest.param({"shop-eu": None, "README.md": "Moved.\n"}, "shop-eu", id="path-is-gone"),
        pytest.param({"shop-eu/templates/torn.yaml": "{{ if }}"}, "torn.yaml", id="broken-chart"),
    ],
)
def test_a_source_that_cannot_be_rendered_is_an_error_and_prunes_nothing(deploy, change, named):
    files = chart({"k": "1"}, folder="shop-eu")
    app = deploy(files, source={"path": "shop-eu"}, automated={"prune": True, "selfHeal": True, "allowEmpty": True})
    app.wait()
    uid = app.live("ConfigMap", "shop", "metadata.uid")
    app.push(change)
    assert named in app.condition("ComparisonError")
    assert app.get("status.sync.status") == "Unknown"
    stays(lambda: app.live("ConfigMap", "shop"), "the ConfigMap is kept", seconds=2)
    app.repo.git("revert", "--no-edit", "HEAD")
    app.wait(revision=app.push(chart({"k": "2"}, folder="shop-eu")))
    assert (app.live("ConfigMap", "shop", "metadata.uid"), app.live("ConfigMap", "shop", "data.k")) == (uid, "2")
    assert "ComparisonError" not in app.conditions()


def test_a_symlink_may_stay_within_the_repository_but_not_leave_it(deploy, tmp_path):
    (tmp_path / "outside.yaml").write_text(json.dumps(config("outside")))
    app = deploy({"app/a.yaml": config("a"), "common/b.yaml": config("b")})
    (app.repo.home / "app/near.yaml").symlink_to("../common/b.yaml")
    app.wait(revision=app.push({}))
    assert names(app) == {"a", "b"}
    (app.repo.home / "app/far.yaml").symlink_to(tmp_path / "outside.yaml")
    app.push({})
    assert "far.yaml" in app.condition("ComparisonError")
    assert names(app) == {"a", "b"}


def test_a_value_file_outside_the_repository_is_refused(deploy, tmp_path):
    (tmp_path / "outside.yaml").write_text("tier: outside\n")
    climb = "../" * 30 + str(tmp_path / "outside.yaml").lstrip("/")
    app = deploy(chart(values_of("tier"), {"tier": "chart"}), source={"helm": {"valueFiles": [climb]}})
    assert "outside.yaml" in app.condition("ComparisonError")
    assert names(app) == set()
