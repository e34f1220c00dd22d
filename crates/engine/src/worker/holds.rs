//! One app's part in holds: the conditions, the record, the notice before the end, and the upkeep of its own and its objects'.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use trueup_cluster::{Discovery, Served};
use trueup_model::{
    Condition, condition,
    drift::Drift,
    own::{self, Hold, HoldEnd},
};
use trueup_object::Digest;
use trueup_policy::hold::{Placed, Scope, Upkeep, upkeep};
use trueup_store::Notice;

use super::{Pass, Worker, drift::some_of};
use crate::{background::Background, compare::Comparison, holds, mailbox::Mailbox, site::Site};

/// For the watch to bring what was written.
const ECHO: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Holds {
    /// Those that are on and in the timeline.
    recorded: HashSet<Placed>,
    /// Each pair of a hold and an object that a notice has named.
    announced: HashSet<Digest>,
    /// Returns when the next round may start.
    tending: Option<Background<Instant>>,
    not_before: Option<Instant>,
}

/// Gives the app's own hold an end, and removes it then, once a comparison has had the chance to announce that.
pub(super) fn tend_own(pass: &mut Pass) {
    let Some(hold) = Hold::of(&pass.app.metadata.annotations).filter(|_| !pass.stored.declares(own::HOLD_UNTIL)) else {
        return;
    };
    let (annotations, stored) = (&mut pass.app.metadata.annotations, &pass.stored);
    match upkeep(&hold, None, Timestamp::now()) {
        Upkeep::Rewrite(end) => drop(annotations.insert(own::HOLD_UNTIL.to_owned(), end.to_string())),
        Upkeep::Remove if !pass.compared => {}
        Upkeep::Remove => annotations.retain(|name, _| !own::HOLD.contains(&name.as_str()) || stored.declares(name)),
        Upkeep::Leave(end) => pass.wake_by_clock(end),
    }
}

pub(super) fn conditions<'a>(holds: impl IntoIterator<Item = &'a Placed>, pass: &mut Pass) -> Vec<Condition> {
    let (now, mut conditions) = (Timestamp::now(), Vec::new());
    for placed in holds.into_iter().filter(|placed| placed.hold.is_on(now)) {
        pass.wake_by_clock(placed.next_moment(now));
        conditions.push(Condition::new(condition::HELD, placed.to_string()));
        conditions.extend(placed.problem().map(|problem| Condition::new(condition::SETTING_WARNING, problem)));
    }
    conditions
}

impl Worker {
    /// `pending` is what automation would change if there were no hold.
    pub(super) fn follow_holds(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        found: &Comparison,
        pending: &[&Drift],
        pass: &mut Pass,
    ) {
        let all: Vec<_> = site.holds.iter().chain(found.holds.iter().map(|object| &object.placed)).collect();
        if all.is_empty() && self.holds.is_none() {
            return;
        }
        let state = self.holds.get_or_insert_default();
        state.record(site, &all, &self.mailbox, pass);
        state.announce(site, &all, pending);
        if all.is_empty() {
            self.holds = None;
        } else {
            self.tend_objects(site, discovery, found, pass);
        }
    }

    fn tend_objects(&mut self, site: &Site, discovery: &Discovery, found: &Comparison, pass: &mut Pass) {
        let Some(state) = &mut self.holds else { return };
        state.not_before = Background::finished(&mut state.tending).or(state.not_before);
        let (limit, now, mut due) =
            (Some(site.settings().controller.longest_object_hold), Timestamp::now(), Vec::new());
        for object in found.holds.iter().filter(|object| object.is_tended) {
            if !matches!(upkeep(&object.placed.hold, limit, now), Upkeep::Leave(_))
                && let Served::Yes(resource) = discovery.kind(&object.key.group_kind())
            {
                due.push((resource.clone(), object.key.clone()));
            }
        }
        if due.is_empty() || state.tending.is_some() {
            return;
        }
        if let Some(later) = state.not_before.filter(|at| *at > Instant::now()) {
            return pass.wake_by(Some(later));
        }
        let Ok(cluster) = site.writer() else { return };
        state.tending = Some(Background::spawn(&self.mailbox, async move {
            let mut pause = ECHO;
            for (resource, key) in due {
                match holds::tend(&cluster, (&resource, &key.namespace, &key.name), limit).await {
                    Err(error) if !error.is_conflict() => {
                        // The answer may quote the object, which may be a Secret.
                        tracing::warn!(object = %key, code = error.code(), "cannot update a hold");
                        pause = holds::RETRY;
                    }
                    _ => {}
                }
            }
            Instant::now() + pause
        }));
    }
}

impl Holds {
    fn record(&mut self, site: &Site, all: &[&Placed], mailbox: &Mailbox, pass: &Pass) {
        let now = Timestamp::now();
        let on: Vec<_> = all.iter().copied().filter(|placed| placed.hold.is_on(now)).collect();
        let places: HashSet<_> = on.iter().map(|placed| (placed.scope, &placed.name)).collect();
        for ended in self.recorded.iter().filter(|old| !places.contains(&(old.scope, &old.name))) {
            let is_this = |told: &mut Digest| ended.scope == Scope::Application && *told == Digest::of(&ended.hold);
            if mailbox.lifted_hold.lock().take_if(is_this).is_some() {
                continue;
            }
            let how = if ended.hold.is_on(now) { "been lifted" } else { "expired" };
            site.chronicle("hold", &format!("the hold on {} has {how}", ended.subject()));
        }
        // A duration is about to be rewritten, and a restart finds the earlier ones in the conditions.
        let is_news = |placed: &&&Placed| {
            !self.recorded.contains(**placed)
                && !matches!(placed.hold.end(), HoldEnd::After(_))
                && !pass.stored_status.conditions.iter().any(|old| old.message == placed.to_string())
        };
        on.iter().filter(is_news).for_each(|placed| site.chronicle_by("hold", &placed.hold.by, &placed.to_string()));
        self.recorded = on.into_iter().cloned().collect();
    }

    /// Again whenever more would be undone than the last notice named.
    fn announce(&mut self, site: &Site, all: &[&Placed], pending: &[&Drift]) {
        let now = Timestamp::now();
        let objects: HashSet<_> = pending.iter().map(|drift| drift.key().to_string()).collect();
        for placed in all.iter().filter(|placed| placed.is_expiring(now)) {
            let names: Vec<_> = match placed.scope {
                Scope::Object => objects.get(&placed.name).into_iter().cloned().collect(),
                _ => pending.iter().filter(|drift| !drift.held).map(|drift| drift.key().to_string()).collect(),
            };
            // A fleet's worth of notices that nothing will happen would bury the few that matter.
            let is_own = matches!(placed.scope, Scope::Application | Scope::Object) && placed.hold.is_on(now);
            let subjects = names.iter().map(String::as_str).chain(is_own.then_some(""));
            if subjects.filter(|name| self.announced.insert(Digest::of(&(placed, name)))).count() == 0 {
                continue;
            }
            let outcome = if names.is_empty() {
                "nothing will be undone".to_owned()
            } else {
                format!("then Git's version will replace {}", some_of(&names))
            };
            let message = format!("the hold on {} ends at {}; {outcome}", placed.subject(), placed.hold.until.trim());
            let notice = Notice { reason: "HoldExpiring", message: &message, is_warning: !names.is_empty() };
            site.engine.services.store.notify(&site.app, notice);
            site.chronicle("hold", &message);
        }
    }
}
