use std::{fs, sync::Arc};

use futures::future::join_all;
use serde_json::json;

use crate::bench::{App, Bench, Repository, chart, config_map, shown};

#[tokio::test]
async fn a_commit_renders_only_the_apps_whose_inputs_it_changed() {
    let repository = Repository::new(&[
        ("plain/a.yaml", &config_map("a", "{}")),
        ("plain/notes/b.yaml", "x: 1"),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("a", "{}")),
        ("overlay/kustomization.yaml", "resources: [../base]"),
        ("chart/Chart.yaml", &chart("shop", "")),
        ("chart/templates/a.yaml", &shown("a")),
        ("values/eu.yaml", "v: eu"),
        ("values/us.yaml", "v: us"),
    ]);
    let helm = |file: &str| repository.app("chart", json!({"helm": {"valueFiles": [file]}}));
    let apps = [
        repository.app("plain", json!({})),
        repository.app("overlay", json!({})),
        helm("/values/eu.yaml"),
        helm("/values/u*"),
    ];
    let bench = Bench::new();
    let changes = [
        ("README.md", "new".to_owned(), [1, 1, 1, 1]),
        ("README.md", "newer".to_owned(), [0, 0, 0, 0]),
        ("plain/notes/b.yaml", "x: 2".to_owned(), [0, 0, 0, 0]),
        ("base/unlisted.yaml", "x: 2".to_owned(), [0, 0, 0, 0]),
        ("values/asia.yaml", "v: asia".to_owned(), [0, 0, 0, 0]),
        ("plain/b.yaml", config_map("b", "{}"), [1, 0, 0, 0]),
        ("base/a.yaml", config_map("a", "{v: x}"), [0, 1, 0, 0]),
        ("values/eu.yaml", "v: europe".to_owned(), [0, 0, 1, 0]),
        ("values/uk.yaml", "w: uk".to_owned(), [0, 0, 0, 1]),
        ("chart/.argocd-source-other.yaml", "{}".to_owned(), [0, 0, 1, 1]),
        ("values/eu.yaml", "v: eu".to_owned(), [0, 0, 1, 0]),
        ("values/eu.yaml", "v: europe".to_owned(), [0, 0, 0, 0]),
    ];
    for (path, content, expected) in changes {
        let commit = repository.commit(&[(path, &content)]);
        for (app, expected) in apps.iter().zip(expected) {
            let before = bench.misses();
            assert_eq!(bench.render(app).await.unwrap().revisions(), [commit.as_str()]);
            assert_eq!(bench.misses() - before, expected, "{path} and {}", app.sources[0].path);
        }
    }
    assert_eq!(fs::read_dir(bench.scratch()).unwrap().count(), 0);
}

#[tokio::test]
async fn apps_share_a_render_unless_the_tool_is_told_which_app_it_is() {
    let repository =
        Repository::new(&[("kustomization.yaml", "resources: [a.yaml]"), ("a.yaml", &config_map("a", "{}"))]);
    let bench = Bench::new();
    let apps: Vec<App> = (0..8).map(|number| repository.app(".", json!({})).named(&format!("app{number}"))).collect();
    let all = join_all(apps.iter().map(|app| bench.render(app))).await;
    let outputs: Vec<_> = all.into_iter().map(|rendered| rendered.unwrap().sources[0].output.clone()).collect();
    assert!(outputs.iter().all(|output| Arc::ptr_eq(output, &outputs[0])));
    assert_eq!((bench.misses(), bench.renderer.cache_counts().hits), (1, 7));

    repository.commit(&[(".argocd-source-app1.yaml", "kustomize: {namePrefix: one-}")]);
    assert_eq!(
        [bench.names(&apps[0]).await, bench.names(&apps[1]).await, bench.names(&apps[2]).await],
        [["a"], ["one-a"], ["a"]]
    );
    let labelled = repository.app(".", json!({"kustomize": {"commonLabels": {"owner": "$ARGOCD_APP_NAME"}}}));
    for name in ["till", "stock"] {
        assert_eq!(bench.objects(&labelled.named(name)).await[0]["metadata"]["labels"]["owner"], name);
    }
}

#[tokio::test]
async fn a_failure_is_cached_until_an_input_changes_or_a_hard_refresh() {
    let repository = Repository::new(&[("Chart.yaml", &chart("shop", "")), ("templates/torn.yaml", "{{ if }}")]);
    let (bench, app) = (Bench::new(), repository.app(".", json!({})));
    let error = bench.fails_with(&app, "torn.yaml:1").await;
    assert_eq!((error.transient, error.revisions.len()), (false, 1));
    assert_eq!((bench.fails_with(&app, "torn.yaml").await, bench.misses()), (error, 1));
    bench.fails_with(&App { hard: true, ..app.clone() }, "torn.yaml").await;
    assert_eq!(bench.misses(), 2);
    repository.commit(&[("templates/torn.yaml", &shown("mended"))]);
    assert_eq!(bench.names(&app).await, ["mended"]);
}

#[tokio::test]
async fn the_revision_the_cluster_and_the_settings_are_inputs() {
    let template =
        config_map("a", "{sha: {{ quote .Values.sha }}, has: {{ .Capabilities.APIVersions.Has \"x/v1\" | quote }}}");
    let repository = Repository::new(&[("app/Chart.yaml", &chart("shop", "")), ("app/templates/a.yaml", &template)]);
    let parameters = json!([{"name": "sha", "value": "r$ARGOCD_APP_REVISION_SHORT"}]);
    let (bench, mut app) = (Bench::new(), repository.app("app", json!({"helm": {"parameters": parameters}})));
    assert_eq!(bench.data(&app).await["has"], "false");
    let commit = repository.commit(&[]);
    assert_eq!(bench.data(&app).await["sha"], format!("r{}", &commit[..7]));
    app.api_versions.push("x/v1".to_owned());
    assert_eq!(bench.data(&app).await["has"], "true");
    bench.configure(&[("reposerver.parallelism.limit", "1")]);
    assert_eq!((bench.names(&app).await.len(), bench.misses()), (1, 3));
    bench.configure(&[("helm.enable", "false")]);
    assert!(bench.names(&app).await.is_empty());
}
