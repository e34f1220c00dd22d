//! One field of a policy line, compiled.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use trueup_model::{glob::Glob, settings::MatchMode};

/// Whoever may edit a project may write patterns, so each has a bound.
const MAX_REGEX_BYTES: usize = 1 << 20;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub(super) struct Pattern(Arc<Kind>);

#[derive(Debug)]
enum Kind {
    /// The text between the stars of a glob that has nothing else. Most are so, and these need no memory to match.
    Pieces(Vec<String>),
    Glob(Glob),
    Regex(Regex),
}

impl Pattern {
    pub(super) fn new(text: &str, mode: MatchMode) -> Result<Self, String> {
        let kind = match mode {
            MatchMode::Glob if !text.contains(['?', '[', '{', '\\']) => return Ok(Self::with_stars(text)),
            MatchMode::Glob => Kind::Glob(Glob::new(text).map_err(|error| error.to_string())?),
            MatchMode::Regex => {
                let regex = RegexBuilder::new(text).size_limit(MAX_REGEX_BYTES).build();
                Kind::Regex(regex.map_err(|_| format!("{text:?} is not a valid regular expression"))?)
            }
        };
        Ok(Self(Arc::new(kind)))
    }

    pub(super) fn with_stars(text: &str) -> Self {
        Self(Arc::new(Kind::Pieces(text.split('*').map(str::to_owned).collect())))
    }

    pub(super) fn anything() -> Self {
        Self::with_stars("*")
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        match &*self.0 {
            Kind::Pieces(pieces) => match pieces.as_slice() {
                [first, middle @ .., last] => {
                    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
                    let after = |rest, piece: &String| str::split_once(rest, piece).map(|(_, after)| after);
                    between.and_then(|between| middle.iter().try_fold(between, after)).is_some()
                }
                whole => whole == [text],
            },
            Kind::Glob(glob) => glob.matches(text),
            Kind::Regex(regex) => regex.is_match(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_for_stars_agrees_with_the_full_matcher() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut word = |letters: &[char]| -> String {
            (0..random.usize(..7)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        for _ in 0..5000 {
            let (pattern, text) = (word(&['a', 'ü', '/', '*']), word(&['a', 'ü', '/']));
            let expected = Glob::new(&pattern).unwrap().matches(&text);
            assert_eq!(Pattern::with_stars(&pattern).matches(&text), expected, "{pattern} on {text}");
        }
    }
}
