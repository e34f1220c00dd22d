//! Applies the deletion brake to an app's comparison, and keeps track of approvals.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;
use trueup_model::{
    Condition, condition,
    drift::{HeldDeletion, HeldDeletions},
    own,
};
use trueup_object::{GroupKind, ObjectKey, SmolStr};
use trueup_plan::{Item, Observed, SyncOptions};
use trueup_policy::{
    SKIPPED_FOR_BRAKE,
    brake::{self, Reason, Size},
};

use super::{Pass, Worker};
use crate::{
    background::Background,
    compare::{Comparison, Verdict},
    mailbox::Mailbox,
    site::Site,
};

const SURVEY_PATIENCE: Duration = Duration::from_secs(30);
/// For so long a namespace that was found empty may be deleted.
const EMPTY_FOR: Duration = Duration::from_secs(10);
const OCCUPIED_FOR: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct Brake {
    /// What the app measured when the brake engaged.
    size: Option<Size>,
    /// An approval's id and the UIDs that it named. It stays good while the list shrinks, as it does during the pruning.
    approval: Option<(String, HashSet<SmolStr>)>,
    surveys: HashMap<SmolStr, Survey>,
    /// The id of the last list in the timeline.
    recorded: String,
}

/// Who else uses a namespace.
#[derive(Default)]
struct Survey {
    job: Option<Background<Option<String>>>,
    answer: Option<(Instant, Option<String>)>,
}

/// One object that the brake applies to.
struct Catch {
    index: usize,
    uid: SmolStr,
    reason: Reason,
}

#[derive(Default)]
pub(super) struct Ruling {
    pub(super) held: Option<HeldDeletions>,
    /// A namespace is still being looked into, and is withheld meanwhile.
    pub(super) is_open: bool,
}

impl Worker {
    /// For the app's status and its next automated step.
    pub(super) fn rule_on_deletions(&mut self, site: &Site, found: &mut Comparison, pass: &mut Pass) -> Ruling {
        if !found.blockers.is_empty() {
            return Ruling::default();
        }
        let prunes = site.automation().is_some_and(|policy| policy.prunes());
        let (catches, is_open) = if prunes { self.catch(site, found, &site.options, pass) } else { Default::default() };
        let annotations = &mut pass.app.metadata.annotations;
        let Some(state) = self.brake.as_deref_mut().filter(|_| !catches.is_empty()) else {
            annotations
                .retain(|name, _| ![own::APPROVED, own::BRAKED_AT].contains(&name.as_str()) || site.app.declares(name));
            self.brake.take_if(|state| state.surveys.is_empty() && self.operations.run.is_none());
            return Ruling::default();
        };
        match state.size {
            Some(size) => annotations.insert(own::BRAKED_AT.to_owned(), size.to_string()),
            None => annotations.remove(own::BRAKED_AT),
        };
        let (id, approved) =
            (brake::list_id(catches.iter().map(|it| it.uid.as_str())), site.app.metadata.annotation(own::APPROVED));
        if approved == Some(&id) && !is_open {
            state.approval = Some((id.clone(), catches.iter().map(|it| it.uid.clone()).collect()));
        }
        state.approval.take_if(|(id, uids)| approved != Some(id) || !catches.iter().all(|it| uids.contains(&it.uid)));
        state.mark(found, &catches);
        if state.approval.is_some() || is_open {
            return Ruling { held: None, is_open };
        }
        if !site.app.declares(own::APPROVED) {
            annotations.remove(own::APPROVED);
        }
        let entry = |it: &Catch| HeldDeletion::new(&found.items[it.index].key, it.reason.to_string());
        let held = HeldDeletions { resources: catches.iter().map(entry).collect(), id };
        if std::mem::replace(&mut state.recorded, held.id.clone()) != held.id {
            let Condition { message, .. } = warning(site, &held);
            if !pass.stored_status.conditions.iter().any(|old| old.message == message) {
                site.chronicle("deletion", &message);
            }
        }
        Ruling { held: Some(held), is_open }
    }

    /// For a step of an automated sync, whose render need not be the app's. Says whether the step may be taken.
    pub(super) fn brake_step(
        &mut self,
        site: &Site,
        found: &mut Comparison,
        options: &SyncOptions,
        pass: &mut Pass,
    ) -> bool {
        let (catches, is_open) = self.catch(site, found, options, pass);
        self.brake.iter().for_each(|state| state.mark(found, &catches));
        !is_open
    }

    fn catch(&mut self, site: &Site, found: &Comparison, options: &SyncOptions, pass: &mut Pass) -> (Vec<Catch>, bool) {
        let is_going = |(index, (item, verdict)): (usize, (&Item, &Verdict))| match &item.live {
            Observed::Present(live)
                if *verdict == Verdict::Extra && !live.deleting && !live.traits.never_pruned(options) =>
            {
                Some((index, live.uid.clone()))
            }
            _ => None,
        };
        let going: Vec<_> = found.rows().enumerate().filter_map(is_going).collect();
        // A sync under way may be of another render, and wait for a survey of its own.
        if let (Some(state), None) = (&mut self.brake, &self.operations.run) {
            let is_going = |name: &SmolStr| going.iter().any(|(index, _)| found.items[*index].key.name == *name);
            state.surveys.retain(|name, _| is_going(name));
        }
        if going.is_empty() || !own::brake_is_on(&site.app.metadata.annotations, site.settings()) {
            return (Vec::new(), false);
        }
        let keys: Vec<_> = going.iter().map(|(index, _)| &found.items[*index].key).collect();
        let state = self.brake.get_or_insert_default();
        let (users, is_open) = state.users(site, found, &keys, &self.mailbox, pass);
        let present = found
            .rows()
            .filter(|(item, verdict)| matches!(item.live, Observed::Present(_)) && **verdict != Verdict::NotCompared);
        let earlier = state.size.or_else(|| site.app.metadata.annotation(own::BRAKED_AT)?.parse().ok());
        let size = Size::of(present.map(|(item, _)| &item.key)).at_most(earlier);
        let reasons = brake::withheld(&keys, size, |namespace| users.get(namespace).cloned());
        state.size = reasons.iter().flatten().any(Reason::is_proportion).then_some(size);
        let catch = |((index, uid), reason): (_, Option<_>)| Some(Catch { index, uid, reason: reason? });
        (going.into_iter().zip(reasons).filter_map(catch).collect(), is_open)
    }
}

impl Brake {
    fn mark(&self, found: &mut Comparison, catches: &[Catch]) {
        for Catch { index, uid, .. } in catches {
            if self.approval.as_ref().is_some_and(|(_, uids)| uids.contains(uid)) {
                found.released.insert(*index);
            } else {
                found.items[*index].withheld.get_or_insert(SKIPPED_FOR_BRAKE);
            }
        }
    }

    /// Who needs each of the Namespaces among `going`, and whether an answer is still to come.
    fn users(
        &mut self,
        site: &Site,
        found: &Comparison,
        going: &[&ObjectKey],
        mailbox: &Arc<Mailbox>,
        pass: &mut Pass,
    ) -> (HashMap<SmolStr, String>, bool) {
        let (mut users, mut is_open, leaving) = (HashMap::new(), false, going.iter().copied().collect());
        for name in going.iter().filter(|key| key.is(&GroupKind::NAMESPACE)).map(|key| &key.name) {
            let user = known_user(site, found, &leaving, name).or_else(|| {
                let answer = self.surveys.entry(name.clone()).or_default().ask(site, name, mailbox, pass);
                is_open |= answer.is_none();
                answer.unwrap_or_else(|| Some("it is being looked into".to_owned()))
            });
            users.extend(user.map(|user| (name.clone(), user)));
        }
        (users, is_open)
    }
}

/// What can be told without a request.
fn known_user(site: &Site, found: &Comparison, going: &HashSet<&ObjectKey>, namespace: &str) -> Option<String> {
    let is_bound_for = |spec: &trueup_model::AppSpec| {
        let cluster = || site.world.cluster(&spec.destination)?.ok();
        spec.destination.namespace == namespace
            && cluster().is_some_and(|cluster| cluster.server == site.cluster.server)
    };
    if site.engine.services.store.apps().iter().any(|app| app.spec.as_deref().is_ok_and(is_bound_for)) {
        return Some("it is the destination of an app".to_owned());
    }
    let stays = |(item, verdict): &(&Item, &Verdict)| {
        let is_leaving = || matches!(&item.live, Observed::Present(live) if live.deleting) || going.contains(&item.key);
        item.key.namespace == namespace
            && **verdict != Verdict::NotCompared
            && (item.withheld.is_some() || !is_leaving())
    };
    found.rows().find(stays).map(|(item, _)| format!("it holds {}, which stays", item.key))
}

impl Survey {
    /// None until there is an answer that is fresh enough to act on.
    fn ask(
        &mut self,
        site: &Site,
        namespace: &SmolStr,
        mailbox: &Arc<Mailbox>,
        pass: &mut Pass,
    ) -> Option<Option<String>> {
        if let Some(user) = Background::finished(&mut self.job) {
            self.answer = Some((Instant::now() + if user.is_some() { OCCUPIED_FOR } else { EMPTY_FOR }, user));
        }
        if self.job.is_none() && self.answer.as_ref().is_none_or(|(expiry, _)| *expiry <= Instant::now()) {
            self.answer.take_if(|(_, user)| user.is_none());
            let (destination, namespace, app) = (site.destination.clone(), namespace.clone(), site.instance.clone());
            self.job = Some(Background::spawn(mailbox, async move {
                let search = destination.live.stranger_in(&namespace, &app, brake::is_furniture);
                match tokio::time::timeout(SURVEY_PATIENCE, search).await.unwrap_or(Err("it takes too long".to_owned()))
                {
                    Ok(stranger) => stranger.map(|key| format!("it holds a {} of somebody else's", key.kind)),
                    Err(problem) => Some(format!("what it holds cannot be listed: {problem}")),
                }
            }));
        }
        let (expiry, user) = self.answer.clone()?;
        pass.wake_by(Some(expiry).filter(|_| user.is_some() && self.job.is_none()));
        Some(user)
    }
}

pub(super) fn warning(site: &Site, held: &HeldDeletions) -> Condition {
    let mut last_reason = None;
    let name = |HeldDeletion { group, kind, namespace, name, reason }| {
        let key = ObjectKey::new(&group, &kind, &namespace, &name);
        if last_reason.replace(reason.clone()).as_ref() == Some(&reason) {
            key.to_string()
        } else {
            format!("{key} ({reason})")
        }
    };
    let names: Vec<_> = held.resources.iter().cloned().map(name).collect();
    let message = brake::describe(&names, &format!("trueup app approve {}", site.qualified_name()));
    Condition::new(condition::DELETION_HELD_WARNING, message)
}
