//! Tells a rate limit from other refusals, and when it ends.

use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{StatusCode, header::HeaderMap};

use crate::api::header;

/// For a host that does not say.
pub(crate) const USUAL: SignedDuration = SignedDuration::from_secs(60);
const SHORTEST: SignedDuration = SignedDuration::from_secs(1);
pub(crate) const LONGEST: SignedDuration = SignedDuration::from_hours(1);

/// How long the host wants to be left alone. GitHub also says so with a 403.
pub(crate) fn pause(status: StatusCode, headers: &HeaderMap, now: Timestamp) -> Option<SignedDuration> {
    let either = |names: [&str; 2]| names.into_iter().find_map(|name| header(headers, name)?.parse::<i64>().ok());
    let asked = header(headers, "retry-after").and_then(|text| match text.parse() {
        Ok(seconds) => Some(SignedDuration::from_secs(seconds)),
        Err(_) => Some(DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(now)),
    });
    let remaining = either(["x-ratelimit-remaining", "ratelimit-remaining"]);
    let is_limit = status == StatusCode::TOO_MANY_REQUESTS
        || (status == StatusCode::FORBIDDEN && (asked.is_some() || remaining == Some(0)));
    let reset = either(["x-ratelimit-reset", "ratelimit-reset"]).filter(|_| remaining.unwrap_or(0) == 0);
    let until_reset = reset.and_then(|second| Some(Timestamp::from_second(second).ok()?.duration_since(now)));
    is_limit.then(|| asked.or(until_reset).unwrap_or(USUAL).clamp(SHORTEST, LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_lasts_as_long_as_the_host_says_within_reason() {
        let now = Timestamp::from_second(1_000_000_000).unwrap();
        let used_up = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1000000120")];
        for (status, pairs, seconds) in [
            (403, &used_up[..], Some(120)),
            (403, &[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1000000120")], None),
            (403, &[("retry-after", "30")], Some(30)),
            (200, &used_up, None),
            (429, &[], Some(60)),
            (429, &[("ratelimit-reset", "1000000010")], Some(10)),
            (429, &[("retry-after", "Sun, 09 Sep 2001 01:47:00 GMT")], Some(20)),
            (429, &[("retry-after", "-5")], Some(1)),
            (429, &[("retry-after", "9223372036854775807")], Some(3600)),
        ] {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            let pause = pause(StatusCode::from_u16(status).unwrap(), &headers, now);
            assert_eq!(pause.map(|pause| pause.as_secs()), seconds, "{status} {pairs:?}");
        }
    }
}
