//! Reads typed values out of one ConfigMap, and remembers which keys were read and which could not be.

use std::{collections::BTreeSet, fmt::Display, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::Value;
use trueup_object::yaml;

use crate::{StringMap, duration, fields};

const ENVIRONMENT: &str = "environment";

/// A setting that is not in force.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{place}: {key}: {problem}")]
pub struct SettingProblem {
    /// A ConfigMap's name, or `environment`.
    pub place: &'static str,
    pub key: String,
    pub problem: String,
}

/// Each getter returns None for a value that is absent, blank or unreadable. An unreadable one becomes a problem.
pub(super) struct Reader<'a> {
    place: &'static str,
    data: &'a StringMap,
    environment: &'a StringMap,
    read: BTreeSet<&'a str>,
    pub(super) problems: Vec<SettingProblem>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(place: &'static str, data: &'a StringMap, environment: &'a StringMap) -> Self {
        Self { place, data, environment, read: BTreeSet::new(), problems: Vec::new() }
    }

    /// A key of the ConfigMap.
    pub(super) fn key<'r>(&'r mut self, key: &'r str) -> Setting<'r, 'a> {
        self.key_or_variable(key, "")
    }

    /// A variable of the process, for which there is no key.
    pub(super) fn variable<'r>(&'r mut self, variable: &'r str) -> Setting<'r, 'a> {
        self.key_or_variable("", variable)
    }

    /// A key that Argo CD's pods receive as a variable. The key wins, as it can change while we run.
    pub(super) fn key_or_variable<'r>(&'r mut self, key: &'r str, variable: &'r str) -> Setting<'r, 'a> {
        let entry = self.data.get_key_value(key);
        let names = entry.into_iter().chain(self.environment.get_key_value(variable));
        self.read.extend(names.map(|(name, _)| name.as_str()));
        let (place, key, value) = match entry.filter(|(_, value)| !value.trim().is_empty()) {
            Some((_, value)) => (self.place, key, Some(value)),
            None => (ENVIRONMENT, variable, self.environment.get(variable)),
        };
        let value = value.map(String::as_str).filter(|value| !value.trim().is_empty());
        Setting { problems: &mut self.problems, place, key, value }
    }

    /// Notes a problem that the caller has found in the value of a key.
    pub(super) fn report(&mut self, key: &str, error: impl Display) {
        let problem = self.key(key).problem(error);
        self.problems.push(problem);
    }

    /// The keys that start with `prefix`, whole. They count as read once they are passed to [`Reader::key`].
    pub(super) fn keys_under(&self, prefix: &str) -> Vec<&'a str> {
        self.data.keys().map(String::as_str).filter(|key| key.starts_with(prefix)).collect()
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = (&'static str, &'a str, &'a str)> {
        let unread = self.data.iter().filter(|(key, _)| !self.read.contains(key.as_str()));
        unread.map(|(key, value)| (self.place, key.as_str(), value.as_str()))
    }
}

/// The `ARGOCD_*` variables that none of the readers has read.
pub(super) fn unread_variables<'a>(
    environment: &'a StringMap,
    readers: &[&Reader<'_>],
) -> Vec<(&'static str, &'a str, &'a str)> {
    // Kubernetes sets the first kind for each Service in the namespace. The others are the client commands'.
    let is_no_setting = |name: &str| {
        ["_SERVICE_HOST", "_PORT_"].iter().any(|part| name.contains(part))
            || name.ends_with("_PORT")
            || matches!(name, "ARGOCD_SERVER" | "ARGOCD_AUTH_TOKEN" | "ARGOCD_OPTS")
    };
    let names =
        environment.keys().map(String::as_str).filter(|name| name.starts_with("ARGOCD_") && !is_no_setting(name));
    names
        .filter(|name| readers.iter().all(|reader| !reader.read.contains(name)))
        .map(|name| (ENVIRONMENT, name, environment[name].as_str()))
        .collect()
}

pub(super) struct Setting<'r, 'a> {
    problems: &'r mut Vec<SettingProblem>,
    place: &'static str,
    key: &'r str,
    value: Option<&'a str>,
}

impl<'a> Setting<'_, 'a> {
    pub(super) fn is_set(&self) -> bool {
        self.value.is_some()
    }

    pub(super) fn text(self) -> Option<&'a str> {
        self.value.map(str::trim)
    }

    /// Comma-separated.
    pub(super) fn list(self) -> Option<Vec<String>> {
        let items = self.value?.split(',').map(str::trim).filter(|item| !item.is_empty());
        Some(items.map(str::to_owned).collect())
    }

    pub(super) fn parse<T, E: Display>(self, parse: impl FnOnce(&'a str) -> Result<T, E>) -> Option<T> {
        let outcome = parse(self.value?.trim()).map_err(|error| self.problem(error));
        outcome.map_err(|problem| self.problems.push(problem)).ok()
    }

    pub(super) fn flag(self) -> Option<bool> {
        self.parse(|text| match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err("expected true or false"),
        })
    }

    /// For a switch that guards something, where a value that cannot be read must not mean the default.
    pub(super) fn guard(self, default: bool, if_unreadable: bool) -> bool {
        if self.is_set() { self.flag().unwrap_or(if_unreadable) } else { default }
    }

    pub(super) fn number(self) -> Option<u64> {
        self.parse(str::parse)
    }

    /// A Kubernetes quantity, such as `10M` or `1.5Gi`.
    pub(super) fn bytes(self) -> Option<u64> {
        self.parse(|text| {
            let (text, base) = text.strip_suffix('i').map_or((text, 1000_f64), |text| (text, 1024.0));
            let mut units = ["k", "M", "G", "T", "P"].into_iter().zip(1..).chain([("K", 1), ("", 0)]);
            let size =
                units.find_map(|(unit, power)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * base.powi(power)));
            size.filter(|size| *size >= 0.0).map(|size| size as u64).ok_or("expected a size such as 10M or 1Gi")
        })
    }

    pub(super) fn duration(self) -> Option<Duration> {
        self.parse(duration::parse)
    }

    /// For a rule that must not be dropped when it is unreadable: the caller keeps the problem in the rule's place.
    pub(super) fn yaml_rule<T: DeserializeOwned + Default>(self) -> Result<T, SettingProblem> {
        let written: Value = yaml::decode(self.value.unwrap_or_default()).map_err(|error| self.problem(error))?;
        if written.is_null() {
            return Ok(T::default());
        }
        let (rule, unknown) = fields::read("", written).map_err(|error| self.problem(error))?;
        for field in unknown {
            self.problems.push(self.problem(format!("trueup does not know the field {field}")));
        }
        Ok(rule)
    }

    /// For another program's configuration, of which we read a part.
    pub(super) fn foreign_yaml<T: DeserializeOwned + Default>(self) -> Result<T, SettingProblem> {
        yaml::decode(self.value.unwrap_or_default()).map_err(|error| self.problem(error))
    }

    pub(super) fn problem(&self, error: impl Display) -> SettingProblem {
        SettingProblem { place: self.place, key: self.key.to_owned(), problem: error.to_string() }
    }
}
