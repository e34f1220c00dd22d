//! Judges one live object: its health, and how it differs from its target.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::Instant;
use trueup_cluster::{ApiError, Cluster, Discovery, Resource, WriteOptions};
use trueup_diff::{Apply, Mode, Schema, Strategy, UpdateRules};
use trueup_live::Object;
use trueup_model::{Condition, Health, HealthStatus, condition, names};
use trueup_object::{Digest, ObjectExt, SmolStr, json, mask};
use trueup_plan::{Role, Traits};

use super::{
    Ignoring,
    changes::{self, Changes, Measure},
    links,
    marks::{self, ObjectHold},
};
use crate::{site::Site, targets::Target};

const RETRY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Depth {
    Diff,
    /// For a deletion, to which differences are nothing.
    HealthOnly,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    Synced,
    Differs(Arc<Changes>),
    /// Differs only in values that change with each render.
    Volatile,
    Missing,
    /// Tracked, and no longer declared.
    Extra,
    /// A hook, or an object that is never applied.
    NotCompared,
    Forbidden,
    Unknown,
}

pub(super) struct Facts {
    pub(super) traits: Traits,
    pub(super) health: Option<Health>,
    pub(super) verdict: Verdict,
    pub(super) links: Box<[String]>,
    pub(super) retry_at: Option<Instant>,
    pub(super) hold: Option<Box<ObjectHold>>,
    flux_claim: Option<Box<Condition>>,
    health_problem: Option<Box<Condition>>,
    diff_problems: Box<[Condition]>,
    version: u64,
    /// Of all that the verdict depends on, apart from the live object.
    inputs: Digest,
    /// Of the live object that the verdict is about: as declared, and without its `ignoreResourceUpdates` fields.
    declared: Digest,
    notable: Digest,
    /// To be looked at again at the next poll: a script judged it, or an update was passed over.
    provisional: bool,
    doubted: bool,
}

impl Facts {
    pub(super) fn doubt(&mut self) {
        self.doubted |= self.provisional;
    }

    pub(super) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        [&self.health_problem, &self.flux_claim].into_iter().filter_map(Option::as_deref).chain(&self.diff_problems)
    }

    fn has_expired(&self) -> bool {
        self.retry_at.is_some_and(|at| at <= Instant::now())
    }
}

pub(super) struct Examiner<'a> {
    site: &'a Site,
    discovery: &'a Discovery,
    depth: Depth,
    baseline: Option<Measure>,
    /// Of the settings and options that bear on every object of the app.
    context: Digest,
    schemas: HashMap<(SmolStr, SmolStr), Option<Schema>>,
}

/// Why there is no verdict.
struct Trouble {
    message: String,
    may_pass: bool,
}

impl From<ApiError> for Trouble {
    fn from(error: ApiError) -> Self {
        Self { message: error.to_string(), may_pass: error.is_transient() || error.is_not_found() }
    }
}

impl<'a> Examiner<'a> {
    pub(super) fn new(site: &'a Site, discovery: &'a Discovery, depth: Depth, baseline: Option<Measure>) -> Self {
        let (settings, spec) = (site.settings(), &site.spec);
        let context = Digest::of(&(
            (settings.customizations.digest, settings.controller.generic_health, settings.controller.jq_timeout),
            (&spec.ignore_differences, spec.sync_options(), site.namespace(), site.compare_options),
            (site.app.metadata.annotation(names::MIGRATION_MANAGER), site.destination.digest, depth),
            site.own.strict.then_some(&settings.controller.people),
        ));
        Self { site, discovery, depth, baseline, context, schemas: HashMap::new() }
    }

    pub(super) async fn learn_schema(&mut self, target: &Target) -> Result<(), String> {
        let name = (target.api_version.clone(), target.key.kind.clone());
        if self.depth == Depth::HealthOnly || !target.is_resource() || self.schemas.contains_key(&name) {
            return Ok(());
        }
        let schema = self.site.destination.schemas.get(self.site.live(), &name.0, &name.1).await;
        self.schemas.insert(name, schema.clone().ok());
        schema.map(drop)
    }

    fn schema(&self, target: &Target) -> Option<&Schema> {
        self.schemas.get(&(target.api_version.clone(), target.key.kind.clone()))?.as_ref()
    }

    fn resource(&self, target: &Target) -> Option<&Resource> {
        self.discovery.resource(&target.api_version, &target.key.kind)
    }

    /// The baseline bears only on an object that differs.
    fn inputs(&self, target: Option<&Target>, verdict: &Verdict) -> Digest {
        let of_target = |target: &Target| {
            (self.schema(target).map(Schema::digest), self.resource(target).is_some(), target.autoscaled)
        };
        let earlier =
            |target: &Target| Some(self.baseline.as_ref()?.targets.find(&target.key).map(|earlier| earlier.digest));
        let baseline = target.filter(|_| matches!(verdict, Verdict::Differs(_))).map(earlier);
        Digest::of(&(self.context, target.map(of_target), baseline))
    }

    pub(super) fn is_current(&self, facts: &Facts, target: Option<&Target>, object: &Object) -> bool {
        let same_object = facts.version == object.version && object.version != 0;
        same_object && !facts.doubted && !facts.has_expired() && facts.inputs == self.inputs(target, &facts.verdict)
    }

    pub(super) async fn examine(&self, target: Option<&Target>, object: &Object, known: Option<Facts>) -> Facts {
        tokio::task::consume_budget().await;
        let (settings, kind) = (self.site.settings(), object.key.group_kind());
        let body = object.body.as_ref().map(|body| body.to_value()).unwrap_or_default();
        let mut facts = Facts {
            traits: Traits::of(&body),
            health: None,
            verdict: Verdict::Unknown,
            links: links::of(&body).into(),
            retry_at: None,
            hold: marks::hold(self.site, target, &object.key, &body),
            flux_claim: target.and_then(|target| marks::flux_claim(self.site, target, &body)).map(Box::new),
            health_problem: None,
            diff_problems: Box::default(),
            version: object.version,
            inputs: self.inputs(target, &Verdict::Unknown),
            declared: object.digest,
            notable: object.digest,
            provisional: settings.customizations.health_script(&kind).is_some(),
            doubted: false,
        };
        if object.body.is_none() {
            facts.fail(object, Trouble { message: "it is nested too deeply".into(), may_pass: false });
            return facts;
        }
        self.assess(object, &body, &mut facts).await;
        match target {
            None if facts.traits.role() == Role::Resource => facts.verdict = Verdict::Extra,
            Some(target) if target.is_resource() && self.depth == Depth::Diff => {
                self.judge(target, object, body, known, &mut facts).await
            }
            _ => facts.verdict = Verdict::NotCompared,
        }
        facts.inputs = self.inputs(target, &facts.verdict);
        facts
    }

    async fn assess(&self, object: &Object, body: &Value, facts: &mut Facts) {
        match self.site.engine.services.scripts.health(body, self.site.settings()).await {
            Ok(health) => facts.health = health,
            Err(error) => {
                let message = format!("the health script for {} {error}", object.key);
                facts.retry_at = error.may_pass().then(|| Instant::now() + RETRY);
                facts.health_problem = Some(Box::new(Condition::new(condition::COMPARISON_ERROR, &message)));
                facts.health = Some(Health::new(HealthStatus::Unknown, message));
            }
        }
    }

    async fn judge(&self, target: &Target, object: &Object, body: Value, known: Option<Facts>, facts: &mut Facts) {
        let settings = self.site.settings();
        // Status is part of the comparison only by a rare setting.
        let status_counts =
            settings.customizations.compare.ignore_resource_status_field != trueup_model::settings::IgnoredStatus::All;
        if status_counts {
            facts.declared = Digest::of(&(object.digest, &body["status"]));
        }
        let known =
            known.filter(|known| known.inputs == self.inputs(Some(target), &known.verdict) && !known.has_expired());
        let is_unchanged = known.as_ref().is_some_and(|known| known.declared == facts.declared);
        facts.notable = match &known {
            Some(known) if is_unchanged => known.notable,
            _ if !settings.controller.ignore_resource_updates => facts.declared,
            _ => UpdateRules::select(&object.key.group_kind(), settings).digest(&body, &[]),
        };
        let is_put_off =
            |known: &Facts| !known.doubted && known.verdict == Verdict::Synced && known.notable == facts.notable;
        if let Some(known) = known.filter(|known| is_unchanged || is_put_off(known)) {
            facts.provisional |= !is_unchanged || !known.diff_problems.is_empty();
            facts.retry_at = facts.retry_at.or(known.retry_at);
            (facts.verdict, facts.diff_problems, facts.declared) = (known.verdict, known.diff_problems, known.declared);
            return;
        }
        let manifest = target.manifest(self.site);
        match self.verdict((target, object), &manifest, &body, facts).await {
            Ok(verdict) => facts.verdict = verdict,
            Err(Trouble { message, may_pass }) => {
                facts.fail(object, Trouble { message: mask::secret_values(&message, [&manifest, &body]), may_pass });
            }
        }
    }

    async fn verdict(
        &self,
        (target, object): (&Target, &Object),
        manifest: &Value,
        cached: &Value,
        facts: &mut Facts,
    ) -> Result<Verdict, Trouble> {
        let site = self.site;
        // The version may come with a CRD in the same sync.
        let Some(resource) = self.resource(target) else { return Ok(Changes::of_version()) };
        let schema = self.schema(target).ok_or(Trouble { message: "its schema is missing".into(), may_pass: true })?;
        let fetched;
        let live = if cached.api_version() == target.api_version {
            cached
        } else {
            fetched = site.live().fetch(resource, &target.key).await?;
            fetched.as_ref().ok_or(Trouble { message: "it has just been deleted".into(), may_pass: true })?
        };
        let ignoring =
            Ignoring::select(site, manifest, live).await.map_err(|message| Trouble { message, may_pass: true })?;
        facts.diff_problems =
            ignoring.warnings.iter().map(|warning| Condition::new(condition::SETTING_WARNING, warning)).collect();
        let server_side = target.planned.traits.server_side_apply(&site.options);
        let mode = if server_side { site.server_side_mode(&site.options) } else { Mode::ClientSide };
        let apply = ignoring.apply(target, manifest, live, schema, mode);
        let answer = if site.compare_options.server_side {
            dry_run(site.live().cluster(), resource, &apply).await?
        } else {
            None
        };
        let include_webhooks = site.compare_options.include_webhooks;
        let strategy = answer.as_ref().map_or(Strategy::Local, |answer| Strategy::DryRun { answer, include_webhooks });
        let fields =
            changes::attribute(site, &apply, apply.compare(strategy), (target, object), self.baseline.as_ref());
        Ok(changes::verdict(target, fields))
    }
}

/// The API server's answer to the apply, if a dry run can show it.
pub(crate) async fn dry_run(
    cluster: &Cluster,
    resource: &Resource,
    apply: &Apply<'_>,
) -> Result<Option<Value>, ApiError> {
    let Some(patch) = apply.dry_run() else { return Ok(None) };
    let (options, target) = (WriteOptions { manager: names::FIELD_MANAGER, dry_run: true }, apply.target);
    let answer = cluster.patch(resource, target.namespace(), target.name(), (patch.kind, &patch.body), options).await?;
    Ok(Some(json::parse(&answer)?))
}

impl Facts {
    fn fail(&mut self, object: &Object, Trouble { message, may_pass }: Trouble) {
        let message = format!("cannot compare {}: {message:.2000}", object.key);
        self.diff_problems = [Condition::new(condition::COMPARISON_ERROR, message)].into();
        // What was refused for good is tried again now and then: an admission rule may have changed.
        self.retry_at = Some(Instant::now() + if may_pass { RETRY } else { 18 * RETRY });
    }
}
