//! What a rule can ask of an object. Where a path leads to several values, one that fits is enough.

use std::borrow::Cow;

use serde_json::Value;
use trueup_model::glob;

use super::path::Path;
use crate::status::{Condition, UNOBSERVED, is_stale};

pub(super) enum Predicate {
    Not(Box<Predicate>),
    /// `status.observedGeneration` is behind.
    Stale,
    Condition(ConditionPattern),
    /// Is there, and is neither false nor empty.
    Set(Path),
    Equals(Path, Patterns),
    Differs(Path, Patterns),
    Below(Sum, Sum),
}

pub(super) struct ConditionPattern {
    pub list: Path,
    pub kind: Patterns,
    pub status: Patterns,
    pub reason: Patterns,
    pub age: Age,
}

/// Whether a condition must have been written for the object's current generation, or for an earlier one.
#[derive(Clone, Copy)]
pub(super) enum Age {
    Any,
    Current,
    Stale,
}

/// Globs, of which one must match.
pub(super) struct Patterns(pub Vec<&'static str>);

pub(super) struct Sum(pub Vec<Term>);

pub(super) enum Term {
    Number(i64),
    Total(Path),
    Count(Path),
}

/// What made a predicate hold.
pub(super) enum Evidence<'a> {
    None,
    Unobserved,
    Condition(Condition<'a>),
    Field(&'a Path, &'a Value),
    Shortfall((&'a Sum, i64), (&'a Sum, i64)),
}

impl Predicate {
    /// `None` if it does not hold.
    pub(super) fn test<'a>(&'a self, object: &'a Value) -> Option<Evidence<'a>> {
        let field = |path: &'a Path, fits: &dyn Fn(&Value) -> bool| {
            path.select(object).into_iter().find(|value| fits(value)).map(|value| Evidence::Field(path, value))
        };
        match self {
            Self::Not(inner) => inner.test(object).is_none().then_some(Evidence::None),
            Self::Stale => is_stale(object).then_some(Evidence::Unobserved),
            Self::Condition(pattern) => pattern.find(object),
            Self::Set(path) => field(path, &is_set),
            Self::Equals(path, patterns) => field(path, &|value| patterns.match_any(&text(value))),
            Self::Differs(path, patterns) => field(path, &|value| !patterns.match_any(&text(value))),
            Self::Below(left, right) => {
                let (have, want) = (left.value(object), right.value(object));
                (have < want).then_some(Evidence::Shortfall((left, have), (right, want)))
            }
        }
    }
}

impl ConditionPattern {
    fn find<'a>(&self, object: &'a Value) -> Option<Evidence<'a>> {
        let lists = self.list.select(object).into_iter().filter_map(Value::as_array);
        let mut fitting = lists.flatten().map(Condition).filter(|condition| {
            self.kind.match_any(condition.kind())
                && self.status.match_any(condition.status())
                && self.reason.match_any(condition.reason())
        });
        match self.age {
            Age::Any => fitting.next().map(Evidence::Condition),
            Age::Current => fitting.find(|condition| !condition.is_stale(object)).map(Evidence::Condition),
            Age::Stale => fitting.any(|condition| condition.is_stale(object)).then_some(Evidence::Unobserved),
        }
    }
}

impl Patterns {
    fn match_any(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| glob::matches(pattern, text))
    }
}

impl Sum {
    fn value(&self, object: &Value) -> i64 {
        let value = |term: &Term| match term {
            Term::Number(number) => *number,
            Term::Total(path) => path.select(object).into_iter().filter_map(Value::as_i64).fold(0, i64::saturating_add),
            Term::Count(path) => path.select(object).len() as i64,
        };
        self.0.iter().map(value).fold(0, i64::saturating_add)
    }

    fn describe(&self, value: i64) -> String {
        let name = |term: &Term| match term {
            Term::Number(_) => None,
            Term::Total(path) | Term::Count(path) => Some(path.name()),
        };
        match self.0.iter().filter_map(name).collect::<Vec<_>>().join(" + ") {
            names if names.is_empty() => value.to_string(),
            names => format!("{names} ({value})"),
        }
    }
}

impl Evidence<'_> {
    pub(super) fn describe(&self) -> Option<String> {
        match self {
            Self::None | Self::Field(_, Value::Array(_) | Value::Object(_)) => None,
            Self::Unobserved => Some(UNOBSERVED.to_owned()),
            Self::Condition(condition) => Some(condition.describe()),
            Self::Field(path, value) => Some(format!("{} is {}", path.name(), text(value))),
            Self::Shortfall((left, have), (right, want)) => {
                Some(format!("{} is below {}", left.describe(*have), right.describe(*want)))
            }
        }
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}
