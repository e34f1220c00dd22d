//! Actions: named changes to one live object, such as restarting a Deployment.
//!
//! Invariants:
//! - No I/O and no clock. An action yields [`Effect`]s, which the caller checks against the project and carries out.
//! - An action patches only the object that it was run on, and only the fields that it changed.

pub mod built_in;
pub mod scripted;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the user gave, by name.
pub type Arguments = BTreeMap<String, String>;

/// An entry of an object's menu.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Offer {
    pub name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<Parameter>,
    /// Advice for the menu: the action has nothing to do just now.
    pub disabled: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub icon_class: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// A merge patch for the object that the action was run on. It may include `status`.
    Patch(Value),
    Create(Value),
}

/// No message quotes a value of the object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ActionError {
    #[error("there is no such action for this kind")]
    Unknown,
    #[error("the parameter replicas must be a whole number, 0 or more")]
    Replicas,
    #[error("its script returned {0}")]
    Returned(&'static str),
}
