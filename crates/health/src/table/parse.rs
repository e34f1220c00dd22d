//! Reads the tables' text.

use trueup_model::HealthStatus;
use trueup_model::glob::Glob;

use super::path::Path;
use super::predicate::{Age, ConditionPattern, Patterns, Predicate, Sum, Term};
use super::{Index, Message, Rule, Rules};

type Text = &'static str;

/// The error is the line at fault.
pub(super) fn tables(tables: &[Text]) -> Result<Index, Text> {
    let mut index = Index::default();
    let lines = tables.iter().flat_map(|table| table.lines());
    for line in lines.filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        let added = if line.starts_with(' ') { add_rule(&mut index, line.trim()) } else { add_kinds(&mut index, line) };
        added.ok_or(line)?;
    }
    Ok(index)
}

/// Headings that follow one another share the rules below them.
fn add_kinds(index: &mut Index, line: Text) -> Option<()> {
    let (group, kinds) = line.split_once(": ")?;
    let group = if group == "core" { "" } else { group.trim_start_matches('*') };
    if index.rules.last().is_none_or(|rules| !rules.0.is_empty()) {
        index.rules.push(Rules::default());
    }
    let position = index.rules.len() - 1;
    kinds.split_whitespace().all(|kind| index.kinds.insert((group, kind), position).is_none()).then_some(())
}

fn add_rule(index: &mut Index, line: Text) -> Option<()> {
    let (line, message) = match line.split_once(" -> ") {
        None => (line, Message::Found),
        Some((line, path)) if path.starts_with('.') => (line, Message::FoundWith(Path::parse(path)?)),
        Some((line, text)) => (line, Message::Fixed(text)),
    };
    let (status, predicates) = line.split_once(' ')?;
    let status = match status {
        "Healthy" => HealthStatus::Healthy,
        "Suspended" => HealthStatus::Suspended,
        "Progressing" => HealthStatus::Progressing,
        "Missing" => HealthStatus::Missing,
        "Degraded" => HealthStatus::Degraded,
        "Unknown" => HealthStatus::Unknown,
        _ => return None,
    };
    let all_of = match predicates.trim() {
        "otherwise" => Vec::new(),
        predicates => predicates.split(" & ").map(predicate).collect::<Option<_>>()?,
    };
    index.rules.last_mut()?.0.push(Rule { status, all_of, message });
    Some(())
}

fn predicate(text: Text) -> Option<Predicate> {
    Some(if let Some(inner) = text.strip_prefix("not ") {
        Predicate::Not(Box::new(predicate(inner)?))
    } else if text == "stale" {
        Predicate::Stale
    } else if let Some((path, values)) = text.split_once(" = ") {
        Predicate::Equals(Path::parse(path)?, patterns(values)?)
    } else if let Some((path, values)) = text.split_once(" != ") {
        Predicate::Differs(Path::parse(path)?, patterns(values)?)
    } else if let Some((left, right)) = text.split_once(" < ") {
        Predicate::Below(sum(left)?, sum(right)?)
    } else if text.starts_with('.') {
        Predicate::Set(Path::parse(text)?)
    } else {
        Predicate::Condition(condition(text)?)
    })
}

/// `[current|stale] TYPE is STATUS [because REASON] [in PATH]`
fn condition(text: Text) -> Option<ConditionPattern> {
    let (age, text) = match text.split_once(' ')? {
        ("current", rest) => (Age::Current, rest),
        ("stale", rest) => (Age::Stale, rest),
        _ => (Age::Any, text),
    };
    let (text, list) = text.split_once(" in ").unwrap_or((text, ".status.conditions"));
    let (text, reason) = text.split_once(" because ").unwrap_or((text, "*"));
    let (kind, status) =
        text.split_once(" is ").filter(|(kind, status)| !kind.contains(' ') && !status.contains(' '))?;
    Some(ConditionPattern {
        list: Path::parse(list)?,
        kind: patterns(kind)?,
        status: patterns(status)?,
        reason: patterns(reason)?,
        age,
    })
}

fn patterns(text: Text) -> Option<Patterns> {
    text.split('|').map(|pattern| Glob::new(pattern).ok().map(|_| pattern)).collect::<Option<_>>().map(Patterns)
}

fn sum(text: Text) -> Option<Sum> {
    let term = |text: Text| match (text.parse(), text.strip_prefix("count ")) {
        (Ok(number), _) => Some(Term::Number(number)),
        (_, Some(path)) => Path::parse(path).map(Term::Count),
        (_, None) => Path::parse(text).map(Term::Total),
    };
    text.split(" + ").map(term).collect::<Option<_>>().map(Sum)
}

#[cfg(test)]
mod tests {
    use super::tables;

    #[test]
    fn a_line_that_is_wrong_is_named() {
        for table in [
            "a.io: Kind\n  Fine Ready is True",
            "a.io: Kind\n  Healthy Ready",
            "a.io: Kind\n  Healthy Ready is True becase Typo",
            "a.io: Kind\n  Healthy status.phase = Up",
            "a.io: Kind\n  Healthy .status.phase == Up",
            "a.io: Kind\n  Healthy .status.nodes[.ready",
            "a.io: Kind\n  Healthy otherwise\na.io: Kind",
            "  Healthy otherwise",
        ] {
            assert_eq!(tables(&[table]).err(), table.lines().last());
        }
    }
}
