//! The crate as its callers see it, against real `git` and `gpg` and servers on loopback.

mod charts;
mod git;
mod host;
mod signatures;
mod snapshots;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use tempfile::TempDir;
use trueup_model::settings::SettingObjects;
use trueup_model::{CredentialObjects, Credentials, Settings, Source};

use crate::{Resolved, Snapshot, SourceError, Sources};

type Pairs<'a> = &'a [(&'a str, &'a str)];

struct Lab {
    home: TempDir,
    sources: Sources,
    credentials: CredentialObjects,
    settings: SettingObjects,
}

impl Lab {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let sources = Sources::new(&home.path().join("data"));
        Self { home, sources, credentials: CredentialObjects::default(), settings: SettingObjects::default() }
    }

    fn configure(&self) {
        self.sources.configure(Arc::new(Settings::read(&self.settings)), Arc::new(Credentials::new(&self.credentials)));
    }

    fn secret(&mut self, pairs: Pairs) {
        self.credentials.repositories.push(("secret".to_owned(), pairs.iter().copied().collect()));
        self.configure();
    }

    fn param(&mut self, key: &str, value: &str) {
        self.settings.params.insert(key.to_owned(), value.to_owned());
        self.configure();
    }

    fn repo(&self, name: &str) -> Repo {
        let repo = Repo(self.home.path().join("repos").join(name));
        fs::create_dir_all(&repo.0).unwrap();
        repo.git(&["init", "-q", "-b", "main"]);
        repo
    }

    async fn resolve_in(&self, project: &str, source: &Source) -> Result<Resolved, SourceError> {
        self.sources.resolve(source, &source.target_revision, project, Instant::now()).await
    }

    async fn snapshot(&self, source: &Source) -> Result<Snapshot, SourceError> {
        self.sources.snapshot(&self.resolve_in("default", source).await?).await
    }

    /// The file's text, or the error's.
    async fn read(&self, source: &Source, path: &str) -> String {
        let bytes = self.snapshot(source).await.and_then(|snapshot| snapshot.read(path));
        bytes.map_or_else(|error| error.to_string(), |bytes| String::from_utf8(bytes).unwrap())
    }

    fn requests(&self, kind: &str) -> u64 {
        self.sources.request_counts().iter().filter(|it| it.kind == kind).map(|it| it.count).sum()
    }
}

struct Repo(PathBuf);

impl Repo {
    fn url(&self) -> String {
        format!("file://{}", self.0.display())
    }

    fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=Lab", "-c", "user.email=lab@example.invalid"];
        run(Command::new("git")
            .current_dir(&self.0)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .args(identity)
            .args(arguments))
    }

    fn commit(&self, files: Pairs) -> String {
        write(&self.0, files);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "change"]);
        self.git(&["rev-parse", "HEAD"])
    }
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Content that starts with `->` makes a symlink.
fn write(directory: &Path, files: Pairs) {
    for (name, content) in files {
        let path = directory.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match content.strip_prefix("->") {
            Some(target) => symlink(target, path).unwrap(),
            None => fs::write(path, content).unwrap(),
        }
    }
}

fn at(url: &str, revision: &str) -> Source {
    Source { repo_url: url.to_owned(), target_revision: revision.to_owned(), ..Source::default() }
}

#[track_caller]
fn assert_says(message: impl ToString, wanted: &str) {
    let message = message.to_string();
    assert!(message.contains(wanted), "wanted {wanted:?} in: {message}");
}
