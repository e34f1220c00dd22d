//! Resource quantities, as the API server prints them.

use serde_json::Value;

const NANO: u128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The smallest step that is kept. Anything finer is rounded away from zero.
#[derive(Clone, Copy)]
pub(crate) enum Precision {
    Nano,
    /// That of resource lists, such as requests and limits.
    Milli,
}

/// A quantity keeps the notation that it was written in.
#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

/// Rewrites a quantity in its canonical form. Anything else is left for the API server to refuse.
pub(crate) fn canonicalise(value: &mut Value, precision: Precision) {
    let canonical = match &*value {
        Value::String(text) => canonical(text.trim(), precision),
        Value::Number(number) => canonical(&number.to_string(), precision),
        _ => None,
    };
    if let Some(text) = canonical {
        *value = Value::String(text);
    }
}

fn canonical(text: &str, precision: Precision) -> Option<String> {
    let (nanos, notation) = parse(text.strip_prefix(['+', '-']).unwrap_or(text))?;
    let nanos = match precision {
        Precision::Nano => nanos,
        Precision::Milli => nanos.checked_next_multiple_of(1_000_000)?,
    };
    if nanos == 0 {
        return Some("0".to_owned());
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    if notation == Notation::Binary && nanos >= 1024 * NANO && nanos.is_multiple_of(NANO) {
        let (digits, steps) = reduce(nanos / NANO, 1024, BINARY.len());
        return Some(format!("{sign}{digits}{}", steps.checked_sub(1).map_or("", |step| BINARY[step])));
    }
    let (digits, steps) = reduce(nanos, 1000, DECIMAL.len() - 1);
    Some(match notation {
        Notation::Exponent if !DECIMAL[steps].is_empty() => format!("{sign}{digits}e{}", steps as i32 * 3 - 9),
        _ => format!("{sign}{digits}{}", DECIMAL[steps]),
    })
}

/// Divides by `base` while that is exact, at most `limit` times.
fn reduce(mut number: u128, base: u128, limit: usize) -> (u128, usize) {
    let mut steps = 0;
    while steps < limit && number.is_multiple_of(base) {
        number /= base;
        steps += 1;
    }
    (number, steps)
}

fn parse(text: &str) -> Option<(u128, Notation)> {
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|index| index as u32);
    let (digits, exponent, notation) = if let Some(index) = position(&DECIMAL) {
        (digits, i64::from(index) * 3 - 9, Notation::Decimal)
    } else if let Some(index) = position(&BINARY) {
        (digits.checked_mul(1024_u128.pow(index + 1))?, 0, Notation::Binary)
    } else {
        (digits, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), Notation::Exponent)
    };
    let shift = exponent + 9 - i64::try_from(fraction.len()).ok()?;
    let scale = 10_u128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
    let nanos = if shift < 0 { digits.div_ceil(scale) } else { digits.checked_mul(scale)? };
    let ceiling = if notation == Notation::Binary { i64::MAX as u128 * NANO } else { u128::MAX };
    Some((nanos.min(ceiling), notation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_as_the_api_server_prints_them() {
        let table = "3000m=3 0.5=500m 1000=1k 1024=1024 2.5Gi=2560Mi 2048Mi=2Gi 0.5Ki=512 1.5Ki=1536 0Gi=0 +1=1 \
            0.1Gi=107374182400m 1e3=1e3 1E6=1e6 12e2=1200 5e-1=500e-3 -1500m=-1500m 1Ei=1Ei 1E=1E .5=500m 1.=1 100u=100u";
        for (given, stored) in table.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            assert_eq!(canonical(given, Precision::Nano).as_deref(), Some(stored), "{given}");
        }
        assert_eq!(canonical("100u", Precision::Milli).as_deref(), Some("1m"));
    }

    #[test]
    fn what_is_no_quantity_is_left_alone() {
        for text in ["", "Gi", "1GB", "1.2.3", "1e999999999", "1e-2147483648", "é", &"9".repeat(60)] {
            assert_eq!(canonical(text, Precision::Milli), None, "{text}");
        }
    }
}
