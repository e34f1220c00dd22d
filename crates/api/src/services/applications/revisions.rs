//! Which revisions a request means, and what a commit, a chart or an image says about itself.

use serde::Deserialize;
use serde_json::json;
use trueup_model::{AppSpec, Time};
use trueup_object::{ObjectExt, yaml};
use trueup_source::{Resolved, SourceKind};

use super::access::{self, AppRef};
use crate::{ApiError, Call, Reply};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Choice {
    revision: String,
    source_positions: Vec<usize>,
    revisions: Vec<String>,
}

impl Choice {
    /// One for each source. It is empty where the source's own is meant.
    pub(super) fn revisions(&self, spec: &AppSpec) -> Result<Vec<String>, ApiError> {
        if self.source_positions.len() != self.revisions.len() {
            return Err(ApiError::invalid("revisions and sourcePositions must be equally many"));
        }
        let mut chosen = vec![String::new(); spec.all_sources().len()];
        match &mut chosen[..] {
            [only] => only.clone_from(&self.revision),
            // Scripts send this to every app alike.
            _ if matches!(self.revision.as_str(), "" | "HEAD") => {}
            _ => {
                return Err(ApiError::invalid(
                    "revision: the application has several sources; use revisions and sourcePositions",
                ));
            }
        }
        for (position, revision) in self.source_positions.iter().zip(&self.revisions) {
            let slot = position.checked_sub(1).and_then(|index| chosen.get_mut(index));
            slot.ok_or_else(|| ApiError::invalid("source position is out of range"))?.clone_from(revision);
        }
        Ok(chosen)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Query {
    #[serde(flatten)]
    app: AppRef,
    revision: String,
    source_index: usize,
    version_id: Option<i64>,
}

impl Query {
    async fn resolve(&self, call: &Call, kind: SourceKind) -> Result<Resolved, ApiError> {
        let (app, inspection) = self.app.inspect(call).await?;
        let history = app.status().history;
        let sources = match self.version_id {
            None => access::spec(&app)?.all_sources(),
            Some(id) => {
                let entry = history.iter().find(|entry| entry.id == id);
                entry
                    .ok_or_else(|| ApiError::invalid(format!("versionId: the history has no entry {id}")))?
                    .all_sources()
            }
        };
        let source = sources.get(self.source_index);
        let source = source
            .ok_or_else(|| ApiError::invalid(format!("sourceIndex: there are only {} sources", sources.len())))?;
        match SourceKind::of(source) {
            found if found == kind => Ok(inspection.resolve(source, &self.revision).await?),
            found => Err(ApiError::invalid(format!("the source is of the kind {found:?}, not {kind:?}"))),
        }
    }
}

pub(super) async fn commit(call: Call, query: Query) -> Reply {
    let resolved = query.resolve(&call, SourceKind::Git).await?;
    let info = call.api.engine.services().sources.commit_info(&resolved).await?;
    Ok(json!({"author": info.author, "date": Time::from(info.date), "message": info.message, "tags": info.tags}).into())
}

pub(super) async fn chart(call: Call, query: Query) -> Reply {
    let resolved = query.resolve(&call, SourceKind::Chart).await?;
    let file = call.api.engine.services().sources.snapshot(&resolved).await?.read("Chart.yaml")?;
    let chart = yaml::text(&file)
        .and_then(|text| yaml::decode::<serde_json::Value>(&text))
        .map_err(|error| ApiError::invalid(format!("Chart.yaml: {error}")))?;
    let maintainers =
        chart.list_at(&["maintainers"]).iter().map(|one| match (one.text_at(&["name"]), one.text_at(&["email"])) {
            (name, "") => name.to_owned(),
            (name, email) => format!("{name} <{email}>").trim_start().to_owned(),
        });
    let (description, home) = (chart.text_at(&["description"]), chart.text_at(&["home"]));
    Ok(json!({"description": description, "home": home, "maintainers": maintainers.collect::<Vec<_>>()}).into())
}

pub(super) async fn image(call: Call, query: Query) -> Reply {
    const FIELDS: [(&str, &str); 7] = [
        ("createdAt", "created"),
        ("authors", "authors"),
        ("imageUrl", "url"),
        ("docsUrl", "documentation"),
        ("sourceUrl", "source"),
        ("version", "version"),
        ("description", "description"),
    ];
    let resolved = query.resolve(&call, SourceKind::Image).await?;
    let mut annotations = call.api.engine.services().sources.image_annotations(&resolved).await?;
    let field = |(field, name)| Some((field, annotations.remove(&format!("org.opencontainers.image.{name}"))?));
    Ok(FIELDS.into_iter().filter_map(field).collect::<serde_json::Value>().into())
}
