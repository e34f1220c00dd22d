//! The series of each Application in this replica's share.

use std::{collections::BTreeMap, fmt, sync::Arc};

use trueup_engine::{AppFigures, Engine};
use trueup_model::without_credentials;
use trueup_source::RepoId;
use trueup_store::StoredApp;

use super::{Extras, Page};

type Labels<'a> = Vec<(&'a str, String)>;

struct Row {
    app: Arc<StoredApp>,
    /// Empty if the destination names no cluster that we know.
    server: String,
    figures: AppFigures,
}

impl Row {
    fn labels<'a>(&self, more: impl IntoIterator<Item = (&'a str, String)>) -> Labels<'a> {
        let (key, project) = (&self.app.key, self.app.project().to_string());
        let identity = [("namespace", key.namespace.to_string()), ("name", key.name.to_string()), ("project", project)];
        identity.into_iter().chain(more).collect()
    }

    /// For trueup's own series, which have no project.
    fn named(&self, label: &'static str, value: &str) -> Labels<'static> {
        let key = &self.app.key;
        vec![("namespace", key.namespace.to_string()), ("name", key.name.to_string()), (label, value.to_owned())]
    }

    fn server(&self) -> (&'static str, String) {
        ("dest_server", self.server.clone())
    }

    fn info(&self) -> Labels<'static> {
        let (app, spec) = (&self.app, self.app.spec.as_deref().ok());
        let operation = match (&app.metadata.deletion_timestamp, &app.operation) {
            (Some(_), _) => "delete",
            (None, Some(operation)) if operation.sync.is_some() => "sync",
            _ => "",
        };
        let repo = spec.and_then(|spec| spec.all_sources().first()).map(|source| RepoId::of(source).to_string());
        self.labels([
            ("autosync_enabled", spec.is_some_and(|spec| spec.automated().is_some()).to_string()),
            ("repo", repo.unwrap_or_default()),
            self.server(),
            ("dest_namespace", spec.map(|spec| spec.destination.namespace.clone()).unwrap_or_default()),
            ("sync_status", format!("{:?}", app.sync)),
            ("health_status", format!("{:?}", app.health.unwrap_or_default())),
            ("operation", operation.to_owned()),
        ])
    }

    fn syncs(&self) -> impl Iterator<Item = (Labels<'static>, u64)> {
        self.figures.syncs().map(|(phase, is_dry_run, count)| {
            let more = [self.server(), ("phase", format!("{phase:?}")), ("dry_run", is_dry_run.to_string())];
            (self.labels(more), count.into())
        })
    }

    fn conditions(&self, wanted: &[String]) -> impl Iterator<Item = (Labels<'static>, i64)> {
        let mut counts = BTreeMap::<_, i64>::new();
        for condition in self.app.status().conditions.into_iter().filter(|it| wanted.contains(&it.kind)) {
            *counts.entry(condition.kind).or_default() += 1;
        }
        counts.into_iter().map(|(kind, count)| (self.labels([("condition", kind)]), count))
    }
}

pub(super) fn write(page: &mut Page<'_>, engine: &Engine, extras: &Extras) -> fmt::Result {
    let row = |app: Arc<StoredApp>| {
        let cluster = app.spec.as_ref().ok().and_then(|spec| engine.cluster_of(&spec.destination));
        let server = cluster.map(|cluster| without_credentials(&cluster.server)).unwrap_or_default();
        Row { server, figures: engine.app_figures(&app.key), app }
    };
    let store = &engine.services().store;
    let rows: Vec<_> = store.apps().into_iter().filter(|app| store.share().has(app.slot)).map(row).collect();
    page.gauges("argocd_app_info", "Each Application and its status", rows.iter().map(|row| (row.info(), 1_i64)))?;
    page.counters("argocd_app_sync_total", "Syncs that have ended", rows.iter().flat_map(Row::syncs))?;

    let synced = rows.iter().filter(|row| !row.figures.sync_time.is_zero());
    let times = synced.map(|row| (row.labels([row.server()]), row.figures.sync_time.as_secs_f64()));
    page.counters("argocd_app_sync_duration_seconds_total", "Time spent in syncs that have ended", times)?;

    let orphans = rows.iter().filter_map(|row| row.figures.orphans.map(|count| (row.labels([]), i64::from(count))));
    page.gauges("argocd_app_orphaned_resources_count", "Objects in the app's namespace that no app has", orphans)?;
    let drifts = rows.iter().flat_map(|row| {
        row.figures.drifts().map(|(cause, count)| (row.named("cause", cause.as_str()), u64::from(count)))
    });
    page.counters("trueup_drift_total", "Objects that were found changed in the cluster", drifts)?;
    let states = rows.iter().flat_map(|row| row.figures.states().map(|state| (row.named("state", state), 1_i64)));
    page.gauges("trueup_app_state", "Each state of an Application that may need a person", states)?;
    page.single("trueup_heal_seconds", "From the pass that began a heal to its last write", engine.heal_times())?;
    write_extras(page, &rows, extras)
}

/// Two labels may come to the same name, and a series that repeats one would spoil the whole page.
pub(super) fn by_series_label(labels: &[String]) -> BTreeMap<String, &String> {
    let name = |label: &str| format!("label_{}", label.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    labels.iter().map(|label| (name(label), label)).collect()
}

fn write_extras(page: &mut Page<'_>, rows: &[Row], extras: &Extras) -> fmt::Result {
    if !extras.labels.is_empty() {
        let wanted = by_series_label(&extras.labels);
        let series = rows.iter().map(|row| {
            let value = |label: &String| row.app.metadata.labels.get(label).cloned().unwrap_or_default();
            (row.labels(wanted.iter().map(|(name, label)| (name.as_str(), value(label)))), 1_i64)
        });
        page.gauges("argocd_app_labels", "Labels of each Application", series)?;
    }
    if !extras.conditions.is_empty() {
        let series = rows.iter().flat_map(|row| row.conditions(&extras.conditions));
        page.gauges("argocd_app_condition", "Conditions of each Application, by type", series)?;
    }
    Ok(())
}
