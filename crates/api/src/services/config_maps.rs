//! Audited edits to the ConfigMaps of trusted keys and certificates.

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_cluster::Resource;
use trueup_model::StringMap;
use trueup_store::About;

use super::metadata_of;
use crate::{ApiError, Call, Change};

/// An edit that changes nothing leaves no Event.
pub(super) async fn edit<T>(
    call: &Call,
    name: &str,
    (change, deed): (Change, &str),
    edit: impl Fn(&mut StringMap) -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let edit = |config_map: &mut Value| {
        let before = StringMap::deserialize(&config_map["data"]).unwrap_or_default();
        let mut data = before.clone();
        let outcome = edit(&mut data)?;
        config_map["data"] = json!(data);
        Ok::<_, ApiError>((outcome, data != before))
    };
    let ((outcome, has_changed), stored) = call.store().modify_or_add(&Resource::CONFIG_MAPS, name, edit).await?;
    if has_changed {
        call.audit(About::of(&Resource::CONFIG_MAPS, &metadata_of(&stored)), change, deed);
    }
    Ok(outcome)
}
