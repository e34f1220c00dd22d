//! `argocd-cm`, `argocd-cmd-params-cm`, `argocd-secret` and the environment, parsed once.
//!
//! Parsing never fails as a whole. A plain value that is unreadable keeps its default and is listed in
//! [`Settings::problems`]. A rule that is unreadable stays an error in its own place, and stops the apps that it touches:
//! dropping it could cause a write that it was there to prevent.

mod controller;
mod customizations;
mod exclusions;
mod reader;
mod render;
mod source;
#[cfg(test)]
mod tests;

pub use controller::*;
pub use customizations::*;
pub use exclusions::*;
use reader::Reader;
pub use reader::SettingProblem;
pub use render::*;
pub use source::*;

use crate::{SecretData, StringMap, names};

/// What the settings are read from.
#[derive(Clone, Debug, Default)]
pub struct SettingObjects {
    pub cm: StringMap,
    pub params: StringMap,
    pub secret: SecretData,
    pub environment: StringMap,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub controller: ControllerSettings,
    pub customizations: Customizations,
    pub exclusions: Result<Exclusions, SettingProblem>,
    pub source: SourceSettings,
    pub render: RenderSettings,
    /// Values that are unreadable, so that their defaults are in force.
    pub problems: Vec<SettingProblem>,
    /// Keys that have no effect.
    pub unsupported: Vec<SettingProblem>,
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
        let unsupported = |(place, key): (_, &str)| SettingProblem {
            place,
            key: key.to_owned(),
            problem: "trueup does not support this setting".to_owned(),
        };
        Self {
            controller: ControllerSettings::read(&mut readers),
            customizations: Customizations::read(&mut readers.cm),
            exclusions: Exclusions::read(&mut readers.cm),
            source: SourceSettings::read(&mut readers, &objects.secret),
            render: RenderSettings::read(&mut readers),
            // These two come last, when everything has been read.
            unsupported: readers.cm.unread().chain(readers.params.unread()).map(unsupported).collect(),
            problems: [readers.cm.problems, readers.params.problems].concat(),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(&SettingObjects::default())
    }
}
