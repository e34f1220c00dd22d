//! `resource.customizations` and `resource.compareoptions`: rules for one kind, or for a pattern of kinds.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use trueup_object::{Digest, GroupKind, yaml};

use super::{Reader, SettingProblem};
use crate::glob;

const PREFIX: &str = "resource.customizations";

#[derive(Clone, Debug, Default)]
pub struct Customizations {
    pub entries: Vec<Customization>,
    pub compare: CompareOptions,
    /// Changes whenever any of this does.
    pub digest: Digest,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Customization {
    /// A glob.
    pub group: String,
    /// A glob.
    pub kind: String,
    pub health_lua: Option<String>,
    pub use_open_libs: bool,
    pub ignore_differences: IgnoredFields,
    pub ignore_resource_updates: IgnoredFields,
    pub known_type_fields: Vec<KnownTypeField>,
    /// Unreadable ones stop no sync: they are an error for whoever asks for an action.
    pub actions: Option<Result<ActionScripts, SettingProblem>>,
    /// Rules for these kinds that are unreadable. Apps with such objects must not write.
    pub problems: Vec<SettingProblem>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct IgnoredFields {
    pub json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
    pub managed_fields_managers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct KnownTypeField {
    /// A dotted path, such as `spec.template.spec`.
    pub field: String,
    /// Such as `core/Quantity` or `core/v1/PodSpec`.
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ActionScripts {
    #[serde(rename = "discovery.lua")]
    pub discovery: String,
    pub definitions: Vec<ActionScript>,
    pub merge_builtin_actions: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct ActionScript {
    pub name: String,
    #[serde(rename = "action.lua")]
    pub lua: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompareOptions {
    pub ignore_aggregated_roles: bool,
    pub ignore_resource_status_field: IgnoredStatus,
    pub ignore_differences_on_resource_updates: bool,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self {
            ignore_aggregated_roles: false,
            ignore_resource_status_field: IgnoredStatus::All,
            ignore_differences_on_resource_updates: true,
        }
    }
}

/// Whose `status` is left out of the comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "Value")]
pub enum IgnoredStatus {
    All,
    Crd,
    None,
}

impl TryFrom<Value> for IgnoredStatus {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value.as_str() {
            Some("all" | "") => Ok(Self::All),
            Some("crd") => Ok(Self::Crd),
            Some("none" | "off" | "false") => Ok(Self::None),
            // A bare `off` is a boolean in YAML.
            _ if value == false => Ok(Self::None),
            _ => Err("expected all, crd or none"),
        }
    }
}

/// An entry of the older single map, whose rules are YAML inside text.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MapEntry {
    #[serde(rename = "health.lua")]
    health_lua: Option<String>,
    #[serde(rename = "health.lua.useOpenLibs")]
    use_open_libs: bool,
    actions: String,
    ignore_differences: String,
    ignore_resource_updates: String,
    known_type_fields: Vec<KnownTypeField>,
}

impl Customization {
    pub fn covers(&self, kind: &GroupKind) -> bool {
        glob::matches(&self.kind, &kind.kind) && glob::matches(&self.group, &kind.group)
    }

    fn keep<T: Default>(&mut self, rule: Result<T, SettingProblem>) -> T {
        rule.map_err(|problem| self.problems.push(problem)).unwrap_or_default()
    }
}

impl Customizations {
    pub(super) fn read(cm: &mut Reader<'_>) -> Self {
        let mut all = Self::default();
        all.read_map(cm);
        all.read_keys(cm);
        match cm.key("resource.compareoptions").yaml_rule() {
            Ok(options) => all.compare = options,
            Err(problem) => all.entry("*", "*").problems.push(problem),
        }
        cm.problems.extend(all.entries.iter().filter_map(|entry| entry.actions.clone()?.err()));
        all.digest = Digest::of(&(&all.entries, &all.compare));
        all
    }

    pub fn covering<'a>(&'a self, kind: &GroupKind) -> impl Iterator<Item = &'a Customization> {
        self.entries.iter().filter(move |entry| entry.covers(kind))
    }

    /// The entry whose Lua judges this kind: the one that names it, else the first whose pattern covers it.
    pub fn health_script(&self, kind: &GroupKind) -> Option<&Customization> {
        self.closest(kind, |entry| entry.health_lua.is_some())
    }

    /// Chosen as the health script is.
    pub fn actions(&self, kind: &GroupKind) -> Result<Option<&ActionScripts>, &SettingProblem> {
        let entry = self.closest(kind, |entry| entry.actions.is_some());
        entry.and_then(|entry| entry.actions.as_ref()).map(Result::as_ref).transpose()
    }

    fn closest(&self, kind: &GroupKind, has: fn(&Customization) -> bool) -> Option<&Customization> {
        let candidates = self.covering(kind).filter(|entry| has(entry));
        candidates.min_by_key(|entry| entry.group != kind.group || entry.kind != kind.kind)
    }

    fn entry(&mut self, group: &str, kind: &str) -> &mut Customization {
        let found = self.entries.iter().position(|entry| entry.group == group && entry.kind == kind);
        let index = found.unwrap_or_else(|| {
            self.entries.push(Customization { group: group.into(), kind: kind.into(), ..Customization::default() });
            self.entries.len() - 1
        });
        &mut self.entries[index]
    }

    fn read_map(&mut self, cm: &mut Reader<'_>) {
        let map: BTreeMap<String, MapEntry> = match cm.key(PREFIX).yaml_rule() {
            Ok(map) => map,
            Err(problem) => return self.entry("*", "*").problems.push(problem),
        };
        for (name, written) in map {
            let (group, kind) = name.split_once('/').unwrap_or((if name == "*" { "*" } else { "" }, &name));
            let actions = (!written.actions.trim().is_empty()).then(|| {
                yaml::decode(&written.actions).map_err(|error| cm.key(PREFIX).problem(format!("{name}: {error}")))
            });
            let mut rule =
                |text| yaml::decode(text).map_err(|error| cm.key(PREFIX).problem(format!("{name}: {error}")));
            let entry = self.entry(group, kind);
            entry.ignore_differences = entry.keep(rule(&written.ignore_differences));
            entry.ignore_resource_updates = entry.keep(rule(&written.ignore_resource_updates));
            entry.health_lua = written.health_lua.filter(|script| !script.is_empty());
            entry.actions = actions;
            entry.use_open_libs = written.use_open_libs;
            entry.known_type_fields = written.known_type_fields;
        }
    }

    fn read_keys(&mut self, cm: &mut Reader<'_>) {
        let prefix = format!("{PREFIX}.");
        for key in cm.keys_under(&prefix) {
            let Some((rule, name)) = key[prefix.len()..].split_once('.') else { continue };
            let (group, kind) = if name == "all" { ("*", "*") } else { name.split_once('_').unwrap_or(("", name)) };
            let entry = self.entry(group, kind);
            match rule {
                "health" => entry.health_lua = cm.key(key).text().map(str::to_owned),
                "actions" => entry.actions = cm.key(key).is_set().then(|| cm.key(key).yaml_rule()),
                "useOpenLibs" => entry.use_open_libs = cm.key(key).flag().unwrap_or(false),
                "ignoreDifferences" => entry.ignore_differences = entry.keep(cm.key(key).yaml_rule()),
                "ignoreResourceUpdates" => entry.ignore_resource_updates = entry.keep(cm.key(key).yaml_rule()),
                "knownTypeFields" => entry.known_type_fields = entry.keep(cm.key(key).yaml_rule()),
                _ => {}
            }
        }
    }
}
