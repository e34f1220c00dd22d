//! The file of saved logins, which the `argocd` CLI reads and writes too.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use trueup_object::{ObjectExt, yaml};

use super::flags::split_address;
use crate::edit::Edit;
use crate::input;
use crate::output::cell;

pub(super) struct Config {
    path: PathBuf,
    content: Value,
}

#[derive(Default)]
pub(super) struct Tokens {
    pub(super) auth: String,
    pub(super) refresh: String,
}

/// A context, with the entries that it refers to.
pub(super) struct Saved {
    pub(super) name: String,
    pub(super) server: Value,
    pub(super) user: String,
    pub(super) tokens: Tokens,
}

impl Config {
    pub(super) fn read(path: Option<&Path>) -> Result<Self> {
        let path = path.map(Path::to_owned).or_else(usual_path).context("there is no home directory: give --config")?;
        let mut content = serde_json::Map::new();
        if path.exists() {
            // Only the line is told, since the problem may quote a token.
            content = match yaml::decode(&input::file(&path)?) {
                Ok(content) => content,
                Err(error) => bail!("cannot read {} at line {}: mend or remove it", path.display(), error.line),
            };
        }
        Ok(Self { path, content: content.into() })
    }

    /// The named context, or else the current one. Given an `address`, only a context for that server will do.
    pub(super) fn context(&self, name: Option<&str>, address: Option<&str>) -> Result<Option<Saved>> {
        let fits = |context: &&Value| address.is_none_or(|address| context["server"] == split_address(address).0);
        let all = self.content.list_at(&["contexts"]);
        let found = match name {
            Some(name) => match self.entry("contexts", "name", name) {
                Some(context) if fits(&context) => Some(context),
                Some(_) => bail!("the context {name} is not for the server that --server or ARGOCD_SERVER gives"),
                None => {
                    let names: Vec<_> = all.iter().map(|context| context.text_at(&["name"])).collect();
                    bail!("{} has no context {name}, only {names:?}", self.path.display());
                }
            },
            None => {
                let current = self.entry("contexts", "name", self.content.text_at(&["current-context"]));
                current.filter(fits).or_else(|| address.and(all.iter().find(fits)))
            }
        };
        Ok(found.map(|context| {
            let (address, user) = (context.text_at(&["server"]), context.text_at(&["user"]));
            let token = |key: &str| self.entry("users", "name", user).map(|it| cell(it, &[key])).unwrap_or_default();
            Saved {
                name: cell(context, &["name"]),
                server: self.entry("servers", "server", address).cloned().unwrap_or_else(|| json!({"server": address})),
                user: user.to_owned(),
                tokens: Tokens { auth: token("auth-token"), refresh: token("refresh-token") },
            }
        }))
    }

    fn entry(&self, list: &str, key: &str, name: &str) -> Option<&Value> {
        self.content.list_at(&[list]).iter().find(|entry| entry[key] == name)
    }

    /// Also makes it the current one.
    pub(super) fn set_context(&mut self, name: &str, server: Value, tokens: &Tokens) {
        let address = server["server"].clone();
        let context = json!({"name": name, "server": address, "user": name});
        self.content.put_item(&["contexts"], Some(context), |entry| entry["name"] == name);
        self.content.put_item(&["servers"], Some(server), |entry| entry["server"] == address);
        self.content.put(&["current-context"], Some(name));
        self.set_tokens(name, tokens);
    }

    pub(super) fn set_tokens(&mut self, user: &str, tokens: &Tokens) {
        let mut entry = self.entry("users", "name", user).cloned().unwrap_or_else(|| json!({"name": user}));
        for (key, token) in [("auth-token", &tokens.auth), ("refresh-token", &tokens.refresh)] {
            entry.map_at_mut(&[]).remove(key);
            entry.put(&[key], Some(token.as_str()).filter(|token| !token.is_empty()));
        }
        self.content.put_item(&["users"], Some(entry), |entry| entry["name"] == user);
    }

    /// All at once, with mode 0600, and through a symbolic link rather than over it.
    pub(super) fn write(&self) -> Result<()> {
        let write = || {
            let path = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path))?;
            let directory = path.parent().unwrap_or(&path);
            fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(yaml::write(&self.content).as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn usual_path() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |path| env::home_dir().map(|home| home.join(path));
    let directory = variable("ARGOCD_CONFIG_DIR")
        .or_else(|| in_home(".argocd").filter(|older| older.exists()))
        .or_else(|| Some(variable("XDG_CONFIG_HOME")?.join("argocd")))
        .or_else(|| in_home(".config/argocd"));
    Some(directory?.join("config"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_found_only_for_the_server_that_it_was_saved_for() {
        let mut config = Config { path: PathBuf::new(), content: json!({}) };
        for name in ["test", "live"] {
            let tokens = Tokens { auth: format!("{name}-token"), ..Tokens::default() };
            config.set_context(name, json!({"server": format!("{name}.example")}), &tokens);
        }
        let token = |name, address| config.context(name, address).map(|it| it.map(|it| it.tokens.auth)).ok();
        assert_eq!(token(None, None), Some(Some("live-token".to_owned())));
        assert_eq!(token(Some("test"), None), Some(Some("test-token".to_owned())));
        assert_eq!(token(None, Some("https://test.example/")), Some(Some("test-token".to_owned())));
        assert_eq!(token(None, Some("other.example")), Some(None));
        assert_eq!(token(Some("live"), Some("other.example")), None);
        assert_eq!(token(Some("absent"), None), None);
    }
}
