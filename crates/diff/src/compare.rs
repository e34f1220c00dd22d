//! The verdict: what an apply would change.

use serde_json::Value;
use trueup_model::names::TRACKING_ID;
use trueup_object::ObjectExt;

use crate::apply::{Apply, Inputs, Purpose};
use crate::differences::{self, Difference};
use crate::documents::live_content;
use crate::dry_run::{Sides, revert_webhooks};
use crate::stored::normalise;

/// Where the prediction comes from.
#[derive(Clone, Copy)]
pub enum Strategy<'a> {
    /// A three-way merge for a client-side apply, a structured merge for a server-side one.
    Local,
    /// The API server's answer to [`Apply::dry_run`].
    DryRun { answer: &'a Value, include_webhooks: bool },
}

/// The two sides of a comparison, normalised. Ignored fields are equal. A Secret's values are not masked.
pub struct Preview {
    pub live: Value,
    pub predicted: Value,
}

impl Apply<'_> {
    /// Empty if the object is in sync.
    pub fn compare(&self, strategy: Strategy) -> Vec<Difference> {
        let sides = self.predict(strategy);
        if sides.predicted == sides.live {
            return Vec::new();
        }
        let Preview { live, predicted } = self.normalised(sides);
        differences::between(&predicted, &live, self.schema.root())
    }

    pub fn preview(&self, strategy: Strategy) -> Preview {
        self.normalised(self.predict(strategy))
    }

    fn normalised(&self, Preview { live, predicted }: Preview) -> Preview {
        Preview { predicted: self.store(predicted, &live), live: self.store(live.clone(), &live) }
    }

    fn predict(&self, strategy: Strategy) -> Preview {
        let mut inputs = self.inputs(Purpose::Compare);
        inputs.documents().for_each(|document| self.normalise_known_fields(document));
        let merged = self.merge(&inputs, &self.ownership(&inputs.target));
        let mut predicted = match strategy {
            Strategy::Local => merged,
            Strategy::DryRun { answer, include_webhooks: true } => self.answer_content(answer, &inputs),
            Strategy::DryRun { answer, include_webhooks: false } => {
                let mut answer = self.answer_content(answer, &inputs);
                normalise(&mut answer, self.schema.root());
                let local = self.normalised(Preview { live: inputs.live.clone(), predicted: merged });
                let sides =
                    Sides { target: Some(&inputs.target), merged: Some(&local.predicted), live: Some(&local.live) };
                revert_webhooks(&mut answer, sides, self.schema.root());
                answer
            }
        };
        self.excuse_label_tracking(&mut predicted, &inputs);
        Preview { live: inputs.live, predicted }
    }

    fn answer_content(&self, answer: &Value, inputs: &Inputs) -> Value {
        let mut answer = live_content(answer, self.target, inputs.status);
        self.normalise_known_fields(&mut answer);
        self.take_ignored(&mut answer, &[], &inputs.live, Purpose::Compare);
        if self.ignores_aggregated_rules() {
            answer.map_at_mut(&[]).remove("rules");
        }
        answer
    }

    fn normalise_known_fields(&self, document: &mut Value) {
        self.rules.known_fields.iter().for_each(|field| field.normalise(document));
    }

    /// An object that was last synced under label tracking is in sync without the annotation, and with the label.
    /// Otherwise a change of tracking method would sync every app. Another app's annotation is a difference.
    fn excuse_label_tracking(&self, predicted: &mut Value, Inputs { live, target, .. }: &Inputs) {
        let Some(key) = &self.rules.former_tracking_label else { return };
        let Some(label) = live.label(key).filter(|label| !label.is_empty()) else { return };
        if live.annotation(TRACKING_ID).is_none() {
            predicted.map_at_mut(&["metadata", "annotations"]).remove(TRACKING_ID);
        }
        if target.label(key).is_none_or(str::is_empty) {
            predicted.set_label(key, label);
        }
    }
}
