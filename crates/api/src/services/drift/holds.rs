//! Puts a hold on, and lifts a hold or a pin.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueup_login::action;
use trueup_model::{
    Time,
    drift::HoldInfo,
    duration,
    own::{self, Hold},
};
use trueup_object::ObjectExt;

use super::{
    Holder, Naming, Request,
    kept::require_undeclared,
    outlook::{self, Outlook},
};
use crate::{ApiError, Call, Json, Reply};

const LONGEST_REASON: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Terms {
    r#for: String,
    until: String,
    reason: String,
}

impl Terms {
    fn hold(self, by: &str, now: Timestamp) -> Result<Hold, String> {
        let end = match (self.r#for.trim(), self.until.trim()) {
            (length, "") if !length.is_empty() => {
                let length = duration::parse(length).map_err(|error| format!("for: {:.100}", error.to_string()))?;
                // Times are stored to the second, and a hold must not end early.
                now.checked_add(length).and_then(|end| end.round(ceiling())).map_err(|_| "for: it is too long")?
            }
            ("", until) if !until.is_empty() => {
                until.parse().map_err(|_| "until: expected an RFC 3339 time, such as 2027-01-01T09:00:00Z")?
            }
            _ => return Err("a hold needs an end: give either for, such as 2h, or until".into()),
        };
        if end.duration_since(now).as_secs() < 1 {
            return Err("the hold would be over at once: its end must lie in the future".into());
        }
        if self.reason.chars().count() > LONGEST_REASON {
            return Err(format!("reason: it is longer than {LONGEST_REASON} characters"));
        }
        Ok(Hold { until: Time::from(end).to_string(), reason: self.reason, by: by.to_owned() })
    }
}

fn ceiling() -> jiff::TimestampRound {
    jiff::TimestampRound::new().smallest(jiff::Unit::Second).mode(jiff::RoundMode::Ceil)
}

pub(super) async fn hold<N: Naming>(call: Call, Request { about, terms }: Request<N, Terms>) -> Reply {
    let holder = about.holder(&call, action::UPDATE).await?;
    let hold = terms.hold(call.caller.name(), Timestamp::now()).map_err(ApiError::invalid)?;
    let edit = |object: &mut Value| {
        require_undeclared(object, own::HOLD_UNTIL)?;
        remove(object, &own::HOLD);
        let values = own::HOLD.into_iter().zip([&hold.until, &hold.reason, &hold.by]);
        for (name, value) in values.filter(|(_, value)| !value.is_empty()) {
            if !own::is_declared(object, name) {
                object.set_annotation(name, value);
            }
        }
        Ok(())
    };
    let (scope, name) = holder.scope_and_name();
    let deed = format!("put the {scope} {name} on hold {}", Hold { by: String::new(), ..hold.clone() });
    holder.modify(&call, edit, &deed).await?;
    // Each app's worker records the holds that cover it.
    if let Holder::Set(_) = holder {
        holder.record(&call, "hold", &deed);
    }
    Json::of(&HoldInfo::new(scope, name, hold))
}

/// But for those that a parent or a set declares.
fn remove(object: &mut Value, names: &[&str]) {
    let names: Vec<_> = names.iter().copied().filter(|name| !own::is_declared(object, name)).collect();
    object.map_at_mut(&["metadata", "annotations"]).retain(|name, _| !names.contains(&name.as_str()));
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Rehearsal {
    dry_run: bool,
}

#[derive(Serialize)]
struct Resumed<'a> {
    lifted: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    hold: Option<HoldInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pin: Option<&'a String>,
    #[serde(flatten)]
    outlook: Outlook,
}

pub(super) async fn resume<N: Naming>(call: Call, Request { about, terms }: Request<N, Rehearsal>) -> Reply {
    let holder = about.holder(&call, action::UPDATE).await?;
    let (scope, name) = holder.scope_and_name();
    let hold = Hold::of(holder.annotations()).filter(|hold| hold.is_on(Timestamp::now()));
    let pin = holder.annotations().get(own::PIN).filter(|_| matches!(holder, Holder::App(_)));
    let (lifted, annotations, deed) = match (&hold, pin) {
        (Some(_), _) => ("hold", &own::HOLD[..], format!("lifted the hold on the {scope} {name}")),
        (None, Some(pin)) => ("pin", &[own::PIN, own::PINNED_AT][..], format!("lifted the pin at {pin:.200}")),
        (None, None) => ("nothing", &[][..], String::new()),
    };
    // Afterwards, self-heal would be faster than the look.
    let outlook = outlook::of(&call, &holder, hold.is_some()).await;
    if let Some(first) = annotations.first().filter(|_| !terms.dry_run) {
        let edit = |object: &mut Value| require_undeclared(object, first).map(|()| remove(object, annotations));
        // The look has taken a while, and what somebody else has set meanwhile is not the caller's to lift unseen.
        let edit_as_seen = |object: &mut Value| match object.annotation(first) {
            Some(now) if holder.annotations().get(*first).is_some_and(|seen| seen != now) => {
                Err(ApiError::precondition(format!("the {lifted} has just been changed; look at it again")))
            }
            _ => edit(object),
        };
        let expect_lifting = |hold| {
            if let Holder::App(app) = &holder {
                call.api.engine.expect_lifting(&app.key, hold);
            }
        };
        expect_lifting(hold.as_ref());
        holder.modify(&call, edit_as_seen, &deed).await.inspect_err(|_| expect_lifting(None))?;
        if let Holder::Cluster(cluster) = &holder
            && let Some(settings) = cluster.also_in_settings(&call)
        {
            Holder::Cluster(settings).modify(&call, edit, &deed).await?;
        }
        holder.record(&call, lifted, &deed);
    }
    Json::of(&Resumed { lifted, hold: hold.map(|hold| HoldInfo::new(scope, name, hold)), pin, outlook })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_needs_one_end_that_lies_ahead() {
        let now = "2027-01-01T12:00:00.5Z".parse().unwrap();
        for (length, until, expected) in [
            ("1h30m", "", Ok("2027-01-01T13:30:01Z")),
            ("1s", "", Ok("2027-01-01T12:00:02Z")),
            ("", "2027-01-01T15:00:00+02:00", Ok("2027-01-01T13:00:00Z")),
            ("", "", Err("needs an end")),
            ("1h", "2027-01-02T00:00:00Z", Err("needs an end")),
            ("0s", "", Err("over at once")),
            ("", "2027-01-01T11:00:00Z", Err("over at once")),
            ("-1h", "", Err("for: ")),
            ("", "noon", Err("until: ")),
        ] {
            let hold = Terms { r#for: length.into(), until: until.into(), reason: String::new() }.hold("ada", now);
            match expected {
                Ok(end) => assert_eq!(hold.unwrap().until, end),
                Err(words) => assert!(hold.unwrap_err().contains(words), "{length} {until}"),
            }
        }
    }
}
