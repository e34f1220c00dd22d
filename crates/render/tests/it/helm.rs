use std::fs;

use serde_json::json;

use crate::{
    bench::{App, Bench, Repository, chart, config_map, shown},
    charts::{Charts, package},
};

fn shop(more: &[(&str, &str)]) -> Repository {
    let (about, template) = (chart("shop", ""), shown("shop"));
    Repository::new(
        &[&[("app/Chart.yaml", about.as_str()), ("app/templates/a.yaml", template.as_str())], more].concat(),
    )
}

#[tokio::test]
async fn values_rise_from_the_chart_to_file_parameters() {
    let layer = |keys: &str, value: &str| keys.chars().map(|key| format!("{key}: {value}\n")).collect::<String>();
    let repository = shop(&[
        ("app/values.yaml", &layer("abcdefgh", "chart")),
        ("envs/1.yaml", &layer("cdefgh", "named")),
        ("envs/2,x.yaml", &layer("bcdefgh", "glob")),
        ("app/shop.yaml", &layer("defgh", "variable")),
        ("app/motd", "a, b\n"),
    ]);
    let helm = json!({
        "valueFiles": ["../envs/*.yaml", "/envs/1.yaml", "absent.yaml", "$ARGOCD_APP_NAME.yaml", "/envs/1.yaml"],
        "ignoreMissingValueFiles": true,
        "values": "a: unused",
        "valuesObject": {"e": "yes", "f": 0, "g": 0, "h": 0},
        "parameters": [
            {"name": "g", "value": "7", "forceString": true},
            {"name": "g", "value": "8"},
            {"name": "f", "value": "first"},
            {"name": "f", "value": "--x,y=$ARGOCD_APP_NAMESPACE"},
        ],
        "fileParameters": [{"name": "h", "path": "motd"}],
    });
    assert_eq!(
        Bench::new().data(&repository.app("app", json!({"helm": helm}))).await,
        json!({"a": "chart", "b": "glob", "c": "named", "d": "variable", "e": "yes", "f": "--x,y=retail", "g": "7", "h": "a, b\n"})
    );
}

#[tokio::test]
async fn the_release_and_the_switches_follow_the_options() {
    let release = "{r: {{ .Release.Name }}.{{ .Release.Namespace }}, v: {{ .Capabilities.KubeVersion.Version }} }";
    let hook = config_map("test\n  annotations: {helm.sh/hook: test}", "{}");
    let repository = shop(&[
        ("app/templates/a.yaml", &config_map("shop", release)),
        ("app/templates/test.yaml", &hook),
        ("app/crds/c.yaml", &config_map("crd", "{}")),
    ]);
    let bench = Bench::new();
    let plain = repository.app("app", json!({}));
    assert_eq!(bench.names(&plain).await, ["crd", "shop", "test"]);
    assert_eq!(bench.objects(&plain.named("till")).await[1]["data"], json!({"r": "till.retail", "v": "v1.34.3"}));
    let helm =
        json!({"releaseName": "r", "namespace": "n", "kubeVersion": "v1.29.3-x", "skipCrds": true, "skipTests": true});
    assert_eq!(bench.data(&repository.app("app", json!({"helm": helm}))).await, json!({"r": "r.n", "v": "v1.29.3"}));
}

#[tokio::test]
async fn bad_options_are_named() {
    let repository = shop(&[("app/torn.yaml", "a: [1"), ("app/motd", "hello")]);
    let bench = Bench::new();
    let cases = [
        (json!({"valueFiles": ["absent.yaml"]}), "helm.valueFiles: absent.yaml: no such file"),
        (json!({"valueFiles": ["envs/*.yaml"]}), "the glob matched no files"),
        (json!({"valueFiles": ["../../outside.yaml"]}), "outside.yaml is outside the repository"),
        (json!({"valueFiles": ["file:///outside.yaml"]}), "the URL scheme 'file' is not allowed"),
        (json!({"valueFiles": ["torn.yaml"]}), "failed to parse app/torn.yaml"),
        (json!({"values": "a: [1"}), "failed to parse the inline helm.values"),
        (json!({"fileParameters": [{"name": "a=outside,b", "path": "motd"}]}), "holds an unescaped ="),
        (json!({"releaseName": "--output-dir=x"}), "release name"),
        (json!({"version": "v2"}), "helm.version \"v2\" is not supported"),
        (json!({"kubeVersion": "new"}), "kubeVersion \"new\""),
    ];
    for (helm, expected) in cases {
        bench.fails_with(&repository.app("app", json!({"helm": helm})), expected).await;
    }
}

#[tokio::test]
async fn an_endless_chart_is_stopped_and_leaves_nothing_behind() {
    let repository =
        shop(&[("app/templates/loop.yaml", "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}")]);
    let (bench, app) = (Bench::new(), repository.app("app", json!({})));
    // The limit binds Git too, so the commit is fetched first.
    bench.fails_with(&repository.app("absent", json!({})), "does not exist").await;
    bench.configure(&[("ARGOCD_EXEC_TIMEOUT", "2s")]);
    bench.fails_with(&app, "helm timed out after 2s").await;
    assert_eq!(fs::read_dir(bench.scratch()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_local_dependency_is_packaged_as_helm_does_it() {
    let needs = |version: &str| {
        chart("shop", &format!("dependencies: [{{name: cache, version: {version}, repository: file://../cache}}]"))
    };
    let repository = Repository::new(&[
        ("app/Chart.yaml", &needs("^1")),
        ("app/values.yaml", "cache: {size: large}"),
        ("cache/Chart.yaml", &chart("cache", "")),
        ("cache/values.yaml", "{size: small, mode: lru}"),
        ("cache/.helmignore", "draft.yaml"),
        ("cache/templates/a.yaml", &shown("cache")),
        ("cache/templates/draft.yaml", &shown("draft")),
    ]);
    let (bench, app) = (Bench::new(), repository.app("app", json!({})));
    assert_eq!(bench.data(&app).await, json!({"size": "large", "mode": "lru"}));
    repository.commit(&[("cache/values.yaml", "mode: fifo")]);
    assert_eq!(bench.data(&app).await["mode"], "fifo");
    repository.commit(&[("app/Chart.yaml", &needs("^2"))]);
    bench.fails_with(&app, "cache").await;
}

#[tokio::test]
async fn a_range_is_followed_without_a_hard_refresh_unless_it_is_locked_or_carried() {
    let charts = Charts::start().await;
    charts.publish(&["2.1.0", "2.2.0"]);
    let list =
        |version: &str| format!("dependencies: [{{name: cache, version: '{version}', repository: '{}'}}]", charts.url);
    let repository = Repository::new(&[("Chart.yaml", &chart("shop", &list("~2.1")))]);
    let (bench, app) = (Bench::new(), repository.app(".", json!({})));
    let version = async || bench.data(&app).await["version"].take();
    assert_eq!((version().await, version().await, bench.misses()), (json!("2.1.0"), json!("2.1.0"), 1));
    charts.publish(&["2.1.0", "2.1.4", "2.2.0"]);
    assert_eq!(version().await, "2.1.4");
    bench.data(&App { project: "other".into(), ..app.clone() }).await;
    assert_eq!(bench.misses(), 3, "what was fetched for one project is not given to another");

    repository.commit(&[("Chart.lock", &list("2.1.0"))]);
    assert_eq!(version().await, "2.1.0");
    repository.commit(&[("Chart.lock", &list("2.2.0"))]);
    bench.fails_with(&app, "Chart.lock: the lock file is out of sync with the dependency cache").await;
    repository.commit(&[("Chart.lock", &list("2.1.9"))]);
    bench.fails_with(&app, "2.1.9").await;
    fs::create_dir(repository.path().join("charts")).unwrap();
    fs::write(repository.path().join("charts/any.tgz"), package("2.1.7", "{version: carried}")).unwrap();
    repository.commit(&[]);
    assert_eq!(version().await, "carried");
}

#[tokio::test]
async fn value_files_are_followed_in_other_repositories_and_on_the_web() {
    let (charts, values) = (Charts::start().await, Repository::new(&[("eu/values.yaml", "tier: gold")]));
    charts.put("values.yaml", "zone: east");
    let repository = shop(&[]);
    let helm = json!({"helm": {"valueFiles": ["$settings/eu/values.yaml", format!("{}/values.yaml", charts.url)]}});
    let app = App::new(vec![repository.source("app", helm.clone()), values.source("", json!({"ref": "settings"}))]);
    let bench = Bench::new();
    assert_eq!(bench.data(&app).await, json!({"tier": "gold", "zone": "east"}));
    values.commit(&[("us/values.yaml", "tier: tin")]);
    assert_eq!((bench.render(&app).await.unwrap().sources[1].source_type, bench.misses()), (None, 1));
    values.commit(&[("eu/values.yaml", "tier: silver")]);
    assert_eq!(bench.data(&app).await["tier"], "silver");
    charts.put("values.yaml", "zone: west");
    assert_eq!(bench.data(&app).await["zone"], "west");

    let misspelt = App::new(vec![app.sources[0].clone(), values.source("", json!({"ref": "setings"}))]);
    bench.fails_with(&misspelt, "no source has ref: settings").await;

    let older = repository.commit(&[]);
    repository.commit(&[]);
    let lender = repository.source("", json!({"ref": "settings", "targetRevision": older}));
    let expected = "source 1 of 2: helm.valueFiles: cannot reference a different revision of the same repository";
    bench.fails_with(&App::new(vec![repository.source("app", helm), lender]), expected).await;
}

#[tokio::test]
async fn values_that_differ_at_each_render_are_found_and_then_kept() {
    let data = "{fixed: a, random: {{ randAlpha 20 }}, time: {{ now | unixEpoch | quote }} }";
    let repository = shop(&[("app/templates/a.yaml", &config_map("login", data))]);
    fs::create_dir(repository.path().join("app/charts")).unwrap();
    fs::write(repository.path().join("app/charts/cache.tgz"), package("1.0.0", "{id: {{ uuidv4 }} }")).unwrap();
    repository.commit(&[]);
    let (bench, app) = (Bench::new(), repository.app("app", json!({})));
    let rendered = bench.render(&app).await.unwrap();
    let pointers: Vec<_> = rendered.manifests().map(|manifest| manifest.volatile.join(" ")).collect();
    assert_eq!(pointers, ["/data/id", "/data/random /data/time"]);
    assert_eq!(rendered.warnings[1], "ConfigMap login: the value of /data/random, /data/time differs at each render");
    repository.commit(&[("README.md", "new")]);
    assert_eq!(bench.render(&app).await.unwrap().digest, rendered.digest);
    repository.commit(&[("app/templates/a.yaml", "-")]);
    assert_eq!(bench.render(&app).await.unwrap().warnings.len(), 1, "an archive is searched too");
}

#[tokio::test]
async fn a_test_and_the_name_of_a_hook_are_not_warned_of() {
    let hook = |event: &str, data: &str| {
        config_map(&format!("a{{{{ randAlpha 20 | lower }}}}\n  annotations: {{helm.sh/hook: {event}}}"), data)
    };
    let test = hook("test", "{on: {{ uuidv4 }} }");
    let repository = shop(&[("app/templates/a.yaml", &hook("pre-install", "{}")), ("app/templates/test.yaml", &test)]);
    let rendered = Bench::new().render(&repository.app("app", json!({}))).await.unwrap();
    assert!(rendered.warnings.is_empty(), "{:?}", rendered.warnings);
    assert_eq!(rendered.manifests().filter(|it| it.volatile.iter().any(|it| it == "/metadata/name")).count(), 2);
}

#[tokio::test]
async fn parameters_mean_in_files_what_they_mean_as_arguments() {
    let pairs = [
        ("text", " two\nlines é "),
        (r"dotted\.key", r"a\,b\\c\d"),
        ("numbers[1]", "007"),
        ("numbers[0]", "1.5"),
        ("items[1].n", "1"),
        ("items[0].t", "x=y"),
        ("list", "{a,2}"),
        ("list[1]", "later"),
        ("gone.a", "text"),
        ("gone", "null"),
    ];
    let repository = shop(&[]);
    let mut helm = std::process::Command::new("helm");
    helm.args(["template", "app"]).args(pairs.map(|(name, value)| format!("--set={name}={value}")));
    let printed = crate::bench::run(helm.current_dir(repository.path())).unwrap();
    let parameters = pairs.map(|(name, value)| json!({"name": name, "value": value}));
    let data = Bench::new().data(&repository.app("app", json!({"helm": {"parameters": parameters}}))).await;
    assert_eq!(data, trueup_object::yaml::read(printed.as_bytes()).unwrap()[0].value["data"]);
}
