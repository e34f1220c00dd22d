//! Durations as Go writes them: `90s`, `1h30m`, `1.5h`.

use std::time::Duration;

const UNITS: [(&str, f64); 8] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration such as 90s or 1h30m")]
pub struct DurationError(String);

/// Negative durations, and those past Go's limit of 292 years, are errors.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    nanoseconds(text.strip_prefix('+').unwrap_or(text))
        .filter(|total| *total < i64::MAX as f64)
        .map(|total| Duration::from_nanos(total.round() as u64))
        .ok_or_else(|| DurationError(text.to_owned()))
}

fn nanoseconds(mut text: &str) -> Option<f64> {
    if text == "0" {
        return Some(0.0);
    }
    let in_number = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0.0;
    loop {
        let (number, rest) = text.split_at(text.find(|character| !in_number(character))?);
        let (unit, rest) = rest.split_at(rest.find(in_number).unwrap_or(rest.len()));
        total += number.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in [("0", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5m", 90_000), ("+2000µs", 2)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "s", "1d", "-1s", "1 s", "1.2.3s", "9999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
