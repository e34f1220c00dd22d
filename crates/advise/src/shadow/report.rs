//! What `trueup shadow` prints: JSON by `Serialize`, and text by `Display`. The gravest comes first in both.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;
use trueup_model::AppKey;
use trueup_object::ObjectKey;

use super::fields::Field;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub applications: Vec<Entry>,
    pub application_sets: Vec<Entry>,
    pub unsupported_settings: Vec<ReportedSetting>,
    pub needless_settings: Vec<ReportedSetting>,
    pub warnings: Vec<String>,
}

/// An app or a set.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub namespace: String,
    pub agrees: bool,
    pub differences: Vec<Difference>,
    pub warnings: Vec<String>,
}

/// What a difference would do after a takeover, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// trueup would write what Argo CD would not.
    Write,
    /// There is no verdict of ours, so a write cannot be ruled out.
    Unknown,
    /// Only what is reported would change.
    Status,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub effect: Effect,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "by_parts")]
    pub resource: Option<ObjectKey>,
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ReportedSetting {
    #[serde(rename = "where")]
    pub place: String,
    pub key: String,
    pub reason: String,
}

fn by_parts<S: Serializer>(key: &Option<ObjectKey>, serializer: S) -> Result<S::Ok, S::Error> {
    let parts = |ObjectKey { group, kind, namespace, name }: &ObjectKey| serde_json::json!({"group": group, "kind": kind, "namespace": namespace, "name": name});
    key.as_ref().map(parts).serialize(serializer)
}

impl Difference {
    pub(super) fn new(effect: Effect, message: impl Into<String>) -> Self {
        Self { effect, resource: None, message: message.into(), fields: Vec::new() }
    }
}

impl Entry {
    pub(super) fn new(key: &AppKey, mut differences: Vec<Difference>, warnings: Vec<String>) -> Self {
        differences.sort_by_key(|difference| difference.effect);
        let (name, namespace) = (key.name.to_string(), key.namespace.to_string());
        Self { name, namespace, agrees: differences.is_empty(), differences, warnings }
    }

    pub(super) fn has(&self, effect: Effect) -> bool {
        self.differences.iter().any(|difference| difference.effect == effect)
    }

    fn gravest(&self) -> Option<Effect> {
        self.differences.first().map(|difference| difference.effect)
    }
}

impl Report {
    pub(super) fn new(
        mut applications: Vec<Entry>,
        mut application_sets: Vec<Entry>,
        mut unsupported_settings: Vec<ReportedSetting>,
        needless_settings: Vec<ReportedSetting>,
        warnings: Vec<String>,
    ) -> Self {
        for entries in [&mut applications, &mut application_sets] {
            entries.sort_by_cached_key(|it| (it.agrees, it.gravest(), it.namespace.clone(), it.name.clone()));
        }
        unsupported_settings.sort();
        unsupported_settings.dedup();
        Self { applications, application_sets, unsupported_settings, needless_settings, warnings }
    }

    /// Whether a takeover is known to write nothing that Argo CD would not.
    pub fn is_safe(&self) -> bool {
        !self.has(Effect::Write) && !self.has(Effect::Unknown)
    }

    fn has(&self, effect: Effect) -> bool {
        self.applications.iter().chain(&self.application_sets).any(|entry| entry.has(effect))
    }

    fn summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conclusion = match () {
            () if self.has(Effect::Write) => "A takeover would write what Argo CD would not.",
            () if self.has(Effect::Unknown) => "Not everything could be compared, so a write cannot be ruled out.",
            () => "A takeover would write nothing that Argo CD would not.",
        };
        writeln!(f, "{conclusion}\n")?;
        for (title, entries) in [("Applications", &self.applications), ("ApplicationSets", &self.application_sets)] {
            let count = |effect| entries.iter().filter(|entry| entry.gravest() == effect).count();
            let [writes, unknown, status] = [Effect::Write, Effect::Unknown, Effect::Status].map(Some).map(count);
            let (agree, all) = (count(None), entries.len());
            write!(f, "{title}: {agree} of {all} agree")?;
            for (count, what) in [(writes, "with writes"), (unknown, "not compared"), (status, "with another status")] {
                if count > 0 {
                    write!(f, ", {count} {what}")?;
                }
            }
            writeln!(f)?;
        }
        writeln!(f, "Unsupported settings: {}", self.unsupported_settings.len())?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {}", plain(warning)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary(f)?;
        let apps = self.applications.iter().map(|entry| ("Application", entry));
        let mut entries: Vec<_> =
            self.application_sets.iter().map(|entry| ("ApplicationSet", entry)).chain(apps).collect();
        entries.retain(|(_, entry)| !entry.agrees || !entry.warnings.is_empty());
        entries.sort_by_key(|(_, entry)| (entry.agrees, entry.gravest()));
        for (kind, Entry { namespace, name, differences, warnings, .. }) in entries {
            writeln!(f, "\n{kind} {namespace}/{name}")?;
            differences.iter().try_for_each(|difference| write!(f, "{difference}"))?;
            warnings.iter().try_for_each(|warning| writeln!(f, "  warning  {}", plain(warning)))?;
        }
        for (title, settings) in [("Unsupported", &self.unsupported_settings), ("Needless", &self.needless_settings)] {
            if !settings.is_empty() {
                writeln!(f, "\n{title} settings")?;
            }
            for ReportedSetting { place, key, reason } in settings {
                writeln!(f, "  {}", plain(&format!("{place}: {key}: {reason}")))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = format!("{:?}", self.effect).to_lowercase();
        let resource = self.resource.as_ref().map(|key| format!("{key}: ")).unwrap_or_default();
        writeln!(f, "  {effect:7}  {}", plain(&(resource + &self.message)))?;
        let shown =
            |value: &Value| if value.is_null() { "nothing".to_owned() } else { format!("{:.120}", value.to_string()) };
        for Field { path, live, desired, cause } in &self.fields {
            writeln!(f, "{:13}{}", "", plain(&format!("{path}: {} -> {}", shown(live), shown(desired))))?;
            cause.iter().try_for_each(|cause| writeln!(f, "{:15}{cause}", ""))?;
        }
        Ok(())
    }
}

/// On one line, and with nothing that steers a terminal.
fn plain(text: &str) -> String {
    text.split(char::is_control).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}
