//! Destination clusters, each kept in a Secret. The controller's own cluster needs none.

mod pause;
mod record;
mod rotation;

use std::{collections::HashMap, time::Duration};

pub(super) use pause::{Pausable, pausable};
use percent_encoding::percent_decode_str;
use record::Record;
use serde::Deserialize;
use serde_json::{Value, json};
use trueup_login::{Resource::Clusters, action};
use trueup_model::{ClusterEntry, Destination, names, own, without_credentials};
use trueup_object::Digest;

use super::{
    canonical,
    connections::{self, Attempt},
    drift::keep_unnamed,
    secrets::{self, policy_object},
};
use crate::{ApiError, Call, Calls, Json, Reply};

const PROBE_DEADLINE: Duration = Duration::from_secs(15);
/// For how long a cluster without apps shows the check that was made when it was stored.
const PROBE_LIFETIME: Duration = Duration::from_secs(600);

pub(crate) fn register(calls: &mut Calls) {
    calls.unary("cluster.ClusterService/List", list);
    calls.unary("cluster.ClusterService/Get", get);
    calls.unary("cluster.ClusterService/Create", create);
    calls.unary("cluster.ClusterService/Update", update);
    calls.unary("cluster.ClusterService/Delete", delete);
    calls.unary("cluster.ClusterService/InvalidateCache", invalidate_cache);
    calls.unary("cluster.ClusterService/RotateAuth", rotation::rotate);
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Query {
    server: String,
    name: String,
    id: Option<Id>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Id {
    r#type: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Write {
    cluster: Record,
    id: Option<Id>,
    #[serde(default)]
    upsert: bool,
    #[serde(default)]
    updated_fields: Vec<String>,
}

impl Query {
    fn matches(&self, cluster: &Record) -> bool {
        let is_server =
            |url: &str| without_credentials(url.trim_end_matches('/')) == without_credentials(&cluster.server);
        match &self.id {
            Some(Id { value, .. }) if value.is_empty() => false,
            Some(Id { r#type, value }) if r#type == "name" => cluster.name == *value,
            Some(Id { r#type, value }) if r#type == "name_escaped" => {
                cluster.name == percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy()
            }
            Some(Id { value, .. }) => is_server(value),
            None if !self.server.is_empty() => is_server(&self.server),
            None => !self.name.is_empty() && cluster.name == self.name,
        }
    }
}

struct Known {
    secret: Option<String>,
    record: Record,
}

fn known(call: &Call) -> Vec<Known> {
    let config = call.config();
    let stored = config.cluster_secrets.iter();
    let mut all: Vec<_> = stored
        .map(|(secret, data)| Known { secret: Some(secret.name.clone()), record: Record::stored(secret, data) })
        .collect();
    let is_own = |known: &Known| known.record.server == names::IN_CLUSTER_SERVER;
    if !config.settings.controller.in_cluster_enabled {
        all.retain(|known| !is_own(known));
    } else if !all.iter().any(is_own) {
        all.push(Known { secret: None, record: Record::in_cluster() });
    }
    for (known, hold) in all.iter_mut().filter(|known| is_own(known)).zip(config.in_cluster_hold.iter().cycle()) {
        let values = own::HOLD.into_iter().zip([&hold.until, &hold.reason, &hold.by]);
        let paused = values.map(|(name, value)| (name.to_owned(), value.clone())).collect();
        keep_unnamed(&paused, &mut known.record.annotations, false);
    }
    all
}

fn may(call: &Call, verb: &str, cluster: &Record) -> bool {
    call.caller.may(Clusters, verb, &policy_object(&cluster.project, &cluster.server))
}

pub(super) fn may_read(call: &Call, cluster: &ClusterEntry) -> bool {
    call.caller.may(Clusters, action::GET, &policy_object(&cluster.project, &cluster.server))
}

fn find(call: &Call, verb: &str, query: &Query) -> Result<Known, ApiError> {
    let mut found = known(call).into_iter().filter(|it| query.matches(&it.record) && may(call, verb, &it.record));
    let first = found.next().ok_or_else(ApiError::denied)?;
    if verb != action::GET && found.any(|other| other.record.server != first.record.server) {
        return Err(ApiError::precondition("several clusters have this name; use the URL"));
    }
    Ok(first)
}

pub(super) fn scoped_to(call: &Call, project: &str) -> Vec<Value> {
    known(call).iter().filter(|it| it.record.project == project).map(|it| it.record.shown()).collect()
}

pub(super) fn is_destination(cluster: &ClusterEntry, destination: &Destination) -> bool {
    match destination.server.trim_end_matches('/') {
        "" => cluster.name == destination.name,
        server => cluster.server == server,
    }
}

/// How many apps name each URL, and each name.
fn app_counts(call: &Call) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for spec in call.store().apps().iter().filter_map(|app| app.spec.as_ref().ok()) {
        let Destination { server, name, .. } = &spec.destination;
        *counts
            .entry(if server.is_empty() { format!("name {name}") } else { server.trim_end_matches('/').to_owned() })
            .or_default() += 1;
    }
    counts
}

fn shown(call: &Call, cluster: &Record, app_counts: &HashMap<String, usize>) -> Result<Value, ApiError> {
    let discovery = call.api.engine.discovery_of(&cluster.server);
    let watched =
        discovery.as_ref().map(|it| it.as_ref().map(|it| it.server_version.clone()).map_err(ToString::to_string));
    let watched = call.api.engine.loss_of(&cluster.server).map(Err).or(watched);
    let attempt = watched.map(Attempt::now).or_else(|| call.api.connections.recent(probe_key(cluster), PROBE_LIFETIME));
    let state = attempt.as_ref().map_or_else(
        || connections::unknown("Cluster has no applications and is not being monitored."),
        Attempt::state,
    );
    let (version, discovery) = (attempt.and_then(|it| it.outcome.ok()), discovery.and_then(Result::ok));
    let apps: usize =
        [cluster.server.clone(), format!("name {}", cluster.name)].iter().filter_map(|key| app_counts.get(key)).sum();
    let mut shown = cluster.shown();
    shown["info"] = json!({
        "connectionState": state,
        "serverVersion": version,
        "applicationsCount": apps,
        "apiVersions": discovery.as_ref().map(|it| it.api_versions()),
        "cacheInfo": {"apisCount": discovery.map(|it| it.resources().count())},
    });
    (shown["connectionState"], shown["serverVersion"]) = (state, version.into());
    canonical("Cluster", shown)
}

fn reply(call: &Call, cluster: &Record) -> Reply {
    shown(call, cluster, &app_counts(call)).map(Json::from)
}

async fn list(call: Call, query: Query) -> Reply {
    let wants_all =
        query.id.as_ref().is_none_or(|id| id.value.is_empty()) && query.server.is_empty() && query.name.is_empty();
    let (mut clusters, counts) = (known(&call), app_counts(&call));
    clusters.retain(|it| (wants_all || query.matches(&it.record)) && may(&call, action::GET, &it.record));
    let items = clusters.iter().map(|it| shown(&call, &it.record, &counts)).collect::<Result<Value, _>>()?;
    Ok(json!({"metadata": {}, "items": items}).into())
}

async fn get(call: Call, query: Query) -> Reply {
    reply(&call, &find(&call, action::GET, &query)?.record)
}

fn probe_key(cluster: &Record) -> Digest {
    Digest::of(&(&cluster.server, cluster.config.to_string()))
}

async fn probe(call: &Call, cluster: &Record) -> Result<(), ApiError> {
    // The program would run as the controller, with every project's credentials in reach.
    let plugin = ["execProviderConfig", "awsAuthConfig"].into_iter().find(|key| cluster.config.get(key).is_some());
    if let Some(key) = plugin.filter(|_| !call.caller.may(Clusters, action::CREATE, &cluster.server)) {
        return Err(ApiError::new(
            tonic::Code::PermissionDenied,
            format!("{key} takes the right to create clusters outside any project"),
        ));
    }
    let version = async {
        let found = call.api.engine.connect(&cluster.entry()).await?.discover(None).await;
        found.map(|found| found.server_version).map_err(|error| error.to_string())
    };
    let answer = tokio::time::timeout(PROBE_DEADLINE, version).await;
    let outcome = answer.unwrap_or_else(|_| Err(format!("it did not answer within {PROBE_DEADLINE:?}")));
    let attempt = call.api.connections.note(probe_key(cluster), outcome);
    attempt.outcome.map(drop).map_err(|problem| ApiError::invalid(format!("error getting server version: {problem}")))
}

/// A cluster that is down can still be relabelled.
async fn store(call: &Call, before: Option<&Known>, after: &Record, deed: &str) -> Reply {
    if before.is_none_or(|before| before.record.config != after.config) {
        probe(call, after).await?;
    }
    let deed = format!("{deed} {}", without_credentials(&after.server));
    match before {
        Some(Known { secret: Some(name), record }) => {
            secrets::change(call, name, |secret| after.write(record, secret), &deed).await?
        }
        _ => {
            secrets::add(call, "cluster", &after.server, |secret| after.write(&Record::default(), secret), &deed)
                .await?
        }
    }
    reply(call, after)
}

async fn create(call: Call, Write { cluster, upsert, .. }: Write) -> Reply {
    let mut cluster = cluster.normalised()?;
    if !may(&call, action::CREATE, &cluster) {
        return Err(ApiError::denied());
    }
    if !["https://", "http://"].iter().any(|scheme| cluster.server.starts_with(scheme)) {
        return Err(ApiError::invalid("server must be a URL that starts with https://"));
    }
    if cluster.server == names::IN_CLUSTER_SERVER && !call.config().settings.controller.in_cluster_enabled {
        return Err(ApiError::invalid("cannot register cluster: in-cluster has been disabled"));
    }
    // A project may deploy to all of a cluster that is scoped to it, and this one is reached with our own credentials.
    if cluster.server == names::IN_CLUSTER_SERVER && !may(&call, action::CREATE, &Record::in_cluster()) {
        return Err(ApiError::denied());
    }
    let same = known(&call).into_iter().find(|it| it.secret.is_some() && it.record.server == cluster.server);
    same.iter().for_each(|same| keep_unnamed(&same.record.annotations, &mut cluster.annotations, false));
    match same {
        None => store(&call, None, &cluster, "added cluster").await,
        Some(existing) if existing.record == cluster => reply(&call, &cluster),
        Some(existing) => {
            secrets::require_upsert(
                &call,
                upsert,
                "cluster",
                (Clusters, &policy_object(&cluster.project, &cluster.server)),
            )?;
            if !may(&call, action::UPDATE, &existing.record) {
                return Err(ApiError::denied());
            }
            store(&call, Some(&existing), &cluster, "updated cluster").await
        }
    }
}

async fn update(call: Call, Write { cluster: mut given, id, updated_fields, .. }: Write) -> Reply {
    let before = find(&call, action::UPDATE, &Query { server: given.server.clone(), name: given.name.clone(), id })?;
    given.server.clone_from(&before.record.server);
    let mut after = if updated_fields.is_empty() { given.clone() } else { before.record.clone() };
    updated_fields.iter().try_for_each(|field| after.take(field, &given))?;
    keep_unnamed(&before.record.annotations, &mut after.annotations, false);
    if !may(&call, action::UPDATE, &after) {
        return Err(ApiError::denied());
    }
    store(&call, Some(&before), &after.normalised()?, "updated cluster").await
}

/// Every process sees the time in the Secret change, and connects anew.
async fn invalidate_cache(call: Call, query: Query) -> Reply {
    let before = find(&call, action::UPDATE, &query)?;
    let mut after = before.record.clone();
    after.refresh_requested_at = Some(jiff::Timestamp::now().into());
    store(&call, Some(&before), &after, "invalidated the cache of cluster").await
}

async fn delete(call: Call, query: Query) -> Reply {
    let Known { secret, record } = find(&call, action::DELETE, &query)?;
    let own =
        || ApiError::invalid("the controller's own cluster cannot be removed; set cluster.inClusterEnabled to false");
    secrets::remove(
        &call,
        &secret.ok_or_else(own)?,
        &format!("removed cluster {}", without_credentials(&record.server)),
    )
    .await?;
    Json::empty()
}
