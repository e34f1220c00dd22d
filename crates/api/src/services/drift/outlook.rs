//! What automation will change once a hold is lifted.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use serde::Serialize;
use trueup_login::{Resource, action};
use trueup_model::{
    SyncStatus,
    drift::{Cause, Drift, Explanation, HoldInfo, State},
    own::AppOptions,
};
use trueup_store::StoredApp;

use super::Holder;
use crate::{
    ApiError, Call, replicas,
    services::applications::{access, read},
};

const MOST_APPS: usize = 20;
/// A repository or a cluster that does not answer must not keep a hold from being lifted.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default, Serialize)]
pub(super) struct Outlook {
    applications: Vec<Prospect>,
    /// How many further apps are out of sync.
    more: usize,
}

#[derive(Default, Serialize)]
struct Prospect {
    name: String,
    namespace: String,
    resources: Vec<Drift>,
    /// Those that stay.
    holds: Vec<HoldInfo>,
    /// Why the rest is not known.
    #[serde(skip_serializing_if = "String::is_empty")]
    problem: String,
}

/// Of the apps that the caller may read.
pub(super) async fn of(call: &Call, holder: &Holder, is_held: bool) -> Outlook {
    let (mut apps, is_one) = (holder.apps(call), matches!(holder, Holder::App(_)));
    apps.retain(|app| {
        (is_one || (is_held && app.sync != SyncStatus::Synced && Automation::of(app).is_some()))
            && call.caller.may(Resource::Applications, action::GET, &access::object(&call.caller, app))
    });
    apps.sort_by(|one, other| one.key.cmp(&other.key));
    let applications = join_all(apps.iter().take(MOST_APPS).map(|app| prospect(call, app, holder))).await;
    Outlook { applications, more: apps.len().saturating_sub(MOST_APPS) }
}

async fn prospect(call: &Call, app: &Arc<StoredApp>, holder: &Holder) -> Prospect {
    let named =
        Prospect { name: app.key.name.to_string(), namespace: app.key.namespace.to_string(), ..Prospect::default() };
    // A hotfix that has just been committed must be seen before self-heal goes by the commit before it.
    let refreshed = tokio::time::timeout(PATIENCE, read::refresh(call, app, "normal")).await;
    let app = &refreshed.ok().and_then(Result::ok).unwrap_or_else(|| app.clone());
    let explained = replicas::ask_about::<Explanation>(call, "trueup.DriftService/Explain", &app.key);
    let late = |_| Err(ApiError::unavailable("its cluster does not answer"));
    match tokio::time::timeout(PATIENCE, explained).await.unwrap_or_else(late) {
        Ok(mut explanation) => {
            explanation.holds.retain(|hold| hold.scope != holder.scope_and_name().0);
            let resources = Automation::of(app).map(|automation| automation.changes(explanation.resources));
            Prospect { resources: resources.unwrap_or_default(), holds: explanation.holds, ..named }
        }
        Err(error) => Prospect { problem: error.message, ..named },
    }
}

struct Automation {
    heals: bool,
    prunes: bool,
    is_strict: bool,
}

impl Automation {
    fn of(app: &StoredApp) -> Option<Self> {
        let spec = app.spec.as_ref().ok()?;
        let options = AppOptions::read(&app.metadata, spec.all_sources().len());
        let automated = if options.staged { spec.sync_policy.as_ref()?.automated.as_ref() } else { spec.automated() }?;
        Some(Self { heals: automated.heals(), prunes: automated.prunes(), is_strict: options.strict })
    }

    /// A sync of a new commit undoes drift too, with self-heal or without.
    fn changes(&self, mut drifts: Vec<Drift>) -> Vec<Drift> {
        let will_act = self.heals || drifts.iter().any(|drift| matches!(drift.cause, Cause::Git | Cause::Both));
        let counts = |cause: Cause| cause != Cause::Added || self.is_strict;
        drifts.retain(|it| will_act && !it.held && counts(it.cause) && (it.state != State::Extra || self.prunes));
        drifts.iter_mut().for_each(|drift| drift.fields.retain(|field| counts(field.cause)));
        drifts
    }
}
