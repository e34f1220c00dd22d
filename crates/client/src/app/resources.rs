//! An application's objects: as a table, as a tree and as manifests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;
use trueup_object::{ObjectExt, ObjectKey, json, yaml};

use super::select::One;
use crate::Client;
use crate::output::{Format, Text, cell};

#[derive(Args)]
pub(crate) struct Resources {
    #[command(flatten)]
    app: One,
    /// List what is in the app's namespace and belongs to no app
    #[arg(long)]
    orphaned: bool,
}

impl Resources {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let name = self.app.name()?;
        let tree = api.get(name.route(Some("resource-tree"))).await?;
        let nodes = tree.list_at(&[if self.orphaned { "orphanedNodes" } else { "nodes" }]);
        let app = if self.orphaned { Value::Null } else { name.get(api, None).await?.whole };
        out.show(&nodes.into(), |text| match out.format {
            Format::Tree => draw(text, &app, nodes),
            _ if self.orphaned => tabulate(text, nodes),
            _ => tabulate(text, app.list_at(&["status", "resources"])),
        })
    }
}

#[derive(Args)]
pub(crate) struct Manifests {
    #[command(flatten)]
    app: One,
    /// What the source declares, or what is in the cluster
    #[arg(long, default_value = "git", value_parser = ["git", "live"])]
    source: String,
    /// Render this branch, tag or commit
    #[arg(long)]
    revision: Option<String>,
}

impl Manifests {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let name = self.app.name()?;
        let texts = if self.source == "live" {
            ensure!(self.revision.is_none(), "live objects have no --revision");
            let items = api.items(name.route(Some("managed-resources"))).await?;
            items.iter().map(|item| item["liveState"].clone()).collect()
        } else {
            api.get(name.route(Some("manifests")).with("revision", self.revision))
                .await?
                .list_at(&["manifests"])
                .to_vec()
        };
        let objects: Vec<Value> = texts.iter().filter_map(|text| embedded(text).transpose()).collect::<Result<_>>()?;
        out.show(&objects.as_slice().into(), |text| {
            objects.iter().for_each(|object| text.line(&format!("---\n{}", yaml::write(object))));
        })
    }
}

/// The API sends objects as JSON in a string, and an absent one as `null` or not at all.
pub(super) fn embedded(text: &Value) -> Result<Option<Value>> {
    match text.as_str().unwrap_or_default() {
        "" => Ok(None),
        text => json::parse(text.as_bytes()).context("cannot read an object that the server sent"),
    }
}

pub(super) fn key(entry: &Value) -> ObjectKey {
    let [group, kind, namespace, name] = ["group", "kind", "namespace", "name"].map(|field| entry.text_at(&[field]));
    ObjectKey::new(group, kind, namespace, name)
}

fn note(entry: &Value) -> String {
    match (entry["requiresPruning"] == true, entry["hook"] == true) {
        (true, _) => "no longer declared".to_owned(),
        (_, true) => "hook".to_owned(),
        _ => cell(entry, &["health", "message"]),
    }
}

pub(super) fn tabulate(text: &mut Text, entries: &[Value]) {
    let row = |entry: &Value| {
        let [kind, namespace, name, sync] = ["kind", "namespace", "name", "status"].map(|key| cell(entry, &[key]));
        [kind, namespace, name, sync, cell(entry, &["health", "status"]), note(entry)]
    };
    text.table(["KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH", "MESSAGE"], entries.iter().map(row));
}

/// Each object is drawn once, under its first owner. Those that the app lacks in the cluster are drawn too.
pub(super) fn draw(text: &mut Text, app: &Value, nodes: &[Value]) {
    let managed: BTreeMap<_, _> = app.list_at(&["status", "resources"]).iter().map(|it| (key(it), it)).collect();
    let mut all = managed.clone();
    all.extend(nodes.iter().map(|node| (key(node), node)));
    let uids: BTreeSet<&str> = nodes.iter().filter_map(|node| node["uid"].as_str()).collect();
    let mut children: BTreeMap<Option<&str>, Vec<&Value>> = BTreeMap::new();
    for (key, node) in &all {
        let owners = node.list_at(&["parentRefs"]).iter().filter_map(|owner| owner["uid"].as_str());
        let owner = owners.filter(|_| !managed.contains_key(key)).find(|uid| uids.contains(uid));
        children.entry(owner).or_default().push(node);
    }
    let roots = children.remove(&None).unwrap_or_default();
    let mut pending: Vec<_> = roots.into_iter().rev().map(|node| (node, String::new(), String::new())).collect();
    let mut rows = Vec::new();
    while let Some((node, branch, stem)) = pending.pop() {
        let entry = managed.get(&key(node)).copied().unwrap_or(node);
        let label = format!("{branch}{}/{}", node.kind(), node.text_at(&["name"]));
        let health = node["health"]["status"].as_str().unwrap_or(entry.text_at(&["health", "status"]));
        rows.push([label, cell(entry, &["status"]), health.to_owned(), note(entry)]);
        let below = children.remove(&node["uid"].as_str()).unwrap_or_default();
        for (from_end, child) in below.into_iter().rev().enumerate() {
            let (fork, line) = if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            pending.push((child, format!("{stem}{fork}"), format!("{stem}{line}")));
        }
    }
    text.table(["OBJECT", "SYNC", "HEALTH", "MESSAGE"], rows);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tree_shows_owners_above_what_they_own_and_survives_a_cycle() {
        let node = |kind, name, owner| json!({"kind": kind, "name": name, "uid": name, "parentRefs": [{"uid": owner}]});
        let nodes =
            [node("Pod", "b", "set"), node("Pod", "a", "set"), node("Set", "set", "web"), node("Web", "web", "a")];
        let app = json!({"status": {"resources": [
            {"kind": "Web", "name": "web", "status": "Synced"},
            {"kind": "Map", "name": "gone", "status": "OutOfSync", "health": {"status": "Missing"}},
        ]}});
        let mut text = Text::default();
        draw(&mut text, &app, &nodes);
        let expected = [
            "OBJECT       SYNC       HEALTH   MESSAGE",
            "Map/gone     OutOfSync  Missing",
            "Web/web      Synced",
            "└─ Set/set",
            "   ├─ Pod/a",
            "   └─ Pod/b",
        ];
        assert_eq!(text.plain().lines().collect::<Vec<_>>(), expected);
    }
}
