//! What an app would declare if its sources had other files.

use std::time::Instant;

use serde_json::Value;
use trueup_model::Source;
use trueup_object::ObjectKey;
use trueup_render::{Files, LastSync, Rendered, Request};

use super::{InspectError, Inspection};
use crate::targets::Targets;

/// An object in its final namespace, with no tracking mark. Not masked.
#[derive(Clone)]
pub struct DeclaredObject {
    pub key: ObjectKey,
    pub body: Value,
    /// JSON pointers to the values that differ at each render.
    pub volatile: Box<[String]>,
}

impl Inspection {
    /// The URL of the destination cluster.
    pub fn server(&self) -> &str {
        &self.site.cluster.server
    }

    /// `files` goes by source. `earlier` is the render that this one would replace, and its sources.
    pub async fn render_supposing(
        &self,
        files: &[Option<Files>],
        earlier: Option<(&[Source], &Rendered)>,
        fresh_since: Instant,
    ) -> Result<Rendered, InspectError> {
        self.check_spec()?;
        let parts = self.request_parts().await?;
        let earlier = earlier.map(|(sources, rendered)| (sources, rendered.revisions()));
        let request = Request {
            fresh_since,
            last_sync: earlier.as_ref().map(|(sources, revisions)| LastSync { sources, revisions, source_types: &[] }),
            patience: None,
            ..self.request(&parts)
        };
        Ok(self.site.engine.services.renderer.render_files(&request, files).await?)
    }

    /// The objects, and the messages of the conditions that they would give the app.
    pub async fn declared(&self, rendered: &Rendered) -> Result<(Vec<DeclaredObject>, Vec<String>), InspectError> {
        let targets = Targets::fit(rendered, &self.site, &*self.discovery().await?, None);
        let objects = targets.list.iter().map(|target| DeclaredObject {
            key: target.key.clone(),
            body: target.untracked(),
            volatile: target.volatile.clone(),
        });
        Ok((objects.collect(), targets.conditions.iter().map(|condition| condition.message.clone()).collect()))
    }
}
