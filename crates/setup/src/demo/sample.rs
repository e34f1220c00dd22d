//! The Git repository that the demo deploys unless it is given another.

use std::fs;
use std::path::Path;

use super::DemoError;
use super::children::Children;

macro_rules! files {
    ($($path:literal,)*) => {
        [$(($path, include_str!(concat!("../../sample/", $path)))),*]
    };
}

const FILES: [(&str, &str); 8] = files![
    "plain/banner.yaml",
    "plain/web.yaml",
    "kustomize/base/cache.yaml",
    "kustomize/base/kustomization.yaml",
    "kustomize/staging/kustomization.yaml",
    "helm/Chart.yaml",
    "helm/values.yaml",
    "helm/templates/worker.yaml",
];

/// The name and the directory of each app.
pub(super) const APPS: [(&str, &str); 3] = [("plain", "plain"), ("kustomize", "kustomize/staging"), ("helm", "helm")];

/// The repository has its own author, and no signing or hooks, so that anyone can commit to it as they are told to.
const GIT_STEPS: [&[&str]; 7] = [
    &["init", "--quiet", "--initial-branch=main"],
    &["config", "user.name", "trueup demo"],
    &["config", "user.email", "demo@example.invalid"],
    &["config", "commit.gpgsign", "false"],
    &["config", "core.hooksPath", ".git/hooks"],
    &["add", "--all", "--force"],
    &["commit", "--quiet", "--message", "Declare three apps"],
];

pub(super) async fn create(children: &Children, repository: &Path) -> Result<(), DemoError> {
    for (name, text) in FILES {
        let path = repository.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(repository)).and_then(|()| fs::write(&path, text));
        written.map_err(DemoError::io(format!("write {}", path.display())))?;
    }
    for step in GIT_STEPS {
        let mut git = children.command("git");
        // With these set, as in a Git hook, the steps would act on some other repository.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        let done = git.current_dir(repository).args(step).output().await.map_err(DemoError::io("run git"))?;
        if !done.status.success() {
            let output = String::from_utf8_lossy(&done.stderr).into_owned();
            return Err(DemoError::Ended { program: "git", status: done.status, output });
        }
    }
    Ok(())
}
