//! Sync windows: when a project lets its apps be changed.

use std::{fmt, time::Duration};

use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{Offset, TimeZone},
};
use trueup_model::{
    SyncWindow, duration,
    glob::{self, Glob},
};

use crate::{Placement, cron::Schedule};

#[derive(Clone, Copy, Debug, Default)]
pub struct Trigger {
    /// A person asked for the sync.
    pub manual: bool,
    /// When the sync began, if it is under way.
    pub started_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WindowVerdict {
    /// Why the app may not be synced now.
    pub blocked: Option<String>,
    /// The next instant at which the verdict may change.
    pub changes_at: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub(crate) struct Window {
    spec: SyncWindow,
    timing: Result<Timing, String>,
}

#[derive(Clone, Debug)]
struct Timing {
    denies: bool,
    schedule: Schedule,
    length: Duration,
    /// None if the name is not known, which means UTC, as in Argo CD.
    zone: Option<TimeZone>,
    /// The schedule names a day that does not exist. Argo CD takes such a window to be always active.
    never_fires: bool,
}

impl Window {
    pub(crate) fn new(spec: SyncWindow) -> Self {
        Self { timing: Timing::parse(&spec), spec }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let patterns = self.spec.applications.iter().chain(&self.spec.namespaces).chain(&self.spec.clusters);
        let mut problems: Vec<_> = patterns.filter_map(|pattern| Some(Glob::new(pattern).err()?.to_string())).collect();
        match &self.timing {
            Err(problem) => problems.push(format!("{problem}, so it blocks every sync of the apps that it covers")),
            Ok(timing) => {
                problems.extend(timing.zone.is_none().then(|| "its time zone is not known, so UTC is used".to_owned()));
                problems
                    .extend(timing.never_fires.then(|| "it never starts, so it counts as always active".to_owned()));
            }
        }
        problems.into_iter().map(|problem| format!("{self}: {problem}")).collect()
    }

    /// Whether it is active, if it covers the app. One that cannot be read blocks every sync, and so counts as active.
    pub(crate) fn standing(&self, app: &Placement<'_>, now: Timestamp) -> Option<(&SyncWindow, bool)> {
        self.covers(app).then(|| (&self.spec, self.timing.as_ref().map_or(true, |timing| timing.at(now).0)))
    }

    fn covers(&self, app: &Placement<'_>) -> bool {
        let SyncWindow { applications, namespaces, clusters, and_operator, .. } = &self.spec;
        let lists: [(_, &[&str]); 3] = [
            (applications, &[app.name]),
            (namespaces, &[app.destination_namespace]),
            (clusters, &[app.cluster.name, app.cluster.server]),
        ];
        let mut verdicts = lists.into_iter().filter(|(patterns, _)| !patterns.is_empty()).map(|(patterns, names)| {
            patterns.iter().any(|pattern| names.iter().any(|name| glob::matches(pattern, name)))
        });
        if *and_operator { verdicts.reduce(|all, this| all && this) == Some(true) } else { verdicts.any(|hit| hit) }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SyncWindow { kind, schedule, duration, time_zone, description, .. } = &self.spec;
        write!(f, "the {kind} window {schedule:?} for {duration}")?;
        if !time_zone.is_empty() {
            write!(f, " in {time_zone}")?;
        }
        if description.is_empty() { Ok(()) } else { write!(f, " ({description})") }
    }
}

impl Timing {
    fn parse(spec: &SyncWindow) -> Result<Self, String> {
        let denies = match spec.kind.as_str() {
            "deny" => true,
            "allow" => false,
            _ => return Err("its kind is neither allow nor deny".to_owned()),
        };
        let in_schedule =
            ["CRON_TZ=", "TZ="].iter().find_map(|prefix| spec.schedule.strip_prefix(prefix)?.split_once(' '));
        let (zone, fields) = in_schedule.unwrap_or((&spec.time_zone, &spec.schedule));
        let schedule = Schedule::parse(fields).map_err(|problem| format!("cannot parse its schedule: {problem}"))?;
        Ok(Self {
            denies,
            schedule,
            length: duration::parse(&spec.duration).map_err(|error| format!("cannot parse its duration: {error}"))?,
            zone: if zone.is_empty() { Some(TimeZone::UTC) } else { TimeZone::get(zone).ok() },
            never_fires: schedule.next(DateTime::constant(2000, 1, 1, 0, 0, 0, 0)).is_none(),
        })
    }

    /// Whether the window is active, and until when that holds for certain. The schedule is read with the offset that
    /// the zone has at that instant.
    fn at(&self, time: Timestamp) -> (bool, Option<Timestamp>) {
        if self.never_fires {
            return (true, None);
        }
        let offset = self.zone.as_ref().map_or(Offset::UTC, |zone| zone.to_offset(time));
        let (local, instant) = (offset.to_datetime(time), |local| offset.to_timestamp(local).ok());
        let end = self.schedule.latest(local).and_then(instant).and_then(|start| start.checked_add(self.length).ok());
        let end = end.filter(|end| time < *end);
        let edge = end.or_else(|| self.schedule.next(local).and_then(instant));
        let shift = self.zone.as_ref().and_then(|zone| Some(zone.following(time).next()?.timestamp()));
        (end.is_some(), edge.into_iter().chain(shift).min())
    }
}

/// Whichever apps it covers. The error says why the window cannot be read.
pub fn is_window_active(window: &SyncWindow, now: Timestamp) -> Result<bool, String> {
    Timing::parse(window).map(|timing| timing.at(now).0)
}

pub(crate) fn judge(windows: &[Window], app: &Placement<'_>, trigger: Trigger, now: Timestamp) -> WindowVerdict {
    let mut covering = Vec::new();
    for window in windows.iter().filter(|window| window.covers(app)) {
        match &window.timing {
            Ok(timing) => covering.push((window, timing)),
            Err(problem) => {
                let blocked = Some(format!("Sync operation blocked by sync window: {window} is not valid: {problem}"));
                return WindowVerdict { blocked, changes_at: None };
            }
        }
    }
    let blockers = blockers(&covering, trigger.manual, now);
    let began_in_time = |started| self::blockers(&covering, trigger.manual, started).is_empty();
    let overruns =
        blockers.iter().all(|(window, _)| window.spec.sync_overrun) && trigger.started_at.is_some_and(began_in_time);
    WindowVerdict {
        blocked: blockers.first().filter(|_| !overruns).map(|(window, timing)| {
            let state = if timing.denies { "is active" } else { "is not open" };
            format!("Sync operation blocked by sync window: {window} {state}")
        }),
        changes_at: covering.iter().filter_map(|(_, timing)| timing.at(now).1).min(),
    }
}

/// The active deny windows or, if there are none and no allow window is open, the closed ones.
fn blockers<'a>(covering: &[(&'a Window, &'a Timing)], manual: bool, time: Timestamp) -> Vec<(&'a Window, &'a Timing)> {
    let (mut denying, allowing): (Vec<_>, Vec<_>) = covering.iter().copied().partition(|(_, timing)| timing.denies);
    denying.retain(|(_, timing)| timing.at(time).0);
    let any_open = allowing.iter().any(|(_, timing)| timing.at(time).0);
    let blockers = if denying.is_empty() && !any_open { allowing } else { denying };
    if manual && blockers.iter().all(|(window, _)| window.spec.manual_sync) { Vec::new() } else { blockers }
}
