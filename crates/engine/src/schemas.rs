//! One cluster's merge tables, fetched from its OpenAPI for each group and version when first needed.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use trueup_diff::{Schema, Schemas};
use trueup_live::Live;
use trueup_object::{SmolStr, split_api_version};

/// How long a failure to fetch stands.
pub(crate) const RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct SchemaCache(Mutex<HashMap<SmolStr, Arc<tokio::sync::Mutex<Option<Fetched>>>>>);

struct Fetched {
    generation: u64,
    at: Instant,
    /// None where the cluster publishes none.
    schemas: Result<Option<Schemas>, String>,
}

impl SchemaCache {
    /// A kind that is not published, as just after its CRD was created, has the unknown schema.
    pub(crate) async fn get(&self, live: &Live, api_version: &SmolStr, kind: &str) -> Result<Schema, String> {
        let slot = self.0.lock().entry(api_version.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        let generation = live.schema_generation(split_api_version(api_version).0);
        let stands = |fetched: &Fetched| {
            fetched.generation == generation && (fetched.schemas.is_ok() || fetched.at.elapsed() < RETRY)
        };
        let fetched = match slot.take().filter(stands) {
            Some(fetched) => fetched,
            None => Fetched { generation, schemas: fetch(live, api_version).await, at: Instant::now() },
        };
        let schemas = slot.insert(fetched).schemas.clone()?;
        Ok(schemas.and_then(|schemas| schemas.kind(kind)).unwrap_or_else(Schema::unknown))
    }
}

async fn fetch(live: &Live, api_version: &str) -> Result<Option<Schemas>, String> {
    let problem = match live.cluster().openapi(api_version).await {
        Ok(document) => match Schemas::parse(&document) {
            Ok(schemas) => return Ok(Some(schemas)),
            Err(error) => error.to_string(),
        },
        Err(error) if error.is_not_found() => return Ok(None),
        Err(error) => error.to_string(),
    };
    Err(format!("cannot read the cluster's schema for {api_version}: {problem}"))
}
