//! Helm's values and a plugin's variables. Nothing declares which are secret, so their names and their use decide.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use trueup_object::yaml;

use crate::kustomize::KUSTOMIZATIONS;

const TELLING: [&str; 6] = ["password", "passwd", "passphrase", "secret", "token", "credential"];
/// The endings of names that only point to a secret.
const HARMLESS: [&str; 7] = ["name", "namespace", "ref", "path", "file", "type", "existingsecret"];
/// A shorter value would take parts of ordinary words with it.
const SHORTEST: usize = 4;

#[derive(Default)]
pub(super) struct Named {
    /// Each value, after its dotted path in lower case.
    values: Vec<(String, String)>,
    /// The paths that the templates of Secrets read.
    read_by_secrets: HashSet<String>,
}

impl Named {
    pub(super) fn add(&mut self, path: &str, value: &str) {
        if value.len() >= SHORTEST && !matches!(value, "true" | "false" | "null") {
            self.values.push((path.to_lowercase(), value.to_owned()));
        }
    }

    pub(super) fn add_file(&mut self, name: &str, text: &str) {
        static SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^kind: *["']?Secret["']?\s"#));
        static READ: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.Values\.([A-Za-z0-9_.]+)"));
        let contents = ["\ndata:", "\nstringData:"].iter().filter_map(|field| text.find(field)).min();
        if let Some(start) = contents.filter(|_| SECRET.is_match(text)) {
            self.read_by_secrets.extend(READ.captures_iter(&text[start..]).map(|found| found[1].to_lowercase()));
        }
        if name.ends_with(".yaml") || name.ends_with(".yml") || KUSTOMIZATIONS.contains(&name) {
            for yaml::Document { value, .. } in yaml::documents(text).flatten() {
                let is_values = value.get("kind").is_none() && !KUSTOMIZATIONS.contains(&name);
                self.add_tree("", if is_values { &value } else { &value["helmCharts"] });
            }
        }
    }

    fn add_tree(&mut self, path: &str, value: &Value) {
        match value {
            Value::Object(fields) => {
                // As in a container's `env`.
                let label = fields.get("name").and_then(Value::as_str).filter(|_| fields.contains_key("value"));
                for (key, value) in fields {
                    let step = label.filter(|_| key == "value").unwrap_or(key);
                    // A long path, once for each value below it, would be many times the size of its file.
                    self.add_tree(&format!("{path:.200}.{step:.100}"), value);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_tree(path, item)),
            Value::String(text) => self.add(path, text),
            other => self.add(path, &other.to_string()),
        }
    }

    pub(super) fn secrets(&self) -> Vec<&str> {
        let whole = self.values.iter().filter(|(path, _)| self.is_secret(path)).map(|(_, value)| value.as_str());
        whole.chain(self.values.iter().filter_map(|(_, value)| credential_in(value))).collect()
    }

    /// A subchart's template knows a value by the end of its path, and may read a whole block.
    fn is_secret(&self, path: &str) -> bool {
        let is_word = |step: &str| TELLING.iter().any(|word| step.contains(word));
        let (parents, name) = path.rsplit_once('.').unwrap_or(("", path));
        let is_telling = !parents.ends_with("secretkeys")
            && (name.ends_with("key") || is_word(name) || parents.split('.').any(|it| is_word(it) && !is_chart(it)));
        let is_read = |read: &String| format!(".{path}.").contains(&format!(".{read}."));
        (is_telling && !HARMLESS.iter().any(|ending| path.ends_with(ending)))
            || self.read_by_secrets.iter().any(is_read)
    }
}

/// Values stand under the name of their chart, and `sealed-secrets` says nothing about them.
fn is_chart(step: &str) -> bool {
    ["sealed-secrets", "external-secrets", "secrets-store", "-operator"].iter().any(|name| step.contains(name))
}

/// The password in a URL, or the token in a header.
fn credential_in(value: &str) -> Option<&str> {
    if value.starts_with("Authorization: ") {
        return value.rsplit(' ').next();
    }
    let (login, _) = value.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    Some(login.split_once(':')?.1)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_secret_by_its_name_its_form_or_its_use() {
        let values = "auth: {rootPassword: by-name, existingSecret: plain, passwordFile: plain, token: true}
secrets: {mail: by-parent, pin: 864209}
env: [{name: API_KEY, value: by-label}, {name: MODE, value: plain}]
database: {url: 'postgres://shop:by-form@db.invalid/shop'}
sealed-secrets: {fullnameOverride: plain, secretKeys: {userPasswordKey: plain}}
cache: {licence: {text: by-use}, image: plain}";
        let mut named = Named::default();
        named.add_file("values.yaml", values);
        named.add_file("s.yaml", "kind: Secret\nname: {{ .Values.image }}\ndata: {{ toYaml .Values.licence }}");
        named.add_file("kustomization.yaml", "secretGenerator: [{files: [plain]}]");
        named.add("GIT_CONFIG_VALUE_1", "Authorization: Bearer by-header");
        let mut found = named.secrets();
        found.sort_unstable();
        assert_eq!(found, ["864209", "by-form", "by-header", "by-label", "by-name", "by-parent", "by-use"]);
    }
}
