//! RBAC policies, with the globs and URLs of projects; schedules; version ranges.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, civil::date};
use trueup_model::{
    ProjectRole, RepoUrl, SyncWindow, duration,
    glob::Glob,
    normalise_repo_url, selector,
    settings::{MatchMode, RbacSettings},
    without_credentials,
};
use trueup_policy::{
    is_window_active,
    rbac::{Filter, Identity, Rbac, Resource},
};
use trueup_version::{Constraint, parse_version};

use crate::{cron::Schedule, parts};

/// The lines: an action, an object, and the policy. A list's filter must agree with the answer for one object.
pub fn policy(input: &[u8]) {
    let [action, object, policy] = parts(input);
    let _ = Glob::new(&action).map(|glob| glob.with_separator('/').matches(&object));
    let _ = (RepoUrl::parse(&object), normalise_repo_url(&object), without_credentials(&object));
    let _ = selector::parse(&action);
    let policies = policy.lines().map(str::to_owned).collect();
    let roles = [ProjectRole { name: "ci".into(), policies, groups: vec!["team".into()], ..ProjectRole::default() }];
    let match_mode = if policy.starts_with('#') { MatchMode::Regex } else { MatchMode::Glob };
    let settings = RbacSettings { policies: [("policy.csv".into(), policy)].into(), match_mode, ..Default::default() };
    let rbac = Arc::new(Rbac::new(&settings, [("shop", &roles[..])]));
    let who = Arc::new(Identity { subject: "ada".into(), groups: vec!["team".into()] });
    let mut filter = Filter::new(rbac.clone(), Some(who.clone()), Resource::Applications, &action);
    for object in ["shop/web", "bank/web", &object] {
        assert_eq!(filter.allows(object), rbac.allows(Some(&who), Resource::Applications, &action, object));
    }
}

/// The lines: a schedule, a duration, a time zone, and hours from now. The next firing and the latest must agree.
pub fn cron(input: &[u8]) {
    let [schedule, length, time_zone, hours] = parts(input);
    let offset = SignedDuration::from_hours(hours.parse::<i16>().unwrap_or_default().into());
    if let Ok(schedule) = Schedule::parse(&schedule) {
        let now = date(2027, 3, 14).at(1, 59, 30, 0) + offset;
        if let Some(next) = schedule.next(now) {
            assert!(next > now && schedule.latest(next) == Some(next));
            assert_eq!(schedule.latest(next - SignedDuration::from_secs(1)), schedule.latest(now));
        }
    }
    let _ = duration::parse(&length);
    let window = SyncWindow { kind: "deny".into(), schedule, duration: length, time_zone, ..SyncWindow::default() };
    let _ = is_window_active(&window, "2027-03-14T06:59:30Z".parse::<Timestamp>().unwrap() + offset);
}

/// The lines: a range, and versions. The highest is one that the range allows, and there is one if it allows any.
pub fn constraints(input: &[u8]) {
    let [range, versions] = parts(input);
    let _ = (Constraint::of_revision(&range), parse_version(&range));
    let Some(range) = Constraint::parse(&range) else { return };
    match range.highest(versions.lines()) {
        Some(highest) => assert!(range.allows(highest)),
        None => assert!(!versions.lines().any(|version| range.allows(version))),
    }
}
