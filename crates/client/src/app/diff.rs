//! `trueup app diff`. The server compares and masks; this shows its verdict.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use similar::TextDiff;
use trueup_object::{ObjectExt, yaml};

use super::resources::{embedded, key};
use super::select::{Freshness, One};
use super::status;
use crate::Client;
use crate::input::Switch;
use crate::output::Text;

/// After this long a diff is still right, but no longer the shortest.
const EFFORT: Duration = Duration::from_secs(2);
const BOOKKEEPING: [&str; 5] = ["managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"];

#[derive(clap::Args)]
pub(crate) struct Diff {
    #[command(flatten)]
    app: One,
    #[command(flatten)]
    freshness: Freshness,
    /// With =false, exit 0 even if there are differences
    #[arg(long, switch = "true")]
    exit_code: Option<bool>,
}

impl Diff {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<ExitCode> {
        let name = self.app.name()?;
        status::ensure_compared(&name.get(api, self.freshness.wanted()).await?)?;
        let items = api.items(name.route(Some("managed-resources"))).await?;
        let changes: Vec<Value> = items.iter().filter_map(|item| change(item).transpose()).collect::<Result<_>>()?;
        out.show(&changes.as_slice().into(), |text| changes.iter().for_each(|change| describe(text, change)))?;
        Ok(ExitCode::from(u8::from(!changes.is_empty() && self.exit_code != Some(false))))
    }
}

fn change(item: &Value) -> Result<Option<Value>> {
    if item["hook"] == true {
        return Ok(None);
    }
    let (verb, before, after) = match (embedded(&item["liveState"])?, embedded(&item["targetState"])?) {
        (None, None) => return Ok(None),
        (None, target) => ("added", None, target),
        (live, None) => ("removed", embedded(&item["normalizedLiveState"])?.or(live), None),
        _ if item["modified"] != true => return Ok(None),
        _ => ("changed", embedded(&item["normalizedLiveState"])?, embedded(&item["predictedLiveState"])?),
    };
    let [before, after] = [before, after].map(|object| object.map(written).unwrap_or_default());
    let diff = TextDiff::configure().timeout(EFFORT).diff_lines(&before, &after).unified_diff().to_string();
    let [group, kind, namespace, name] = ["group", "kind", "namespace", "name"].map(|field| item.text_at(&[field]));
    Ok(Some(json!({"group": group, "kind": kind, "namespace": namespace, "name": name, "change": verb, "diff": diff})))
}

fn written(mut object: Value) -> String {
    object.map_at_mut(&["metadata"]).retain(|field, _| !BOOKKEEPING.contains(&field.as_str()));
    yaml::write(&object)
}

fn describe(text: &mut Text, change: &Value) {
    text.heading(&format!("{} ({})", key(change), change.text_at(&["change"])));
    text.diff(change.text_at(&["diff"]));
}
