//! Follows the ConfigMaps, Secrets and projects of the control namespace, and publishes them as one value.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
};
use trueup_cluster::{Cluster, Event, Resource, Selection, gate};
use trueup_model::{
    ClusterEntry, CredentialObjects, Metadata, Project, SecretData, Settings, StringMap, names,
    own::Hold,
    settings::{CLUSTER_SECRETS, SettingObjects, SettingProblem, needless},
};
use trueup_object::Digest;

use crate::{
    Complaint, NotificationObjects,
    parse::{self, Parts},
};

const CONFIG_MAPS: [&str; 6] = [
    names::SETTINGS_CONFIG_MAP,
    names::PARAMS_CONFIG_MAP,
    names::RBAC_CONFIG_MAP,
    names::KNOWN_HOSTS_CONFIG_MAP,
    names::TLS_CERTS_CONFIG_MAP,
    names::GPG_KEYS_CONFIG_MAP,
];

const SECRETS: [&str; 4] =
    [NotificationObjects::SECRET, names::SETTINGS_SECRET, names::DEX_TLS_SECRET, names::SERVER_TLS_SECRET];

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub settings: Arc<Settings>,
    pub credentials: CredentialObjects,
    /// Changes when anything does that a render may depend on, projects aside.
    pub source_digest: Digest,
    /// Changes when anything does that an app may depend on. Logins and tokens are not among that.
    pub app_digest: Digest,
    /// An error names the field that cannot be read.
    pub projects: BTreeMap<String, Result<Arc<Project>, String>>,
    pub clusters: Vec<Arc<ClusterEntry>>,
    /// The Secrets that `clusters` were read from, in the same order.
    pub cluster_secrets: Vec<(Metadata, SecretData)>,
    /// On `argocd-cm`, as the local cluster need not have a Secret.
    pub in_cluster_hold: Option<Hold>,
    /// The Secrets labelled as part of Argo CD.
    pub labelled_secrets: BTreeMap<String, SecretData>,
    pub notifications: NotificationObjects,
    /// The resourceVersion of each object, by kind and name.
    pub versions: BTreeMap<&'static str, BTreeMap<String, u64>>,
}

/// What we keep of a ConfigMap, Secret or project.
#[derive(Hash)]
struct Entry {
    metadata: Metadata,
    /// `data` or `spec`.
    content: Vec<u8>,
    status: Vec<u8>,
}

type Entries = BTreeMap<String, Entry>;

/// None until listed.
#[derive(Default)]
struct Collections([Option<Entries>; 3]);

pub(crate) async fn follow(
    cluster: &Cluster,
    namespace: &str,
    environment: StringMap,
    tasks: &mut JoinSet<()>,
) -> watch::Receiver<Arc<Config>> {
    let (collections, changed) = (Arc::<Mutex<Collections>>::default(), Arc::new(Notify::new()));
    for (slot, resource) in [Resource::CONFIG_MAPS, Resource::SECRETS, Resource::PROJECTS].into_iter().enumerate() {
        let (cluster, collections, changed) = (cluster.clone(), collections.clone(), changed.clone());
        let selection = Selection::new(resource, namespace);
        tasks.spawn(async move {
            mirror(&cluster, &selection, |change| {
                change(&mut collections.lock().0[slot]);
                changed.notify_one();
            })
            .await;
        });
    }
    let (publisher, mut published) = watch::channel(Arc::default());
    tasks.spawn(async move {
        loop {
            changed.notified().await;
            if let [Some(config_maps), Some(secrets), Some(projects)] = &collections.lock().0 {
                publisher.send_replace(Arc::new(assemble(config_maps, secrets, projects, &environment)));
            }
        }
    });
    let _ = published.changed().await;
    published
}

/// Keeps a collection equal to the cluster's. A list replaces it only when it is complete.
async fn mirror(cluster: &Cluster, selection: &Selection, update: impl Fn(&mut dyn FnMut(&mut Option<Entries>))) {
    let kind = selection.resource.kind.as_str();
    let (mut listing, mut complaint, mut kept) =
        (None::<Entries>, Complaint::default(), std::collections::HashSet::new());
    let follow = cluster.follow(selection, |event| {
        complaint.observe(kind, &event);
        let (json, present) = match event {
            Event::Listing { .. } => return listing = Some(Entries::new()),
            Event::Listed => return update(&mut |entries| *entries = listing.take()),
            // `shadow` may have been given no access to Secrets. A process that writes must never do without them.
            Event::Interrupted(error) if kind == "Secret" && error.code() == Some(403) && !gate::is_open() => {
                return update(&mut |entries| _ = entries.get_or_insert_default());
            }
            Event::Interrupted(_) | Event::Following => return,
            Event::Present(json) => (json, true),
            Event::Deleted(json) => (json, false),
        };
        let Some(parts) = Parts::of(json) else { return };
        let name = parts.metadata.name.clone();
        let mut entry = (present && matters(kind, &parts.metadata)).then(|| Entry {
            content: parse::bytes(parts.spec.or(parts.data)).to_vec(),
            status: parse::bytes(parts.status).to_vec(),
            metadata: parts.metadata,
        });
        let was_kept = if entry.is_some() { kept.replace(name.clone()).is_some() } else { kept.remove(&name) };
        let is_change = was_kept || entry.is_some();
        let mut put = |entries: &mut Option<Entries>| match entry.take() {
            Some(entry) => drop(entries.get_or_insert_default().insert(name.clone(), entry)),
            None => drop(entries.get_or_insert_default().remove(&name)),
        };
        if listing.is_some() {
            put(&mut listing);
        } else if is_change {
            update(&mut put);
        }
    });
    match follow.await {}
}

pub(crate) fn matters(kind: &str, metadata: &Metadata) -> bool {
    match kind {
        "ConfigMap" => {
            CONFIG_MAPS.contains(&metadata.name.as_str()) || metadata.name == NotificationObjects::CONFIG_MAP
        }
        "Secret" => {
            SECRETS.contains(&metadata.name.as_str())
                || metadata.labels.contains_key(names::SECRET_TYPE)
                || is_labelled(metadata)
        }
        _ => true,
    }
}

fn is_labelled(metadata: &Metadata) -> bool {
    metadata.labels.get(names::PART_OF).is_some_and(|whole| whole == "argocd")
}

impl Entry {
    fn strings(&self) -> StringMap {
        serde_json::from_slice(&self.content).unwrap_or_default()
    }

    fn secret_data(&self) -> SecretData {
        SecretData::decode(&self.strings())
    }

    fn project(&self) -> Result<Arc<Project>, String> {
        let (spec, unknown) = parse::typed("spec", &self.content)?;
        // A rule that we cannot see might forbid what we would then do.
        if let Some(field) = unknown.first() {
            return Err(format!("trueup does not know the field {field}"));
        }
        // The status only lists tokens, so one that cannot be read lets nobody in and stops no app.
        let status = serde_json::from_slice(&self.status).unwrap_or_default();
        Ok(Arc::new(Project { metadata: self.metadata.clone(), spec, status }))
    }
}

fn assemble(config_maps: &Entries, secrets: &Entries, projects: &Entries, environment: &StringMap) -> Config {
    let config_map = |name| config_maps.get(name).map(Entry::strings).unwrap_or_default();
    let of_type = |wanted: &'static str| {
        secrets
            .values()
            .filter(move |secret| secret.metadata.labels.get(names::SECRET_TYPE).is_some_and(|t| t == wanted))
    };
    let named = |secret: &Entry| (secret.metadata.name.clone(), secret.secret_data());
    let cluster = |secret: &Entry| ClusterEntry::from_secret(&secret.secret_data(), &secret.metadata.annotations);
    let secret = |name| secrets.get(name).map(Entry::secret_data).unwrap_or_default();
    let labelled_secrets: BTreeMap<_, _> =
        secrets.values().filter(|secret| is_labelled(&secret.metadata)).map(named).collect();
    let unrelated = [names::RBAC_CONFIG_MAP, NotificationObjects::CONFIG_MAP];
    let sources = config_maps.values().filter(|entry| !unrelated.contains(&entry.metadata.name.as_str()));
    let sources: Vec<_> = sources.chain(of_type("repository")).chain(of_type("repo-creds")).collect();
    Config {
        settings: Arc::new(Settings::read(&SettingObjects {
            cm: config_map(names::SETTINGS_CONFIG_MAP),
            params: config_map(names::PARAMS_CONFIG_MAP),
            rbac: config_map(names::RBAC_CONFIG_MAP),
            secret: secret(names::SETTINGS_SECRET),
            labelled_secrets: labelled_secrets.clone(),
            dex_tls: secret(names::DEX_TLS_SECRET),
            server_tls: secret(names::SERVER_TLS_SECRET),
            environment: environment.clone(),
        })),
        credentials: CredentialObjects {
            repositories: of_type("repository").map(named).collect(),
            templates: of_type("repo-creds").map(named).collect(),
            known_hosts: config_map(names::KNOWN_HOSTS_CONFIG_MAP),
            tls_certs: config_map(names::TLS_CERTS_CONFIG_MAP),
            gpg_keys: config_map(names::GPG_KEYS_CONFIG_MAP),
        },
        source_digest: Digest::of(&sources),
        app_digest: Digest::of(&(&sources, projects, of_type("cluster").collect::<Vec<_>>())),
        projects: projects.iter().map(|(name, entry)| (name.clone(), entry.project())).collect(),
        clusters: of_type("cluster").map(cluster).map(Arc::new).collect(),
        cluster_secrets: of_type("cluster").map(|secret| (secret.metadata.clone(), secret.secret_data())).collect(),
        in_cluster_hold: config_maps.get(names::SETTINGS_CONFIG_MAP).and_then(|cm| Hold::of(&cm.metadata.annotations)),
        labelled_secrets,
        notifications: NotificationObjects {
            config_map: config_map(NotificationObjects::CONFIG_MAP),
            secret: secret(NotificationObjects::SECRET),
            digest: Digest::of(&(
                config_maps.get(NotificationObjects::CONFIG_MAP),
                secrets.get(NotificationObjects::SECRET),
            )),
        },
        versions: [
            ("ConfigMap", versions(config_maps)),
            ("Secret", versions(secrets)),
            ("AppProject", versions(projects)),
        ]
        .into(),
    }
}

impl Config {
    /// Those that are set, and tune something that trueup does not have.
    pub fn needless_settings(&self) -> Vec<SettingProblem> {
        let has_shards = self.cluster_secrets.iter().any(|(_, data)| !data.text("shard").is_empty());
        let shards = needless(CLUSTER_SECRETS, "shard", "").filter(|_| has_shards);
        self.settings.needless.iter().cloned().chain(shards).collect()
    }

    /// For each kind.
    pub fn newest_versions(&self) -> BTreeMap<String, u64> {
        self.versions.iter().filter_map(|(kind, all)| Some(((*kind).to_owned(), *all.values().max()?))).collect()
    }
}

fn versions(entries: &Entries) -> BTreeMap<String, u64> {
    let version = |entry: &Entry| entry.metadata.resource_version.parse().unwrap_or_default();
    entries.iter().map(|(name, entry)| (name.clone(), version(entry))).collect()
}
