//! The parts of a status that most kinds share: conditions, counters and the observed generation.

use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::ObjectExt;

#[derive(Clone, Copy)]
pub(crate) struct Condition<'a>(pub &'a Value);

impl<'a> Condition<'a> {
    pub(crate) fn kind(self) -> &'a str {
        self.0.text_at(&["type"])
    }

    /// Some operators write a boolean.
    pub(crate) fn status(self) -> &'a str {
        match &self.0["status"] {
            Value::Bool(true) => "True",
            Value::Bool(false) => "False",
            other => other.as_str().unwrap_or_default(),
        }
    }

    pub(crate) fn is_true(self) -> bool {
        self.status() == "True"
    }

    pub(crate) fn reason(self) -> &'a str {
        self.0.text_at(&["reason"])
    }

    pub(crate) fn message(self) -> &'a str {
        self.0.text_at(&["message"])
    }

    /// Whether it was written for an earlier spec of `object`.
    pub(crate) fn is_stale(self, object: &Value) -> bool {
        lags(&self.0["observedGeneration"], object)
    }

    /// The operator's own words if there are any, else what the condition says.
    pub(crate) fn describe(self) -> String {
        match (self.message(), self.reason()) {
            ("", "") => format!("{} is {}", self.kind(), self.status()),
            ("", reason) => format!("{} is {}: {reason}", self.kind(), self.status()),
            (message, _) => message.to_owned(),
        }
    }

    pub(crate) fn verdict(self, status: HealthStatus) -> Health {
        Health::new(status, self.describe())
    }
}

pub(crate) fn conditions(object: &Value) -> impl Iterator<Item = Condition<'_>> {
    object.list_at(&["status", "conditions"]).iter().map(Condition)
}

pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> Option<Condition<'a>> {
    conditions(object).find(|condition| condition.kind() == kind)
}

pub(crate) fn true_condition<'a>(object: &'a Value, kind: &str) -> Option<Condition<'a>> {
    condition(object, kind).filter(|condition| condition.is_true())
}

/// A counter of the status. Kubernetes leaves out those that are zero.
pub(crate) fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or_default()
}

pub(crate) fn generation(object: &Value) -> i64 {
    object["metadata"]["generation"].as_i64().unwrap_or_default()
}

/// Whether `observed` is a generation before the object's. Not if either is absent.
pub(crate) fn lags(observed: &Value, object: &Value) -> bool {
    observed.as_i64().is_some_and(|observed| observed < generation(object))
}

pub(crate) fn is_stale(object: &Value) -> bool {
    lags(&object["status"]["observedGeneration"], object)
}

pub(crate) const UNOBSERVED: &str = "Waiting for the controller to observe the latest change";

pub(crate) fn healthy() -> Health {
    Health::new(HealthStatus::Healthy, "")
}

pub(crate) fn progressing(message: impl Into<String>) -> Health {
    Health::new(HealthStatus::Progressing, message)
}

/// Progressing while `have` is below `want`, with a message such as "Waiting: 1 of 3 replicas are ready".
pub(crate) fn short_of(have: i64, want: i64, what: &str) -> Option<Health> {
    (have < want).then(|| progressing(format!("Waiting: {have} of {want} {what}")))
}
