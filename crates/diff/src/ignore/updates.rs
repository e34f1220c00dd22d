//! `ignoreResourceUpdates`: which changes to a live object are worth a comparison.

use std::hash::{Hash, Hasher};

use serde_json::Value;
use trueup_model::Settings;
use trueup_object::{Digest, GroupKind};

use super::{Mask, Path, Selectors};
use crate::rules::ignores_status;

/// The fields of one kind whose changes are of no interest.
#[derive(Clone, Debug)]
pub struct UpdateRules(Selectors);

impl UpdateRules {
    pub fn select(kind: &GroupKind, settings: &Settings) -> Self {
        let options = &settings.customizations.compare;
        let mut selectors = Selectors::default();
        selectors.add(&["resourceVersion", "generation", "managedFields"].map(|name| format!("/metadata/{name}")), &[]);
        if !settings.controller.ignore_resource_updates {
            return Self(selectors);
        }
        for entry in settings.customizations.covering(kind) {
            let differences = options.ignore_differences_on_resource_updates.then_some(&entry.ignore_differences);
            for fields in [&entry.ignore_resource_updates].into_iter().chain(differences) {
                selectors.add(&fields.json_pointers, &fields.jq_path_expressions);
            }
        }
        if options.ignore_differences_on_resource_updates && ignores_status(options, kind) {
            selectors.add(&["/status".to_owned()], &[]);
        }
        Self(selectors)
    }

    /// The jq expressions that need the worker. Leaving them out is safe: more updates count.
    pub fn worker_expressions(&self) -> &[String] {
        &self.0.for_worker
    }

    /// Stays the same while only ignored fields change. `selected` is what the worker found in `live`.
    pub fn digest(&self, live: &Value, selected: &[Path]) -> Digest {
        Digest::of(&Without(live, &self.0.mask(live, selected)))
    }
}

struct Without<'a>(&'a Value, &'a Mask);

impl Hash for Without<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mut count = 0_usize;
        let mut part = |name: Option<&String>, value, mask: &Mask| {
            if !mask.is_whole() {
                count += 1;
                (name, Without(value, mask)).hash(state);
            }
        };
        match *self {
            Self(Value::Object(fields), mask) => {
                fields.iter().for_each(|(name, value)| part(Some(name), value, mask.field(name)));
            }
            Self(Value::Array(items), mask) if !mask.is_empty() => {
                items.iter().enumerate().for_each(|(index, item)| part(None, item, mask.item(index)));
            }
            Self(Value::Array(items), mask) => items.iter().for_each(|item| part(None, item, mask)),
            Self(scalar, _) => return scalar.hash(state),
        }
        (self.0.is_array(), count).hash(state);
    }
}
