use serde_json::json;
use trueup_render::Output;

use crate::bench::{App, Bench, Repository, config_map};

#[tokio::test]
async fn files_are_read_in_a_lexical_walk_through_links_and_globs() {
    let named = |name| config_map(name, "{}");
    let repository = Repository::new(&[
        ("app/.z.yml", &named("hidden")),
        ("app/a/deep.yaml", &named("deep")),
        ("app/a.yaml", "-> ../common/a.yaml"),
        ("app/b.json", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}"#),
        ("app/c.yaml", &format!("# +argocd:skip-file-rendering\n{}", named("marked"))),
        ("app/d.txt", &named("text")),
        ("app/dangling.yaml", "-> absent"),
        ("app/linked.yaml", "-> ../common"),
        ("common/a.yaml", &named("linked")),
    ]);
    let bench = Bench::new();
    let app = |options| repository.app("app", json!({"directory": options}));
    assert_eq!(bench.names(&app(json!({}))).await, ["hidden", "linked", "json"]);
    assert_eq!(bench.names(&app(json!({"recurse": true}))).await, ["hidden", "deep", "linked", "json"]);
    assert_eq!(
        bench.names(&app(json!({"recurse": true, "include": "{a*,b*}", "exclude": "*.json"}))).await,
        ["deep", "linked"]
    );
    repository.commit(&[("common/a.yaml", &named("changed"))]);
    assert_eq!(bench.names(&app(json!({}))).await, ["hidden", "changed", "json"]);
    assert_eq!(bench.names(&app(json!({"recurse": true}))).await[2], "changed");
}

#[tokio::test]
async fn a_source_that_makes_no_sense_is_refused_by_name() {
    let big = config_map("big", &format!("{{v: {}}}", "x".repeat(600)));
    let repository = Repository::new(&[
        ("app/a.yaml", &big),
        ("app/b.yaml", &big),
        ("odd/.argocd-source.yaml", "helm: {parameters: 3}"),
    ]);
    let bench = Bench::new();
    bench.configure(&[("reposerver.max.combined.directory.manifests.size", "1k")]);
    let cases = [
        ("app", json!({}), "app/b.yaml: the directory's manifests exceed the size limit of 1000 bytes"),
        ("gone", json!({}), "gone: the app's path does not exist"),
        ("app/a.yaml", json!({}), "is not a directory"),
        ("/app", json!({}), "is absolute"),
        ("app/../..", json!({}), "outside the repository"),
        ("odd", json!({}), "odd/.argocd-source.yaml: helm.parameters"),
        ("app", json!({"directory": {"include": "[a-z"}}), "directory.include: \"[a-z\" is not a valid glob"),
        ("app", json!({"directory": {"recurse": true}, "helm": {"skipCrds": true}}), "Helm, Directory"),
        ("app", json!({"ref": "a.b"}), "may hold only letters"),
    ];
    for (path, fields, expected) in cases {
        assert!(!bench.fails_with(&repository.app(path, fields), expected).await.transient);
    }
}

#[tokio::test]
async fn a_file_that_stops_declaring_objects_is_an_error_even_after_a_restart() {
    let ledger = config_map("ledger", "{}");
    let repository = Repository::new(&[("books.yaml", &ledger), ("owners.yaml", "team: blue")]);
    let app = App { synced: vec![repository.commit(&[])], ..repository.app(".", json!({})) };
    let cases = [
        (ledger.replace("kind:", "Kind:"), Some("books.yaml:1: the document has no kind. The file declared objects")),
        (ledger.replace("  name:", "  Name:"), Some("books.yaml:1: the ConfigMap has no metadata.name")),
        (ledger.replace("metadata:", "metadata"), Some("books.yaml:")),
        ("# all gone\n".to_owned(), None),
        (format!("# +argocd:skip-file-rendering\n{ledger}"), None),
        ("-".to_owned(), None),
    ];
    for (text, expected) in cases {
        repository.commit(&[("books.yaml", &text)]);
        let restarted = Bench::new();
        match expected {
            Some(expected) => drop(restarted.fails_with(&app, expected).await),
            None => assert!(restarted.names(&app).await.is_empty()),
        }
    }
    let rewritten = App { synced: vec!["1".repeat(40)], ..app };
    assert!(Bench::new().render(&rewritten).await.unwrap().warnings[0].contains("is gone"));
}

#[test]
fn local_manifests_are_read_like_any_others() {
    let output = Output::of_manifests(&[config_map("a", "{}"), r#"{"kind": "List", "items": [{"kind": "B"}]}"#.into()]);
    assert_eq!(output.unwrap().manifests.iter().map(|it| it.kind.as_str()).collect::<Vec<_>>(), ["ConfigMap", "B"]);
    let error = Output::of_manifests(&[config_map("a", "{}"), "team: blue".into()]).unwrap_err();
    assert_eq!(error.message, "local manifest 2, line 1: the document has no kind");
}

#[tokio::test]
async fn a_source_of_too_many_objects_is_refused() {
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": vec![json!({"kind": "A"}); 50_001]});
    let repository = Repository::new(&[("all.json", &list.to_string())]);
    Bench::new().fails_with(&repository.app(".", json!({})), "exceeds the limit of 50000 objects").await;
}
