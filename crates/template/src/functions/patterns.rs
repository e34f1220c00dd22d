//! Sprig's regular expressions and version ranges.

use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};
use trueup_version::Constraint;

use super::{Call, Entry, Outcome};
use crate::budget::STEP;
use crate::value::{Value, Version};

const MAX_COMPILED: usize = 256 << 10;
const COMPILING: usize = 100 * STEP;

pub(super) const TABLE: &[Entry] = &[
    ("regexMatch", 2..=2, |call| match compile(call)? {
        Ok(regex) => Ok((!search(call, &regex, 1)?.is_empty()).into()),
        Err(_) => Ok(false.into()),
    }),
    ("mustRegexMatch", 2..=2, |call| Ok((!matches(call, 1)?.is_empty()).into())),
    ("regexFind mustRegexFind", 2..=2, |call| Ok(matches(call, 1)?.first().map_or("", |found| &found[0]).into())),
    ("regexFindAll mustRegexFindAll", 3..=3, |call| {
        Ok(Value::list(matches(call, limit(call)?)?.iter().map(|found| &found[0])))
    }),
    ("regexReplaceAll mustRegexReplaceAll", 3..=3, |call| replace(call, call.text(2)?)),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |call| {
        replace(call, &call.text(2)?.replace('$', "$$"))
    }),
    ("regexSplit mustRegexSplit", 3..=3, split),
    ("regexQuoteMeta", 1..=1, |call| {
        let escaped =
            |character: char| r"\.+*?()|[]{}^$".contains(character).then_some('\\').into_iter().chain([character]);
        Ok(call.text(0)?.chars().flat_map(escaped).collect::<String>().into())
    }),
    ("semver", 1..=1, |call| Ok(Value::Version(Rc::new(version(call.text(0)?)?)))),
    ("semverCompare", 2..=2, |call| {
        let range = call.text(0)?;
        let range = Constraint::parse(range).ok_or_else(|| format!("{range:?} is not a range of versions"))?;
        Ok(range.allows(&version(call.text(1)?)?.original).into())
    }),
];

fn version(text: &str) -> Result<Version, String> {
    let mut parsed =
        trueup_version::parse_version(text).ok_or_else(|| format!("{text:?} is not a semantic version"))?;
    parsed.build = text.split_once('+').and_then(|(_, build)| build.parse().ok()).unwrap_or_default();
    Ok(Version { parsed, original: text.to_owned() })
}

/// Go's classes hold only ASCII, and a brace that starts no count is itself.
fn go_regex(pattern: &str) -> Result<Regex, String> {
    let (mut translated, mut characters) = (String::new(), pattern.chars().peekable());
    while let Some(character) = characters.next() {
        let escaped = characters.next_if(|_| character == '\\');
        translated.push_str(&match escaped {
            Some('d') => "[0-9]".to_owned(),
            Some('D') => "[^0-9]".to_owned(),
            Some('w') => "[0-9A-Za-z_]".to_owned(),
            Some('W') => "[^0-9A-Za-z_]".to_owned(),
            Some('s') => r"[\t\n\f\r ]".to_owned(),
            Some('S') => r"[^\t\n\f\r ]".to_owned(),
            Some(edge @ ('b' | 'B')) => format!(r"(?-u:\{edge})"),
            Some(literal @ ('<' | '>')) => literal.to_string(),
            Some(class @ ('p' | 'P' | 'x')) if characters.next_if_eq(&'{').is_some() => format!(r"\{class}{{"),
            Some(other) => format!(r"\{other}"),
            None if character == '{' && !characters.peek().is_some_and(char::is_ascii_digit) => r"\{".to_owned(),
            None => character.to_string(),
        });
    }
    RegexBuilder::new(&translated).size_limit(MAX_COMPILED).build().map_err(|error| {
        let problem = error.to_string();
        format!("{pattern:?} is not a regular expression: {}", problem.rsplit("error: ").next().unwrap_or_default())
    })
}

fn limit(call: &Call<'_>) -> Result<usize, String> {
    Ok(usize::try_from(call.int(2)?).unwrap_or(usize::MAX))
}

/// The inner error is the pattern's own. A bad pattern costs as much as a good one.
fn compile(call: &Call<'_>) -> Result<Result<Regex, String>, String> {
    let pattern = call.text(0)?;
    call.budget.spend(COMPILING + pattern.len().saturating_mul(STEP))?;
    Ok(go_regex(pattern))
}

fn matches<'a>(call: &'a Call<'_>, limit: usize) -> Result<Vec<Captures<'a>>, String> {
    search(call, &compile(call)??, limit)
}

/// Each search may read all the rest of the text, and pays for that before it starts.
fn search<'a>(call: &'a Call<'_>, regex: &Regex, limit: usize) -> Result<Vec<Captures<'a>>, String> {
    let (pattern, text) = (call.text(0)?, call.text(1)?);
    let (mut search, mut found) = (regex.captures_iter(text), Vec::<Captures<'a>>::new());
    while found.len() < limit {
        let rest = text.len() - found.last().map_or(0, |last| last.get_match().end());
        call.budget.spend_each(rest / 8 + STEP, pattern.len() / 16 + regex.captures_len())?;
        let Some(next) = search.next() else { break };
        found.push(next);
    }
    Ok(found)
}

fn replace(call: &Call<'_>, replacement: &str) -> Outcome {
    let (text, references) = (call.text(1)?, replacement.matches('$').count());
    let (mut replaced, mut done) = (String::new(), 0);
    for found in matches(call, usize::MAX)? {
        let whole = found.get_match();
        call.budget.spend(replacement.len().saturating_add(references.saturating_mul(whole.len())))?;
        replaced.push_str(&text[done..whole.start()]);
        found.expand(replacement, &mut replaced);
        done = whole.end();
    }
    Ok((replaced + &text[done..]).into())
}

fn split(call: &Call<'_>) -> Outcome {
    let (text, limit) = (call.text(1)?, limit(call)?);
    let (mut pieces, mut done, mut last_start) = (Vec::new(), 0, None);
    for found in matches(call, limit)?.iter().map(Captures::get_match) {
        if pieces.len() + 1 >= limit {
            break;
        }
        pieces.extend((found.end() > 0).then(|| &text[done..found.start()]));
        (done, last_start) = (found.end(), Some(found.start()));
    }
    pieces.extend((limit > 0 && last_start != Some(text.len())).then(|| &text[done..]));
    Ok(Value::list(pieces))
}
