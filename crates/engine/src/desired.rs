//! Keeps an app's render current, beside its passes.

use std::sync::Arc;

use tokio::time::Instant;
use tracing::Instrument;
use trueup_cluster::Discovery;
use trueup_model::{Source, SourceType, Status, names};
use trueup_object::Digest;
use trueup_policy::Deployment;
use trueup_render::{LastSync, Patience, RenderError, Rendered, Request};

use crate::{background::Background, mailbox::Mailbox, site::Site};

pub(crate) type Outcome = Result<Rendered, RenderError>;

/// What to render.
pub(crate) struct Order {
    pub(crate) sources: Vec<Source>,
    /// Empty for the sources' own.
    pub(crate) revisions: Vec<String>,
    pub(crate) since: Instant,
    pub(crate) hard: bool,
    pub(crate) patience: Option<Arc<Patience>>,
}

impl Order {
    pub(crate) fn place(
        self,
        site: &Site,
        discovery: &Discovery,
        status: &Status,
    ) -> impl Future<Output = Outcome> + use<> {
        let (engine, app, spec, instance) =
            (site.engine.clone(), site.key().clone(), site.spec.clone(), site.instance.clone());
        let (tenant, capabilities) = (site.tenant.clone(), site.destination.capabilities(discovery));
        // What was deployed before cannot have lost its objects to a typo, whatever came after it.
        let is_rollback =
            !self.revisions.is_empty() && status.history.iter().any(|past| past.all_revisions() == self.revisions);
        let last = status.history.last().filter(|_| !is_rollback).cloned();
        let types = status.source_types.iter().chain([&status.source_type]);
        let source_types: Vec<_> = types.filter_map(|name| SourceType::named(name)).collect();
        let span = tracing::info_span!(target: names::TRACED, "render", %app, hard = self.hard);
        async move {
            let request = Request {
                name: &app.name,
                instance_name: &instance,
                project: &tenant.project,
                permits_source: &|url| tenant.rules.check_source(url).is_ok(),
                namespace: &spec.destination.namespace,
                sources: &self.sources.iter().map(Source::normalised).collect::<Vec<_>>(),
                revisions: &self.revisions,
                capabilities: &capabilities,
                fresh_since: self.since.into_std(),
                hard: self.hard,
                patience: self.patience.as_deref(),
                last_sync: last.as_ref().map(|last| LastSync {
                    sources: last.all_sources(),
                    revisions: last.all_revisions(),
                    source_types: &source_types,
                }),
            };
            engine.services.renderer.render(&request).instrument(span).await
        }
    }
}

/// A look at the repositories that begins no earlier than `since`.
#[derive(Clone, Copy)]
struct Wish {
    since: Instant,
    hard: bool,
    /// Somebody waits for the answer, so a failure is reported at once.
    asked: bool,
}

struct Failure {
    error: RenderError,
    first_at: Instant,
    count: u32,
    reported: bool,
}

#[derive(Default)]
pub(crate) struct Desired {
    /// Of what the spec says about the render. When it changes, the last render is void.
    subject: Digest,
    /// Of the settings, credentials and project that the last render began under.
    circumstances: Digest,
    wish: Option<Wish>,
    job: Option<Background<(Wish, Outcome)>>,
    last_good: Option<Rendered>,
    failure: Option<Failure>,
    /// The `since` of the last job that ended, and of the last that succeeded.
    tried_as_of: Option<Instant>,
    good_as_of: Option<Instant>,
    next_look: Option<Instant>,
    /// Lasts until the first render has succeeded, or its subject has changed.
    patience: Option<Arc<Patience>>,
}

impl Desired {
    pub(crate) fn new(patience: Option<Patience>) -> Self {
        Self { patience: patience.map(Arc::new), ..Self::default() }
    }

    pub(crate) fn is_patient(&self) -> bool {
        self.patience.is_some()
    }

    pub(crate) fn is_rendering(&self) -> bool {
        self.job.is_some()
    }

    pub(crate) fn is_at_rest(&self) -> bool {
        self.last_good.is_some() && self.job.is_none() && self.wish.is_none()
    }

    pub(crate) fn hurry(&mut self) {
        self.patience.take().inspect(|patience| patience.end());
    }

    pub(crate) fn look_again(&mut self, since: Instant) {
        self.add(Wish { since, hard: false, asked: false });
    }

    pub(crate) fn refresh(&mut self, since: Instant, hard: bool) {
        self.add(Wish { since, hard, asked: true });
    }

    fn add(&mut self, new: Wish) {
        let old = self.wish.unwrap_or(new);
        self.wish =
            Some(Wish { since: old.since.max(new.since), hard: old.hard || new.hard, asked: old.asked || new.asked });
    }

    /// Takes in a job that has ended, and starts the next one if it is due. Says whether one had ended.
    /// With no revisions, `what` follows its sources' own.
    pub(crate) fn advance(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        status: &Status,
        what: Deployment<'_>,
        mailbox: &Arc<Mailbox>,
    ) -> bool {
        self.notice_changes(site, what);
        let ended = Background::finished(&mut self.job).map(|(wish, outcome)| self.take_in(site, wish, outcome));
        let now = Instant::now();
        if let Some(due) = self.next_look.take_if(|due| *due <= now) {
            self.look_again(due);
        }
        if let Some(wish) = self.wish.take_if(|wish| self.job.is_none() && wish.since <= now) {
            let order = Order {
                sources: what.sources.to_vec(),
                revisions: what.revisions.to_vec(),
                since: wish.since,
                hard: wish.hard,
                patience: self.patience.clone(),
            };
            let render = order.place(site, discovery, status);
            let known = self.last_good.as_ref().map(|rendered| rendered.digest);
            let is_unchanged =
                move |(_, outcome): &(Wish, Outcome)| outcome.as_ref().is_ok_and(|it| Some(it.digest) == known);
            self.job = Some(Background::spawn_routine(mailbox, async move { (wish, render.await) }, is_unchanged));
        }
        ended.is_some()
    }

    fn notice_changes(&mut self, site: &Site, what: Deployment<'_>) {
        let spec = &site.spec;
        let subject = Digest::of(&(what, spec.has_multiple_sources(), &spec.destination, spec.project_name()));
        let circumstances = Digest::of(&(site.world.config.source_digest, site.tenant.digest));
        if subject != self.subject {
            let patience = self.patience.take().filter(|_| self.subject == Digest::default());
            *self = Self { subject, circumstances, wish: self.wish, patience, ..Self::default() };
            self.refresh(site.engine.schedule.next_batch(), false);
        } else if std::mem::replace(&mut self.circumstances, circumstances) != circumstances {
            // New credentials may mend a failure. Otherwise the listing that we have will do.
            let known = self.tried_as_of.filter(|_| self.failure.is_none() && self.job.is_none());
            self.look_again(known.unwrap_or_else(|| site.engine.schedule.next_batch()));
            self.plan_next_look(site);
        }
    }

    fn take_in(&mut self, site: &Site, wish: Wish, outcome: Outcome) {
        self.tried_as_of = self.tried_as_of.max(Some(wish.since));
        match outcome {
            Ok(rendered) => (self.last_good, self.failure, self.good_as_of) = (Some(rendered), None, self.tried_as_of),
            Err(error) => {
                tracing::debug!(%error, "the render failed");
                self.last_good.take_if(|_| !error.transient);
                let (first_at, count, reported) = self
                    .failure
                    .as_ref()
                    .map_or((Instant::now(), 0, false), |old| (old.first_at, old.count, old.reported));
                let overdue = first_at.elapsed() >= site.settings().controller.repo_error_grace;
                let reported = reported || overdue || wish.asked || self.last_good.is_none();
                self.failure = Some(Failure { error, first_at, count: count.saturating_add(1), reported });
            }
        }
        self.patience.take_if(|_| self.last_good.is_some());
        self.plan_next_look(site);
    }

    fn plan_next_look(&mut self, site: &Site) {
        let (schedule, last) = (&site.engine.schedule, self.tried_as_of.unwrap_or_else(Instant::now));
        let first = site.spec.all_sources().first();
        let poll = first.and_then(|source| schedule.next_poll(source, &site.settings().controller, last));
        let retry = self.failure.as_ref().filter(|failure| failure.error.transient);
        self.next_look = poll.into_iter().chain(retry.map(|failure| schedule.next_retry(failure.count))).min();
    }

    /// When [`Desired::advance`] has something to start.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.wish.filter(|_| self.job.is_none()).map(|wish| wish.since).into_iter().chain(self.next_look).min()
    }

    /// The last render stays good while its repository is merely out of reach, so that healing goes on.
    pub(crate) fn rendered(&self) -> Option<&Rendered> {
        self.last_good.as_ref()
    }

    /// Known even if they do not render. Empty if they have not been resolved.
    pub(crate) fn revisions(&self) -> Vec<String> {
        self.rendered().map(Rendered::revisions).or_else(|| Some(self.error()?.revisions.clone())).unwrap_or_default()
    }

    pub(crate) fn error(&self) -> Option<&RenderError> {
        self.failure.as_ref().filter(|failure| failure.reported).map(|failure| &failure.error)
    }

    pub(crate) fn was_tried_since(&self, time: Instant) -> bool {
        self.tried_as_of >= Some(time)
    }

    pub(crate) fn succeeded_since(&self, time: Instant) -> bool {
        self.good_as_of >= Some(time)
    }
}
