use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use trueup_model::SourceType;
use trueup_render::plugin::{ServeError, ServeOptions, serve};

use crate::bench::{App, Bench, Repository, config_map};

struct Sidecars(TempDir);

impl Sidecars {
    fn beside(bench: &Bench) -> Self {
        let home = TempDir::new().unwrap();
        let sockets = home.path().join("sockets");
        bench.configure(&[
            ("ARGOCD_PLUGINSOCKFILEPATH", sockets.to_str().unwrap()),
            ("reposerver.plugin.tar.exclusions", "big;*.mp4"),
        ]);
        Self(home)
    }

    async fn start(&self, name: &str, spec: Value) -> JoinHandle<Result<(), ServeError>> {
        let home = self.0.path();
        let config = json!({"kind": "ConfigManagementPlugin", "metadata": {"name": name}, "spec": spec});
        fs::write(home.join("plugin.yaml"), config.to_string()).unwrap();
        let (config_dir, socket_dir, work_dir) = (home.into(), home.join("sockets"), home.join("work"));
        let mut server =
            Box::pin(serve(ServeOptions { config_dir, socket_dir, work_dir, timeout: Duration::from_secs(60) }));
        // It listens before it first waits.
        assert!(futures::poll!(&mut server).is_pending());
        tokio::spawn(server)
    }
}

fn shell(script: &str) -> Value {
    json!({"command": ["sh", "-c"], "args": [script]})
}

/// Prints a ConfigMap with this name and value, both as the shell expands them.
fn printing(name: &str, value: &str) -> Value {
    shell(&format!("cat <<END\n{}END", config_map(name, &format!("{{v: \"{value}\"}}"))))
}

#[tokio::test]
async fn a_named_plugin_gets_the_repository_and_its_variables() {
    let repository =
        Repository::new(&[("app/run", "-> ../tool"), ("tool", "one"), ("big/file", "x"), ("film.mp4", "x")]);
    fs::set_permissions(repository.path().join("tool"), fs::Permissions::from_mode(0o755)).unwrap();
    repository.commit(&[]);
    let bench = Bench::new();
    let sidecars = Sidecars::beside(&bench);
    let value = "$(cat run) $(echo $(ls . ..)) $(test -x run && echo x) $ARGOCD_ENV_A $PARAM_B $KUBE_VERSION";
    for (version, keeps_modes) in [("v1", false), ("v2", true)] {
        let generate = printing("$ARGOCD_APP_NAME", value);
        let spec = json!({"version": version, "init": shell("touch made"), "generate": generate, "preserveFileMode": keeps_modes});
        sidecars.start("cat", spec).await;
    }
    let app = |name: &str| {
        let (env, parameters) =
            (json!([{"name": "A", "value": "$ARGOCD_APP_NAMESPACE"}]), json!([{"name": "b", "string": "b"}]));
        repository.app("app", json!({"plugin": {"name": name, "env": env, "parameters": parameters}}))
    };
    assert_eq!(bench.data(&app("cat-v1")).await["v"], "one .: made run ..: app tool  retail b 1.34.3");
    assert_eq!(bench.data(&app("cat-v2")).await["v"], "one .: made run ..: app tool x retail b 1.34.3");
    assert_eq!((bench.names(&app("cat-v1")).await, bench.misses()), (vec!["shop".to_owned()], 2));
    bench.fails_with(&app("cat"), "could not find the plugin \"cat\"; those listening are [cat-v1, cat-v2]").await;
    bench.fails_with(&app(""), "could not find a plugin that claims").await;
    assert_eq!(fs::read_dir(sidecars.0.path().join("work/_cmp_server/cat-v1")).unwrap().count(), 0);
}

#[tokio::test]
async fn discovery_comes_before_the_built_in_tools() {
    let plain = config_map("plain", "{}");
    let files =
        [("a/main.cue", ""), ("b/deep/x.lua", ""), ("c/Pkl", "yes"), ("d/kustomization.yaml", "resources: [a.yaml]")];
    let repository = Repository::new(&[&files[..], &[("d/a.yaml", &plain)]].concat());
    let bench = Bench::new();
    let sidecars = Sidecars::beside(&bench);
    let rules = [
        ("cue", json!({"fileName": "./*.cue"})),
        ("lua", json!({"find": {"glob": "**/*.lua"}})),
        ("pkl", json!({"find": shell("grep yes Pkl")})),
    ];
    for (name, discover) in rules {
        sidecars.start(name, json!({"discover": discover, "generate": printing(name, "")})).await;
    }
    for (path, expected) in [("a", "cue"), ("b", "lua"), ("c", "pkl"), ("d", "plain")] {
        assert_eq!(bench.names(&repository.app(path, json!({}))).await, [expected]);
    }
    bench.fails_with(&repository.app("b", json!({"plugin": {"name": "cue"}})), "does not match").await;
    let (overlay, before) = (repository.app("d", json!({})), bench.misses());
    repository.commit(&[]);
    assert_eq!((bench.names(&overlay).await, bench.misses()), (vec!["plain".to_owned()], before));
    repository.commit(&[("d/main.cue", "")]);
    assert_eq!(bench.names(&overlay).await, ["cue"]);
}

#[tokio::test]
async fn a_plugin_that_fails_or_is_down_is_an_error_and_never_an_empty_directory() {
    let repository = Repository::new(&[("main.cue", "")]);
    let bench = Bench::new();
    let sidecars = Sidecars::beside(&bench);
    let app = App {
        synced: vec![repository.commit(&[])],
        synced_types: vec![SourceType::Plugin],
        ..repository.app(".", json!({}))
    };
    assert!(bench.fails_with(&app, "a plugin rendered this app at its last sync").await.transient);

    let start =
        async |generate| sidecars.start("cue", json!({"discover": {"fileName": "*.cue"}, "generate": generate})).await;
    start(shell("echo torn >&2; exit 3")).await;
    assert!(!bench.fails_with(&app, "plugin cue: generate: sh failed with exit status 3: torn").await.transient);
    let server = start(shell("echo 'no: kind'")).await;
    bench
        .fails_with(&App { hard: true, ..app.clone() }, "the output of plugin cue, line 1: the document has no kind")
        .await;
    server.abort();
    assert!(server.await.is_err());
    repository.commit(&[]);
    assert!(bench.fails_with(&app, "plugin cue does not answer").await.transient);
}
