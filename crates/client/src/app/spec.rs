//! The flags that `create` and `set` turn into an Application's spec.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use trueup_object::ObjectExt;

use crate::edit::Edit;
use crate::input::{self, Pair, Switch};

#[derive(Args)]
pub(super) struct SpecFlags {
    /// The project that it belongs to
    #[arg(long)]
    project: Option<String>,
    /// The cluster's URL; https://kubernetes.default.svc is the server's own
    #[arg(long, value_name = "URL", conflicts_with = "dest_name")]
    dest_server: Option<String>,
    /// The cluster's name; in-cluster is the server's own
    #[arg(long, value_name = "NAME")]
    dest_name: Option<String>,
    /// The namespace for objects that name none
    #[arg(long, value_name = "NAMESPACE")]
    dest_namespace: Option<String>,
    /// How many syncs the history keeps
    #[arg(long, value_name = "COUNT")]
    revision_history_limit: Option<u32>,
    /// With =false, save it even if its source or cluster cannot be reached
    #[arg(long, switch = "true")]
    pub(super) validate: Option<bool>,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Source")]
struct SourceFlags {
    /// The repository
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The directory in it
    #[arg(long)]
    path: Option<String>,
    /// The branch, tag, commit or chart version to follow
    #[arg(long)]
    revision: Option<String>,
    /// Which of several sources to change, from 1
    #[arg(long, value_name = "NUMBER")]
    source_position: Option<usize>,
    /// The chart, in a Helm repository
    #[arg(long, value_name = "NAME")]
    helm_chart: Option<String>,
    /// Helm's values files, in place of the present ones
    #[arg(long, value_name = "PATH")]
    values: Vec<String>,
    /// A local file whose text becomes Helm's values
    #[arg(long, value_name = "FILE")]
    values_literal_file: Option<PathBuf>,
    /// A Helm value
    #[arg(short = 'p', long, visible_alias = "parameter", value_parser = input::pair, value_name = "KEY=VALUE")]
    helm_set: Vec<Pair>,
    /// A Helm value that stays a string
    #[arg(long, value_parser = input::pair, value_name = "KEY=VALUE")]
    helm_set_string: Vec<Pair>,
    /// Helm's release name, if not the application's
    #[arg(long, value_name = "NAME")]
    release_name: Option<String>,
    /// Leave out the chart's CRDs
    #[arg(long, switch = "true")]
    helm_skip_crds: Option<bool>,
    /// Pass over values files that do not exist
    #[arg(long, switch = "true")]
    ignore_missing_value_files: Option<bool>,
    /// An image for Kustomize to set, as NAME:TAG or OLD=NEW:TAG
    #[arg(long, value_name = "IMAGE")]
    kustomize_image: Vec<String>,
    /// A count for Kustomize to set
    #[arg(long, value_parser = replicas, value_name = "NAME=COUNT")]
    kustomize_replica: Vec<Value>,
    /// A label for Kustomize to add
    #[arg(long, value_parser = input::pair, value_name = "KEY=VALUE")]
    kustomize_common_label: Vec<Pair>,
    /// An annotation for Kustomize to add
    #[arg(long, value_parser = input::pair, value_name = "KEY=VALUE")]
    kustomize_common_annotation: Vec<Pair>,
    /// The namespace for Kustomize to set
    #[arg(long, value_name = "NAMESPACE")]
    kustomize_namespace: Option<String>,
    /// What Kustomize puts before each name
    #[arg(long, value_name = "TEXT")]
    nameprefix: Option<String>,
    /// What Kustomize puts after each name
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    namesuffix: Option<String>,
    /// Read plain files in subdirectories too
    #[arg(long, switch = "true")]
    directory_recurse: Option<bool>,
    /// Read only the plain files that match
    #[arg(long, value_name = "GLOB")]
    directory_include: Option<String>,
    /// Skip the plain files that match
    #[arg(long, value_name = "GLOB")]
    directory_exclude: Option<String>,
    /// The plugin that renders it
    #[arg(long, value_name = "NAME")]
    config_management_plugin: Option<String>,
    /// A variable for the plugin
    #[arg(long, value_parser = input::pair, value_name = "KEY=VALUE")]
    plugin_env: Vec<Pair>,
}

#[derive(Args)]
#[command(next_help_heading = "Sync policy")]
struct PolicyFlags {
    /// Whether it syncs unasked
    #[arg(long, value_enum, value_name = "POLICY")]
    sync_policy: Option<Policy>,
    /// Let automated syncs delete what is no longer declared
    #[arg(long, switch = "true")]
    auto_prune: Option<bool>,
    /// Undo changes made in the cluster
    #[arg(long, switch = "true")]
    self_heal: Option<bool>,
    /// Let automated syncs delete every object
    #[arg(long, switch = "true")]
    allow_empty: Option<bool>,
    /// Add an option such as CreateNamespace=true, or remove one that follows a `!`
    #[arg(long, value_name = "OPTION")]
    sync_option: Vec<String>,
    /// Try a failed sync again this many times
    #[arg(long, value_name = "COUNT")]
    sync_retry_limit: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Policy {
    #[value(alias = "none")]
    Manual,
    #[value(alias = "auto", alias = "automatic")]
    Automated,
}

fn replicas(text: &str) -> Result<Value, &'static str> {
    let (name, count) = input::pair(text)?;
    Ok(json!({"name": name, "count": count.parse::<u32>().map_err(|_| "the count is not a whole number")?}))
}

impl SpecFlags {
    pub(super) fn apply(&self, spec: &mut Value) -> Result<()> {
        spec.put(&["project"], self.project.as_deref());
        spec.put(&["revisionHistoryLimit"], self.revision_history_limit);
        spec.put(&["destination", "namespace"], self.dest_namespace.as_deref());
        for (key, other, value) in [("server", "name", &self.dest_server), ("name", "server", &self.dest_name)] {
            if value.is_some() {
                spec.map_at_mut(&["destination"]).remove(other);
                spec.put(&["destination", key], value.as_deref());
            }
        }
        if self.source != SourceFlags::default() {
            self.source.apply(self.source.choose(spec)?)?;
        }
        self.policy.apply(spec)
    }
}

impl SourceFlags {
    fn choose<'a>(&self, spec: &'a mut Value) -> Result<&'a mut Value> {
        ensure!(spec["sourceHydrator"].is_null(), "its source is a sourceHydrator, which no flag changes");
        let count = spec.list_at(&["sources"]).len();
        match (count, self.source_position) {
            (0, None | Some(1)) => Ok(spec.map_at_mut(&[]).entry("source").or_insert(Value::Null)),
            (1, None) => Ok(&mut spec["sources"][0]),
            (_, Some(position)) if (1..=count).contains(&position) => Ok(&mut spec["sources"][position - 1]),
            _ => bail!("say which source to change, with a --source-position from 1 to {}", count.max(1)),
        }
    }

    fn apply(&self, source: &mut Value) -> Result<()> {
        let texts: [(&[&str], _); 11] = [
            (&["repoURL"], &self.repo),
            (&["path"], &self.path),
            (&["targetRevision"], &self.revision),
            (&["chart"], &self.helm_chart),
            (&["helm", "releaseName"], &self.release_name),
            (&["kustomize", "namespace"], &self.kustomize_namespace),
            (&["kustomize", "namePrefix"], &self.nameprefix),
            (&["kustomize", "nameSuffix"], &self.namesuffix),
            (&["directory", "include"], &self.directory_include),
            (&["directory", "exclude"], &self.directory_exclude),
            (&["plugin", "name"], &self.config_management_plugin),
        ];
        texts.into_iter().for_each(|(path, text)| source.put(path, text.as_deref()));
        source.put(&["directory", "recurse"], self.directory_recurse);
        source.put(&["helm", "skipCrds"], self.helm_skip_crds);
        source.put(&["helm", "ignoreMissingValueFiles"], self.ignore_missing_value_files);
        source.put(&["helm", "valueFiles"], Some(self.values.as_slice()).filter(|files| !files.is_empty()));
        if let Some(file) = &self.values_literal_file {
            // It would win over the text.
            source.map_at_mut(&["helm"]).remove("valuesObject");
            source.put(&["helm", "values"], Some(input::file(file).context("--values-literal-file")?));
        }
        source.put_pairs(&["kustomize", "commonLabels"], &self.kustomize_common_label);
        source.put_pairs(&["kustomize", "commonAnnotations"], &self.kustomize_common_annotation);
        for image in &self.kustomize_image {
            let is_same = |item: &Value| image_name(item.text_at(&[])) == image_name(image);
            source.put_item(&["kustomize", "images"], Some(image.as_str().into()), is_same);
        }
        let mut put_named = |path: [&str; 2], entry: Value| {
            source.put_item(&path, Some(entry.clone()), |item| item["name"] == entry["name"]);
        };
        for (name, value) in &self.helm_set {
            put_named(["helm", "parameters"], json!({"name": name, "value": value}));
        }
        for (name, value) in &self.helm_set_string {
            put_named(["helm", "parameters"], json!({"name": name, "value": value, "forceString": true}));
        }
        for (name, value) in &self.plugin_env {
            put_named(["plugin", "env"], json!({"name": name, "value": value}));
        }
        self.kustomize_replica.iter().for_each(|entry| put_named(["kustomize", "replicas"], entry.clone()));
        Ok(())
    }
}

/// The image that an override is for. A colon before the last slash belongs to a registry's port.
fn image_name(image: &str) -> &str {
    let name = image.split(['=', '@']).next().unwrap_or(image);
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name)
}

impl PolicyFlags {
    fn apply(&self, spec: &mut Value) -> Result<()> {
        let automated = ["syncPolicy", "automated"];
        match self.sync_policy {
            Some(Policy::Manual) if !spec.at(&automated).is_null() => {
                drop(spec.map_at_mut(&["syncPolicy"]).remove("automated"))
            }
            Some(Policy::Automated) => drop(spec.map_at_mut(&automated).remove("enabled")),
            _ => {}
        }
        for (key, value) in [("prune", self.auto_prune), ("selfHeal", self.self_heal), ("allowEmpty", self.allow_empty)]
        {
            if spec.at(&automated).is_null() {
                ensure!(
                    value != Some(true),
                    "--auto-prune, --self-heal and --allow-empty need --sync-policy automated"
                );
            } else {
                spec.put(&["syncPolicy", "automated", key], value);
            }
        }
        for option in &self.sync_option {
            let options = ["syncPolicy", "syncOptions"];
            match option.strip_prefix('!') {
                Some(unwanted) => spec.put_item(&options, None, |item| item == unwanted),
                None => spec.put_item(&options, Some(option.as_str().into()), |item| {
                    item.text_at(&[]).split('=').next() == option.split('=').next()
                }),
            };
        }
        spec.put(&["syncPolicy", "retry", "limit"], self.sync_retry_limit);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    fn applied(mut spec: Value, flags: &str) -> Option<Value> {
        let matches =
            SpecFlags::augment_args(clap::Command::new("set").no_binary_name(true)).get_matches_from(flags.split(' '));
        SpecFlags::from_arg_matches(&matches).unwrap().apply(&mut spec).ok().map(|()| spec)
    }

    #[test]
    fn flags_change_what_they_name_and_nothing_else() {
        let images = |images: [&str; 2]| json!({"source": {"kustomize": {"images": images}}, "unknown": 1});
        let policy = |automated: Value| json!({"syncPolicy": {"automated": automated}});
        let sources = |path: &str| json!({"sources": [{"path": "a"}, {"path": path}]});
        for (before, flags, after) in [
            (
                images(["hub:5000/a:1", "hub:5000/b:1"]),
                "--kustomize-image hub:5000/b@sha256:0",
                Some(images(["hub:5000/a:1", "hub:5000/b@sha256:0"])),
            ),
            (json!({"destination": {"server": "s"}}), "--dest-name n", Some(json!({"destination": {"name": "n"}}))),
            (json!({}), "--sync-policy auto --self-heal", Some(policy(json!({"selfHeal": true})))),
            (policy(json!({"prune": true})), "--auto-prune=false", Some(policy(json!({"prune": false})))),
            (policy(json!({})), "--sync-policy none", Some(json!({"syncPolicy": {}}))),
            (json!({}), "--auto-prune", None),
            (sources("b"), "--path c --source-position 2", Some(sources("c"))),
            (sources("b"), "--path c --source-position 0", None),
            (sources("b"), "--path c", None),
        ] {
            assert_eq!(applied(before, flags), after, "{flags}");
        }
    }
}
