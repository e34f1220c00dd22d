//! The rule tables in `rules/`, whose language the README of this crate describes. The first rule that holds decides.
//! If none does, the operator is taken to be still at work.

mod parse;
mod path;
mod predicate;

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;
use trueup_model::{Health, HealthStatus};

use self::path::Path;
use self::predicate::{Evidence, Predicate};
use crate::status::{condition, conditions, progressing};

const TABLES: [&str; 7] = [
    include_str!("../rules/kubernetes.rules"),
    include_str!("../rules/cloud.rules"),
    include_str!("../rules/data.rules"),
    include_str!("../rules/delivery.rules"),
    include_str!("../rules/network.rules"),
    include_str!("../rules/observability.rules"),
    include_str!("../rules/platform.rules"),
];

static INDEX: LazyLock<Index> =
    LazyLock::new(|| parse::tables(&TABLES).expect("the tables are compiled in, and a test parses them"));

#[derive(Default)]
struct Index {
    /// Positions in `rules`, by group and kind. A kind may be `*`, and a group `*.suffix`, kept here as `.suffix`.
    kinds: HashMap<(&'static str, &'static str), usize>,
    rules: Vec<Rules>,
}

#[derive(Default)]
pub(crate) struct Rules(Vec<Rule>);

struct Rule {
    status: HealthStatus,
    all_of: Vec<Predicate>,
    message: Message,
}

enum Message {
    /// What the first predicate found, with the status's own message.
    Found,
    /// What the first predicate found, with this field.
    FoundWith(Path),
    Fixed(&'static str),
}

/// The kind's own rules, else those of its group, else those of the longest suffix of its group.
pub(crate) fn rules_for(group: &str, kind: &str) -> Option<&'static Rules> {
    let suffixes = group.match_indices('.').map(|(dot, _)| &group[dot..]);
    let mut keys = [group].into_iter().chain(suffixes).flat_map(|group| [(group, kind), (group, "*")]);
    let kinds: &HashMap<(&str, &str), usize> = &INDEX.kinds;
    INDEX.rules.get(keys.find_map(|key| kinds.get(&key).copied())?)
}

impl Rules {
    pub(crate) fn judge(&self, object: &Value) -> Health {
        self.0.iter().find_map(|rule| rule.apply(object)).unwrap_or_else(|| progressing(last_report(object)))
    }
}

impl Rule {
    fn apply(&self, object: &Value) -> Option<Health> {
        let mut found = Evidence::None;
        for predicate in &self.all_of {
            let evidence = predicate.test(object)?;
            if matches!(found, Evidence::None) {
                found = evidence;
            }
        }
        let detail = match &self.message {
            Message::Fixed(text) => return Some(Health::new(self.status, *text)),
            Message::FoundWith(path) => path.select(object).into_iter().find_map(first_text),
            Message::Found if matches!(found, Evidence::Condition(_)) => None,
            Message::Found => own_message(object),
        };
        let message = match (found.describe(), detail) {
            (Some(found), Some(detail)) => format!("{found}: {detail}"),
            (Some(found), None) => found,
            (None, Some(detail)) => detail.to_owned(),
            (None, None) if self.status == HealthStatus::Healthy => String::new(),
            (None, None) => last_report(object),
        };
        Some(Health::new(self.status, message))
    }
}

/// Whatever the operator last said, for when no rule has anything better.
fn last_report(object: &Value) -> String {
    let unmet = condition(object, "Ready")
        .or_else(|| conditions(object).find(|condition| !condition.is_true() && !condition.message().is_empty()));
    let state = || {
        let mut fields = ["phase", "state", "status"].into_iter();
        fields.find_map(|field| Some(format!("{field} is {}", first_text(&object["status"][field])?)))
    };
    let report = own_message(object).map(str::to_owned).or_else(|| unmet.map(|unmet| unmet.describe())).or_else(state);
    report.unwrap_or_else(|| "Waiting for the controller to report that it is ready".into())
}

fn own_message(object: &Value) -> Option<&str> {
    let fields = ["message", "error", "errorMessage", "failureMessage", "reason"];
    fields.into_iter().find_map(|field| first_text(&object["status"][field]))
}

fn first_text(value: &Value) -> Option<&str> {
    value.as_str().or_else(|| value[0].as_str()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tables_parse() {
        assert_eq!(super::parse::tables(&super::TABLES).err(), None);
    }
}
