//! `argocd-cm`, `argocd-cmd-params-cm`, `argocd-rbac-cm`, `argocd-secret` and the environment, parsed once.
//!
//! Parsing never fails as a whole. A plain value that is unreadable keeps its default and is listed in
//! [`Settings::problems`]. A rule that is unreadable stays an error in its own place, and stops the apps that it touches:
//! dropping it could cause a write that it was there to prevent.

mod access;
mod catalog;
mod controller;
mod customizations;
mod exclusions;
mod forge;
mod reader;
mod render;
mod server;
mod sets;
mod source;
#[cfg(test)]
mod tests;
mod traces;

use std::collections::BTreeMap;

pub use access::*;
pub use catalog::{CLUSTER_SECRETS, needless};
pub use controller::*;
pub use customizations::*;
pub use exclusions::*;
pub use forge::*;
use reader::Reader;
pub use reader::SettingProblem;
pub use render::*;
pub use server::*;
pub use sets::*;
pub use source::*;
pub use traces::*;

use crate::{SecretData, StringMap, names};

/// What the settings are read from.
#[derive(Clone, Debug, Default)]
pub struct SettingObjects {
    pub cm: StringMap,
    pub params: StringMap,
    pub rbac: StringMap,
    pub secret: SecretData,
    /// The Secrets labelled as part of Argo CD, which a setting may refer to as `$name:key`.
    pub labelled_secrets: BTreeMap<String, SecretData>,
    pub dex_tls: SecretData,
    pub server_tls: SecretData,
    pub environment: StringMap,
}

impl SettingObjects {
    /// What follows a `$`: `key` is a value of `argocd-secret`, and `name:key` one of a labelled Secret.
    fn referenced(&self, reference: &str) -> Option<&str> {
        let found = match reference.split_once(':') {
            Some((secret, key)) => self.labelled_secrets.get(secret)?.text(key),
            None => self.secret.text(reference),
        };
        Some(found.trim()).filter(|found| !found.is_empty())
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub access: AccessSettings,
    pub controller: ControllerSettings,
    pub customizations: Customizations,
    pub exclusions: Result<Exclusions, SettingProblem>,
    pub forge: ForgeSettings,
    pub source: SourceSettings,
    pub render: RenderSettings,
    pub server: ServerSettings,
    pub sets: SetSettings,
    pub traces: Option<TraceSettings>,
    /// Values that are unreadable, so that their defaults are in force.
    pub problems: Vec<SettingProblem>,
    /// Keys that have no effect, apart from those that are needless here.
    pub unsupported: Vec<SettingProblem>,
    pub needless: Vec<SettingProblem>,
}

struct Readers<'a> {
    cm: Reader<'a>,
    params: Reader<'a>,
}

impl Settings {
    pub fn read(objects: &SettingObjects) -> Self {
        let mut readers = Readers {
            cm: Reader::new(names::SETTINGS_CONFIG_MAP, &objects.cm, &objects.environment),
            params: Reader::new(names::PARAMS_CONFIG_MAP, &objects.params, &objects.environment),
        };
        let mut rbac = Reader::new(names::RBAC_CONFIG_MAP, &objects.rbac, &objects.environment);
        Self {
            access: AccessSettings::read(&mut readers, &mut rbac, objects),
            controller: ControllerSettings::read(&mut readers),
            customizations: Customizations::read(&mut readers.cm),
            exclusions: Exclusions::read(&mut readers.cm),
            forge: ForgeSettings::read(&mut readers),
            source: SourceSettings::read(&mut readers, objects),
            render: RenderSettings::read(&mut readers),
            server: ServerSettings::read(&mut readers, objects),
            sets: SetSettings::read(&mut readers),
            traces: TraceSettings::read(&mut readers),
            // These three come last, when everything has been read.
            unsupported: readers.unread(&rbac, objects, catalog::complaint),
            needless: readers.unread(&rbac, objects, catalog::needless),
            problems: [readers.cm.problems, readers.params.problems, rbac.problems].concat(),
        }
    }
}

impl Readers<'_> {
    fn unread(
        &self,
        rbac: &Reader<'_>,
        objects: &SettingObjects,
        remark: fn(&'static str, &str, &str) -> Option<SettingProblem>,
    ) -> Vec<SettingProblem> {
        let keys = self.cm.unread().chain(self.params.unread()).chain(rbac.unread());
        let variables = reader::unread_variables(&objects.environment, &[&self.cm, &self.params]);
        keys.chain(variables).filter_map(|(place, key, value)| remark(place, key, value)).collect()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(&SettingObjects::default())
    }
}
