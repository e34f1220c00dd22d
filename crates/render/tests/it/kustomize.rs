use std::process::Command;

use serde_json::{Value, json};
use trueup_object::yaml;

use crate::{
    bench::{Bench, Repository, chart, config_map, run, shown},
    charts::Charts,
};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    spec:
      containers: [{name: a, image: 'a:1'}, {name: b, image: b}, {name: c, image: 'host:5000/c'}, {name: q, image: q}]
";

const KUSTOMIZATION: &str = "
nameprefix: old-
bases: [web.yaml]
images: [{name: b, newName: a, newTag: '1.10'}, {name: a, digest: 'sha256:12'}]
imageTags: [{name: q, newTag: r}]
replicas: [{name: web, count: 3}]
commonLabels: {old: one}
labels: [{pairs: {l1: v}}, {pairs: {l2: v}, includeTemplates: true}]
commonAnnotations: {note: 'yes', mode: '0644', text: \"two\\nlines \\u00e9\\n\"}
";

fn component(name: &str) -> String {
    format!("{{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, configMapGenerator: [{{name: {name}}}]}}")
}

#[tokio::test]
async fn options_have_the_effect_that_kustomize_edit_has() {
    let (one, two) = (component("one"), component("two"));
    let repository = Repository::new(&[
        ("app/kustomization.yaml", KUSTOMIZATION),
        ("app/web.yaml", WEB),
        ("parts/one/kustomization.yaml", &one),
        ("parts/two/kustomization.yaml", &two),
    ]);
    let images = |all: &str| (json!({"images": all.split(' ').collect::<Vec<_>>()}), format!("set image {all}"));
    let edit = |options: Value, command: &str| (options, command.to_owned());
    let cases = [
        edit(json!({"namePrefix": "eu-"}), "set nameprefix eu-"),
        edit(json!({"nameSuffix": "-2"}), "set namesuffix -- -2"),
        edit(json!({"namespace": "eu"}), "set namespace eu"),
        images("a=z"),
        images("b=*:2 host:5000/c:3"),
        images("b:* a=x@* q=host:1/q:2@sha256:cd"),
        images("a@sha256:ab a:9"),
        images("host:5000/c=host:6000/d"),
        images("a"),
        edit(json!({"replicas": [{"name": "web", "count": "0"}]}), "set replicas web=0"),
        edit(json!({"commonLabels": {"k": "\"v\"", "e": ""}}), "add label k:\"v\" e:"),
        edit(json!({"commonLabels": {"old": "two"}}), "add label old:two"),
        edit(json!({"commonLabels": {"old": "1"}, "forceCommonLabels": true}), "add label --force old:1"),
        edit(json!({"commonLabels": {"l1": "w"}, "labelWithoutSelector": true}), "add label --without-selector l1:w"),
        edit(json!({"commonLabels": {"l2": "w"}, "labelWithoutSelector": true}), "add label --without-selector l2:w"),
        edit(
            json!({"commonLabels": {"n": "w"}, "labelWithoutSelector": true, "labelIncludeTemplates": true}),
            "add label --without-selector --include-templates n:w",
        ),
        edit(json!({"commonLabels": {"n": "w"}, "labelIncludeTemplates": true}), "add label --include-templates n:w"),
        edit(json!({"commonAnnotations": {"url": "http://x/$A"}}), "add annotation url:http://x/$A"),
        edit(json!({"commonAnnotations": {"note": "no"}}), "add annotation note:no"),
        edit(json!({"components": ["../parts/t*", "../parts/*"]}), "add component ../parts/t* ../parts/*"),
        edit(
            json!({"components": ["../absent", "../parts/one"], "ignoreMissingComponents": true}),
            "add component ../parts/one",
        ),
        edit(json!({"components": ["../absent"]}), "add component ../absent"),
    ];
    let bench = Bench::new();
    for (options, command) in cases {
        let kustomize = |arguments: &str| {
            run(Command::new("kustomize").args(arguments.split(' ')).current_dir(repository.path().join("app")))
        };
        let built = kustomize(&format!("edit {command}")).and_then(|_| kustomize("build"));
        repository.git(&["checkout", "."]);
        let expected =
            built.map(|text| yaml::read(text.as_bytes()).unwrap().into_iter().map(|it| it.value).collect::<Vec<_>>());
        let rendered = bench.render(&repository.app("app", json!({"kustomize": options}))).await;
        let found = rendered.map(|rendered| rendered.manifests().map(|it| it.body.to_value()).collect::<Vec<_>>());
        assert_eq!(found.as_ref().ok(), expected.as_ref().ok(), "{command}: {found:?} {expected:?}");
    }
}

#[tokio::test]
async fn errors_name_the_cause_and_no_value_of_a_secret() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: canary}";
    let cases = [
        ("resources: [absent.yaml]".to_owned(), "absent.yaml"),
        ("resources: [../../outside]".to_owned(), "app/kustomization.yaml: ../../outside is outside the repository"),
        ("resources: [/outside.yaml]".to_owned(), "/outside.yaml is outside the repository"),
        ("resources: [../other/a.yaml]".to_owned(), "security"),
        ("resources: [../other]".to_owned(), "unable to find one of 'kustomization.yaml'"),
        ("resources: [.]".to_owned(), "cycle"),
        ("namePrefix: a\nresources: [".to_owned(), "app/kustomization.yaml:2: "),
        ("secretGenerator: [{name: s, literals: [key=canary, =canary2]}]".to_owned(), "literal"),
        ("secretGenerator: [{name: s, literals: [key=canary, key=canary2]}]".to_owned(), "key"),
        (format!("patches: [{{patch: '{secret}}}', path: p.yaml}}]"), "patch and path"),
        (
            "patches: [{target: {kind: Secret}, patch: '[{op: add, path: /data/a, value: canary}]', path: p}]"
                .to_owned(),
            "patch",
        ),
        (format!("patches: [{{patch: '{secret}'}}]"), "patch"),
    ];
    let repository = Repository::new(&[("other/a.yaml", &config_map("a", "{}"))]);
    let (bench, app) = (Bench::new(), repository.app("app", json!({})));
    for (kustomization, expected) in cases {
        repository.commit(&[("app/kustomization.yaml", &kustomization)]);
        let error = bench.fails_with(&app, expected).await;
        assert!(!error.message.contains("canary") && !error.transient, "{error}");
    }
    let replicas = json!({"kustomize": {"replicas": [{"name": "web", "count": 3_000_000_000_u64}]}});
    bench.fails_with(&repository.app("app", replicas), "the count of web").await;
    repository.commit(&[("app/kustomization.yaml", "")]);
    for options in [json!({}), json!({"kustomize": {"namePrefix": "eu-"}})] {
        bench.fails_with(&repository.app("app", options), "kustomization.yaml is empty").await;
    }
}

#[tokio::test]
async fn versions_and_build_options_come_from_the_settings() {
    let repository =
        Repository::new(&[("app/kustomization.yaml", "resources: [../a.yaml]"), ("a.yaml", &config_map("a", "{}"))]);
    let bench = Bench::new();
    let app = |version: &str| repository.app("app", json!({"kustomize": {"version": version}}));
    bench.configure(&[
        ("kustomize.path.free", "kustomize"),
        ("kustomize.buildOptions.free", "--load-restrictor LoadRestrictionsNone"),
        ("kustomize.path.lost", "/absent/kustomize"),
    ]);
    bench.fails_with(&app(""), "security").await;
    bench.fails_with(&app("v9"), "not registered as kustomize.path.v9").await;
    bench.fails_with(&app("lost"), "/absent/kustomize is not installed").await;
    assert_eq!(bench.names(&app("free")).await, ["a"]);
}

#[tokio::test]
async fn a_chart_in_a_kustomization_gets_the_capabilities_and_its_values() {
    let template = config_map("a", "{v: {{ .Capabilities.KubeVersion.Version }}, tier: {{ .Values.tier }} }");
    let repository = Repository::new(&[
        ("kustomization.yaml", "helmCharts: [{name: shop, releaseName: r, valuesFile: mine.yaml}]"),
        ("mine.yaml", "tier: gold"),
        ("charts/shop/Chart.yaml", &chart("shop", "")),
        ("charts/shop/values.yaml", "{}"),
        ("charts/shop/templates/a.yaml", &template),
    ]);
    let (bench, app) = (Bench::new(), repository.app(".", json!({"kustomize": {"kubeVersion": "1.30.1"}})));
    bench.configure(&[("kustomize.buildOptions", "--enable-helm")]);
    assert_eq!(bench.data(&app).await, json!({"v": "v1.30.1", "tier": "gold"}));
    repository.commit(&[("mine.yaml", "tier: tin"), ("charts/shop/templates/a.yaml", &shown("a"))]);
    assert_eq!(bench.data(&app).await, json!({"tier": "tin"}));
}

#[tokio::test]
async fn remote_resources_are_built_again_only_when_they_change() {
    let base =
        Repository::new(&[("base/kustomization.yaml", "resources: [a.yaml]"), ("base/a.yaml", &config_map("a", "{}"))]);
    let web = Charts::start().await;
    web.put("b.yaml", config_map("b", "{}"));
    let resources = format!("resources: ['{}//base?ref=main', '{}/b.yaml']", base.url(), web.url);
    let repository = Repository::new(&[("kustomization.yaml", &resources)]);
    let (bench, app) = (Bench::new(), repository.app(".", json!({})));
    assert_eq!([bench.names(&app).await, bench.names(&app).await], [["a", "b"]; 2]);
    assert_eq!(bench.misses(), 1);
    base.commit(&[("base/a.yaml", &config_map("a2", "{}"))]);
    assert_eq!(bench.names(&app).await, ["a2", "b"]);
    web.put("b.yaml", config_map("b2", "{}"));
    assert_eq!(bench.names(&app).await, ["a2", "b2"]);
}

#[tokio::test]
async fn a_remote_base_cannot_have_helm_read_or_write_our_files() {
    if !trueup_source::Fence::is_enforced() {
        return eprintln!("skipped: this kernel has no Landlock");
    }
    let bench = Bench::new();
    bench.configure(&[("kustomize.buildOptions", "--enable-helm")]);
    let (canary, written) = (bench.scratch().join("canary"), bench.scratch().join("written"));
    std::fs::write(&canary, "canary").unwrap();
    for flag in [format!("--set-file=a={}", canary.display()), format!("--output-dir={}", written.display())] {
        let base = Repository::new(&[
            ("base/kustomization.yaml", &format!("helmCharts: [{{name: shop, releaseName: '{flag}'}}]")),
            ("base/charts/shop/Chart.yaml", &chart("shop", "")),
            ("base/charts/shop/values.yaml", "{}"),
            ("base/charts/shop/templates/a.yaml", &shown("a")),
        ]);
        let repository = Repository::new(&[("kustomization.yaml", &format!("resources: ['{}//base']", base.url()))]);
        let error = bench.render(&repository.app(".", json!({}))).await.unwrap_err();
        assert!(error.message.contains("permission denied"), "{error}");
    }
    assert!(!written.exists());
}
