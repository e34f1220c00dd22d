//! Globs as Argo CD matches them: `*`, `**`, `?`, `[a-z]`, `[!a]`, `{a,b}` and `\` escapes.
//!
//! The usual crates translate to a regular expression, which costs too much for rules that are checked on every pass,
//! and give `**` a meaning of their own. Matching here takes time proportional to pattern times text.

use std::{iter::Peekable, ops::RangeInclusive, str::Chars};

const MAX_NESTING: usize = 16;
const MAX_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{pattern:?} is not a valid glob: {problem}")]
pub struct GlobError {
    pattern: String,
    problem: &'static str,
}

#[derive(Clone, Debug)]
pub struct Glob {
    tokens: Vec<Token>,
    separator: Option<char>,
}

#[derive(Clone, Debug)]
enum Token {
    Literal(char),
    One,
    Class { negated: bool, ranges: Vec<RangeInclusive<char>> },
    Run { crosses_separator: bool },
    Either(Vec<Vec<Token>>),
}

/// `*` matches anything, `/` included. A pattern that is not valid matches nothing.
pub fn matches(pattern: &str, text: &str) -> bool {
    match pattern {
        "*" => true,
        _ if !pattern.contains(['*', '?', '[', '{', '\\']) => pattern == text,
        _ => Glob::new(pattern).is_ok_and(|glob| glob.matches(text)),
    }
}

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, GlobError> {
        if pattern.len() > MAX_BYTES {
            return Err(GlobError { pattern: format!("{pattern:.100}…"), problem: "it exceeds the limit of 64 KiB" });
        }
        let tokens = sequence(&mut pattern.chars().peekable(), 0);
        Ok(Self { tokens: tokens.map_err(|problem| GlobError { pattern: pattern.into(), problem })?, separator: None })
    }

    /// Makes `*` and `?` stop at the separator. `**` still crosses it.
    pub fn with_separator(self, separator: char) -> Self {
        Self { separator: Some(separator), ..self }
    }

    pub fn matches(&self, text: &str) -> bool {
        let text: Vec<char> = text.chars().collect();
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        self.advance(&self.tokens, &text, &mut reached);
        reached[text.len()]
    }

    /// `reached[n]` says that the tokens so far can match the first n characters.
    fn advance(&self, tokens: &[Token], text: &[char], reached: &mut Vec<bool>) {
        let within = |character: char| Some(character) != self.separator;
        for token in tokens {
            match token {
                Token::Literal(literal) => take_one(text, reached, |character| character == *literal),
                Token::One => take_one(text, reached, within),
                Token::Class { negated, ranges } => {
                    take_one(text, reached, |character| ranges.iter().any(|r| r.contains(&character)) != *negated);
                }
                Token::Run { crosses_separator } => {
                    for (at, character) in text.iter().enumerate() {
                        reached[at + 1] |= reached[at] && (*crosses_separator || within(*character));
                    }
                }
                Token::Either(choices) => {
                    let before = std::mem::replace(reached, vec![false; text.len() + 1]);
                    for choice in choices {
                        let mut after = before.clone();
                        self.advance(choice, text, &mut after);
                        reached.iter_mut().zip(after).for_each(|(any, this)| *any |= this);
                    }
                }
            }
        }
    }
}

fn take_one(text: &[char], reached: &mut [bool], fits: impl Fn(char) -> bool) {
    for (at, character) in text.iter().enumerate().rev() {
        reached[at + 1] = reached[at] && fits(*character);
    }
    reached[0] = false;
}

fn sequence(pattern: &mut Peekable<Chars<'_>>, nesting: usize) -> Result<Vec<Token>, &'static str> {
    let mut tokens = Vec::new();
    while let Some(character) = pattern.next_if(|next| nesting == 0 || !matches!(next, ',' | '}')) {
        tokens.push(match character {
            '*' => Token::Run { crosses_separator: pattern.next_if_eq(&'*').is_some() },
            '?' => Token::One,
            '[' => class(pattern).ok_or("a [ is not closed")?,
            '{' if nesting == MAX_NESTING => return Err("braces are nested more than 16 deep"),
            '{' => either(pattern, nesting + 1)?,
            '\\' => Token::Literal(pattern.next().ok_or("it ends in a backslash")?),
            literal => Token::Literal(literal),
        });
    }
    Ok(tokens)
}

fn either(pattern: &mut Peekable<Chars<'_>>, nesting: usize) -> Result<Token, &'static str> {
    let mut choices = Vec::new();
    loop {
        choices.push(sequence(pattern, nesting)?);
        if pattern.next().ok_or("a { is not closed")? == '}' {
            return Ok(Token::Either(choices));
        }
    }
}

fn class(pattern: &mut Peekable<Chars<'_>>) -> Option<Token> {
    let (negated, mut ranges) = (pattern.next_if_eq(&'!').is_some(), Vec::new());
    loop {
        let first = match pattern.next()? {
            ']' => return Some(Token::Class { negated, ranges }),
            '\\' => pattern.next()?,
            first => first,
        };
        let mut ahead = pattern.clone();
        let is_range = ahead.next() == Some('-') && ahead.next() != Some(']');
        ranges.push(first..=if is_range { pattern.nth(1)? } else { first });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_each_kind_of_token() {
        let cases = [
            ("team-*", "team-a/b", true),
            ("team-*", "teams", false),
            ("{eu/*,us/{a,b}}", "us/b", true),
            ("{eu/*,us/{a,b}}", "us/c", false),
            ("a?c", "aüc", true),
            ("[a-c]x[!0-9]", "bxy", true),
            ("[a-c]x[!0-9]", "bx1", false),
            ("[a-]", "-", true),
            (r"\*", "*", true),
            (r"\*", "a", false),
            ("a,b}*", "a,b}", true),
            ("", "", true),
            ("[a-z.yaml", "a", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn only_a_double_star_crosses_a_separator() {
        let matches = |pattern| Glob::new(pattern).unwrap().with_separator('/').matches("host/team/shop.git");
        assert_eq!(["host/*", "host/*/*", "host/**", "**.git"].map(matches), [false, true, true, true]);
    }

    #[test]
    fn a_pattern_past_the_limit_is_refused_and_not_repeated() {
        let message = Glob::new(&"*a".repeat(MAX_BYTES)).unwrap_err().to_string();
        assert!(message.contains("limit of 64 KiB") && message.len() < 200, "{message}");
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!matches(&format!("{}b", "*a".repeat(200)), &"a".repeat(2000)));
    }
}
