//! A repository, a renderer and an app to try things on.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Instant,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use trueup_model::{Project, Settings, Source, SourceType, StringMap, settings::SettingObjects};
use trueup_render::{Capabilities, LastSync, RenderError, Rendered, Renderer, Request};
use trueup_script::Scripts;
use trueup_source::Sources;

pub(crate) struct Repository(TempDir);

impl Repository {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.git(&["init", "-q", "-b", "main"]);
        repository.commit(files);
        repository
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn url(&self) -> String {
        format!("file://{}", self.path().display())
    }

    /// A content of `-` deletes the file, and `-> x` makes it a link to x. Gives the new commit.
    pub(crate) fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, content) in files {
            let path = self.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if path.symlink_metadata().is_ok() {
                fs::remove_file(&path).unwrap();
            }
            match content.strip_prefix("-> ") {
                Some(target) => symlink(target, path).unwrap(),
                None if *content == "-" => {}
                None => fs::write(path, content).unwrap(),
            }
        }
        self.git(&["add", "-A"]);
        self.git(&["-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-qm.", "--allow-empty"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub(crate) fn git(&self, arguments: &[&str]) -> String {
        run(Command::new("git").env("GIT_CONFIG_GLOBAL", "/dev/null").args(arguments).current_dir(self.path())).unwrap()
    }

    /// A source at `path`, with the given fields beside.
    pub(crate) fn source(&self, path: &str, mut fields: Value) -> Source {
        json_patch::merge(&mut fields, &json!({"repoURL": self.url(), "path": path}));
        serde_json::from_value(fields).unwrap()
    }

    pub(crate) fn app(&self, path: &str, fields: Value) -> App {
        App::new(vec![self.source(path, fields)])
    }
}

pub(crate) fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) name: String,
    pub(crate) project: String,
    pub(crate) sources: Vec<Source>,
    pub(crate) api_versions: Vec<String>,
    pub(crate) hard: bool,
    pub(crate) synced: Vec<String>,
    pub(crate) synced_types: Vec<SourceType>,
}

impl App {
    pub(crate) fn new(sources: Vec<Source>) -> Self {
        let (name, project, api_versions) = ("shop".into(), "default".into(), vec!["v1".into()]);
        Self { name, project, sources, api_versions, hard: false, synced: Vec::new(), synced_types: Vec::new() }
    }

    pub(crate) fn named(&self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self.clone() }
    }
}

pub(crate) struct Bench {
    data: TempDir,
    sources: Sources,
    pub(crate) renderer: Renderer,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let data = TempDir::new().unwrap();
        let sources = Sources::new(data.path());
        let renderer = Renderer::new(sources.clone(), Scripts::new("false", &[]), &data.path().join("render")).unwrap();
        Self { data, sources, renderer }
    }

    /// An upper-case name is a variable, one under `reposerver.` a parameter, and any other a key of `argocd-cm`.
    pub(crate) fn configure(&self, settings: &[(&str, &str)]) {
        let pick = |wanted: fn(&str) -> bool| -> StringMap {
            let picked = settings.iter().filter(|(key, _)| wanted(key));
            picked.map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
        };
        let settings = Arc::new(Settings::read(&SettingObjects {
            environment: pick(|key| key.starts_with("ARGOCD_")),
            params: pick(|key| key.starts_with("reposerver.")),
            cm: pick(|key| !key.starts_with("ARGOCD_") && !key.starts_with("reposerver.")),
            ..SettingObjects::default()
        }));
        self.sources.configure(settings.clone(), Arc::default());
        self.renderer.configure(settings);
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.data.path().join("render")
    }

    /// On another task, as the controller does it.
    pub(crate) async fn render(&self, app: &App) -> Result<Rendered, RenderError> {
        let (renderer, app) = (self.renderer.clone(), app.clone());
        let render = async move {
            let mut project = Project::default();
            project.metadata.name = app.project.as_str().into();
            let request = Request {
                name: &app.name,
                instance_name: &app.name,
                project: &Arc::new(project),
                permits_source: &|_| true,
                namespace: "retail",
                sources: &app.sources,
                revisions: &[],
                capabilities: &Arc::new(Capabilities::new("v1.34.3+vendor", app.api_versions.clone())),
                fresh_since: Instant::now(),
                hard: app.hard,
                patience: None,
                last_sync: Some(LastSync {
                    sources: &app.sources,
                    revisions: &app.synced,
                    source_types: &app.synced_types,
                }),
            };
            renderer.render(&request).await
        };
        tokio::spawn(render).await.unwrap()
    }

    pub(crate) async fn objects(&self, app: &App) -> Vec<Value> {
        self.render(app).await.unwrap().manifests().map(|manifest| manifest.body.to_value()).collect()
    }

    pub(crate) async fn names(&self, app: &App) -> Vec<String> {
        self.render(app).await.unwrap().manifests().map(|manifest| manifest.name.to_string()).collect()
    }

    /// The `data` of the app's only object.
    pub(crate) async fn data(&self, app: &App) -> Value {
        let mut objects = self.objects(app).await;
        assert_eq!(objects.len(), 1, "{objects:?}");
        objects[0]["data"].take()
    }

    pub(crate) async fn fails_with(&self, app: &App, expected: &str) -> RenderError {
        let error = self.render(app).await.expect_err(expected);
        assert!(error.message.contains(expected), "wanted {expected:?} in: {error}");
        assert!(!error.message.contains(self.scratch().to_str().unwrap()), "{error}");
        error
    }

    pub(crate) fn misses(&self) -> u64 {
        self.renderer.cache_counts().misses
    }
}

pub(crate) fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {data}\n")
}

pub(crate) fn chart(name: &str, more: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}")
}

/// A template that shows the chart's values.
pub(crate) fn shown(name: &str) -> String {
    config_map(name, "{{ omit .Values \"global\" | toJson }}")
}
