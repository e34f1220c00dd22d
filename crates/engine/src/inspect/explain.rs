//! Why an app is out of sync: what its worker found, with the fields and their values filled in.

use std::{collections::HashMap, time::Duration};

use futures::StreamExt;
use serde_json::Value;
use trueup_cluster::Discovery;
use trueup_diff::{Apply, Attributed, Difference, Preview, Strategy};
use trueup_model::drift::{Cause, Drift, Explanation, FieldDrift, State};
use trueup_object::{ObjectExt, mask};

use super::{
    InspectError, Inspection, eventually,
    findings::{Member, members},
};
use crate::compare::{Measure, attribute};

const AT_ONCE: usize = 8;
/// After this, causes are told from managedFields alone.
const BASELINE_PATIENCE: Duration = Duration::from_secs(10);

impl Inspection {
    /// Secrets are masked.
    pub async fn explain(&self) -> Result<Explanation, InspectError> {
        let (engine, first) = (&self.site.engine, self.findings().await?);
        let settled = || engine.findings(self.site.key()).filter(|findings| !findings.awaits_baseline);
        let findings =
            if first.awaits_baseline { eventually(BASELINE_PATIENCE, settled).await.unwrap_or(first) } else { first };
        let mut explanation = findings.explanation.clone();
        let Some(targets) = findings.targets.as_deref() else { return Ok(explanation) };
        let mut known: HashMap<_, _> = explanation.resources.drain(..).map(|drift| (drift.key(), drift)).collect();
        let (discovery, mut work) = (self.discovery().await?, Vec::new());
        for member in members(&self.site, Some(targets)) {
            let drift = known.remove(&member.key);
            work.push(Box::pin(self.fill_in(member, drift, findings.baseline.as_ref(), &discovery)));
        }
        let all: Vec<_> = futures::stream::iter(work).buffered(AT_ONCE).collect().await;
        explanation.resources = all.into_iter().flatten().collect();
        Ok(explanation)
    }

    /// `known` is what the worker found. An object that is in sync may still have fields that a person added.
    async fn fill_in(
        &self,
        member: Member<'_>,
        known: Option<Drift>,
        baseline: Option<&Measure>,
        discovery: &Discovery,
    ) -> Option<Drift> {
        tokio::task::consume_budget().await;
        let is_changed = known.as_ref().is_some_and(|drift| drift.state == State::Changed);
        let (Some(target), Some(object), true) = (member.target, member.live, is_changed || known.is_none()) else {
            return known;
        };
        let (site, mut live) = (&self.site, object.body.as_ref().filter(|_| target.is_resource())?.to_value());
        let examine = |apply: &Apply<'_>, strategy: Strategy<'_>| {
            let differences = if is_changed { apply.compare(strategy) } else { Vec::new() };
            let mut fields = attribute(site, apply, differences, (target, &object), baseline);
            fields.extend(apply.attribute_added(&fields));
            let masked = (apply.live.is_secret() && !fields.is_empty()).then(|| {
                let mut sides = apply.preview(strategy);
                mask::secrets(
                    &mut [&mut sides.predicted, &mut sides.live],
                    &site.settings().server.sensitive_annotations,
                );
                sides
            });
            fields.into_iter().map(|field| shown(field, masked.as_ref())).collect::<Vec<_>>()
        };
        let dry_runs = (is_changed && site.compare_options.server_side).then(|| site.live().cluster());
        // The app's conditions say why an object cannot be compared.
        let Ok(Some(fields)) =
            self.with_apply(target, &target.manifest(site), &mut live, discovery, dry_runs, examine).await
        else {
            return known;
        };
        let cause = Cause::of_all(fields.iter().map(|field| field.cause))?;
        Some(Drift { cause, fields, ..known.unwrap_or_else(|| Drift::new(&member.key, cause, State::Changed)) })
    }
}

/// A Secret's values are taken from its `masked` sides.
fn shown(Attributed { difference, cause, actor }: Attributed, masked: Option<&Preview>) -> FieldDrift {
    let Difference { path, predicted, live } = difference;
    let value = |plain: Option<Value>, side: Option<&Value>| match side {
        Some(side) => plain.map(|_| side.pointer(&path).cloned().unwrap_or_else(|| mask::MASK.into())),
        None => plain,
    };
    FieldDrift {
        desired: value(predicted.filter(|_| cause != Cause::Added), masked.map(|sides| &sides.predicted)),
        live: value(live, masked.map(|sides| &sides.live)),
        time: actor.as_ref().and_then(|actor| actor.time.clone()),
        manager: actor.map(|actor| actor.manager),
        path,
        cause,
    }
}
