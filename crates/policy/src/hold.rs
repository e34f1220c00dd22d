//! What is to be done about a hold as time passes.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use trueup_model::{
    Time,
    drift::HoldInfo,
    own::{HOLD_UNTIL, Hold, HoldEnd},
};

/// How long before its end a hold is announced to be expiring.
const NOTICE: Duration = Duration::from_secs(300);
/// A rewritten hold must not be rewritten again by a replica whose clock is a little behind.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    Rewrite(Time),
    Remove,
    /// Until then, or for as long as it stays as it is.
    Leave(Option<Timestamp>),
}

/// `limit` is how far ahead it may end.
pub fn upkeep(hold: &Hold, limit: Option<Duration>, now: Timestamp) -> Upkeep {
    let after = |wait: Duration| now.checked_add(wait).unwrap_or(Timestamp::MAX);
    match (hold.end(), limit) {
        (HoldEnd::At(end), _) if end <= now => Upkeep::Remove,
        (HoldEnd::At(end), Some(limit)) if end > after(limit.saturating_add(CLOCK_SKEW)) => {
            Upkeep::Rewrite(after(limit).into())
        }
        (HoldEnd::At(end), _) => Upkeep::Leave(Some(end)),
        (HoldEnd::After(wait), _) => Upkeep::Rewrite(after(wait.min(limit.unwrap_or(wait))).into()),
        (HoldEnd::Unreadable, Some(limit)) => Upkeep::Rewrite(after(limit).into()),
        (HoldEnd::Unreadable, None) => Upkeep::Leave(None),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Application,
    ApplicationSet,
    Project,
    Cluster,
    Object,
}

/// A hold, and what it is on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placed {
    pub scope: Scope,
    pub name: String,
    pub hold: Hold,
}

impl Placed {
    pub fn info(&self) -> HoldInfo {
        let scope = match self.scope {
            Scope::Application => "application",
            Scope::ApplicationSet => "applicationSet",
            Scope::Project => "project",
            Scope::Cluster => "cluster",
            Scope::Object => "object",
        };
        HoldInfo::new(scope, &self.name, self.hold.clone())
    }

    pub fn end(&self) -> Option<Timestamp> {
        if let HoldEnd::At(end) = self.hold.end() { Some(end) } else { None }
    }

    /// The next moment at which it is to be announced or to end.
    pub fn next_moment(&self, now: Timestamp) -> Option<Timestamp> {
        let end = self.end()?;
        [end.checked_sub(NOTICE).ok()?, end].into_iter().find(|moment| *moment > now)
    }

    /// Also just after its end, for a process that was down when the notice was due.
    pub fn is_expiring(&self, now: Timestamp) -> bool {
        self.end().is_some_and(|end| end.duration_since(now).unsigned_abs() <= NOTICE)
    }

    /// The message of a `SettingWarning`.
    pub fn problem(&self) -> Option<String> {
        let (until, subject) = (format!("{:.100}", self.hold.until), self.subject());
        (self.hold.end() == HoldEnd::Unreadable).then(|| {
            format!(
                "the annotation {HOLD_UNTIL} = {until:?} on {subject} is neither an RFC 3339 time nor a duration such as 2h; \
                 it holds all the same"
            )
        })
    }

    pub fn subject(&self) -> String {
        match self.scope {
            Scope::Application => "the app".to_owned(),
            Scope::ApplicationSet => format!("the ApplicationSet {}", self.name),
            Scope::Project => format!("the project {}", self.name),
            Scope::Cluster => format!("the cluster {}", self.name),
            Scope::Object => self.name.clone(),
        }
    }
}

/// `the project shop is on hold until 2026-12-25T05:00:00Z by ana: checkout is down`
impl fmt::Display for Placed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is on hold {}", self.subject(), self.hold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_gets_an_end_within_its_limit_and_goes_at_that_end() {
        let at = |text: &str| format!("2027-01-{text}:00:00Z").parse::<Timestamp>().unwrap();
        let (day, rewrite) = (Some(Duration::from_hours(24)), |text| Upkeep::Rewrite(at(text).into()));
        for (until, limit, expected) in [
            ("2h", None, rewrite("01T14")),
            ("48h", None, rewrite("03T12")),
            ("48h", day, rewrite("02T12")),
            ("soon", None, Upkeep::Leave(None)),
            ("soon", day, rewrite("02T12")),
            ("2027-01-09T00:00:00Z", None, Upkeep::Leave(Some(at("09T00")))),
            ("2027-01-09T00:00:00Z", day, rewrite("02T12")),
            ("2027-01-02T12:00:00Z", day, Upkeep::Leave(Some(at("02T12")))),
            ("2027-01-01T12:00:00Z", day, Upkeep::Remove),
        ] {
            let hold = Hold { until: until.into(), reason: String::new(), by: String::new() };
            assert_eq!(upkeep(&hold, limit, at("01T12")), expected, "{until} {limit:?}");
        }
    }
}
