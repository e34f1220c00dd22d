//! A path in a rule: `.status.phase`, `.status.nodes[].ready`, `.status.conditions[-1]`, `.metadata.labels[a.io/b]`.

use serde_json::Value;

pub(super) struct Path {
    text: &'static str,
    steps: Vec<Step>,
}

enum Step {
    Key(&'static str),
    /// Every item of a list, or value of a map.
    Each,
    Last,
}

impl Path {
    pub(super) fn parse(text: &'static str) -> Option<Self> {
        let (mut steps, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let step;
            (step, rest) = if let Some(inner) = rest.strip_prefix('[') {
                match inner.split_once(']')? {
                    ("", rest) => (Step::Each, rest),
                    ("-1", rest) => (Step::Last, rest),
                    (key, rest) => (Step::Key(key), rest),
                }
            } else {
                let inner = rest.strip_prefix('.')?;
                let (key, rest) = inner.split_at(inner.find(['.', '[']).unwrap_or(inner.len()));
                (Step::Key(Some(key).filter(|key| !key.is_empty() && !key.contains(' '))?), rest)
            };
            steps.push(step);
        }
        Some(Self { text, steps })
    }

    /// The values that are there and not null.
    pub(super) fn select<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        let mut found = Vec::new();
        walk(object, &self.steps, &mut found);
        found
    }

    /// As a message names it.
    pub(super) fn name(&self) -> &'static str {
        self.text.strip_prefix(".status.").unwrap_or_else(|| self.text.trim_start_matches('.'))
    }
}

fn walk<'a>(value: &'a Value, steps: &[Step], found: &mut Vec<&'a Value>) {
    match (steps.split_first(), value) {
        (_, Value::Null) => {}
        (None, _) => found.push(value),
        (Some((Step::Key(key), rest)), _) => walk(&value[*key], rest, found),
        (Some((Step::Each, rest)), Value::Array(items)) => items.iter().for_each(|item| walk(item, rest, found)),
        (Some((Step::Each, rest)), Value::Object(map)) => map.values().for_each(|item| walk(item, rest, found)),
        (Some((Step::Last, rest)), Value::Array(items)) => walk(items.last().unwrap_or(&Value::Null), rest, found),
        _ => {}
    }
}
