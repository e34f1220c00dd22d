//! Tools quote their input when they fail, and the message becomes a condition. This takes what is secret out again.

mod manifests;
mod values;

use std::{cell::RefCell, collections::HashSet, fs, path::Path};

use serde_json::{Value, json};
use trueup_object::{mask, yaml};
use trueup_source::GitEnvironment;

use self::values::Named;

const MAX_FILE: u64 = 4 << 20;

#[derive(Default)]
pub(crate) struct Secrets {
    /// What goes into a Secret.
    certain: Vec<Value>,
    named: Named,
}

impl Secrets {
    /// From the files below `directory`. None outside `root` is read. Blocks.
    pub(crate) fn of_files(root: &Path, directory: &Path) -> Self {
        let (mut secrets, mut pending) = (Self::default(), vec![directory.to_owned()]);
        let mentioned = RefCell::new(HashSet::new());
        while let Some(directory) = pending.pop() {
            // Once, or a file that is named a thousand times would be kept as often.
            let neighbour = |path: &str| {
                let real = directory.join(path).canonicalize().ok();
                real.filter(|real| mentioned.borrow_mut().insert(real.clone()))
                    .map(|real| read(root, &real))
                    .unwrap_or_default()
            };
            for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => pending.push(entry.path()),
                    Ok(kind) if kind.is_file() => {
                        let text = read(root, &entry.path());
                        manifests::in_text(&text, &neighbour, &mut secrets.certain);
                        secrets.named.add_file(&entry.file_name().to_string_lossy(), &text);
                    }
                    _ => {}
                }
            }
        }
        secrets
    }

    /// Helm's parameters, or a plugin's variables.
    pub(crate) fn with(mut self, pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        pairs.into_iter().for_each(|(name, value)| self.named.add(name.as_ref(), value.as_ref()));
        self
    }

    /// The credentials of a tool that may run `git`.
    pub(crate) fn with_git(mut self, git: Option<&GitEnvironment>) -> Self {
        self.certain.extend(git.iter().flat_map(|git| git.secrets()).map(|secret| secret.expose().into()));
        self.with(git.iter().flat_map(|git| git.variables()).cloned())
    }

    pub(crate) fn mask(&self, message: &str) -> String {
        let values = json!([self.certain, self.named.secrets()]);
        mask::secret_values(message, [&json!({"apiVersion": "v1", "kind": "Secret", "stringData": values})])
    }
}

/// Which words come out masked would tell what a file outside the root holds.
fn read(root: &Path, path: &Path) -> String {
    let is_inside = |real: &Path| root.canonicalize().is_ok_and(|root| real.starts_with(root));
    let is_small = |real: &Path| fs::metadata(real).is_ok_and(|about| about.is_file() && about.len() <= MAX_FILE);
    let real = path.canonicalize().ok().filter(|real| is_inside(real) && is_small(real));
    let bytes = real.and_then(|real| fs::read(real).ok()).unwrap_or_default();
    yaml::text(&bytes).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_outside_the_root_decides_nothing() {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("root");
        fs::create_dir(&root).unwrap();
        fs::write(home.path().join("outside.env"), "a=canary").unwrap();
        fs::write(root.join("inside.env"), "a=hunter2").unwrap();
        fs::write(root.join("kustomization.yaml"), "secretGenerator: [{envs: [inside.env, ../outside.env]}]").unwrap();
        assert_eq!(Secrets::of_files(&root, &root).mask("hunter2 canary"), format!("{} canary", mask::MASK));
    }
}
