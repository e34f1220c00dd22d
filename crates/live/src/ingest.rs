//! From an object's JSON to its record. Only the header is parsed unless an app wants the object.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::Value;
use trueup_cluster::Resource;
use trueup_model::{Claim, Tracking};
use trueup_object::{Digest, ObjectKey, Packed, SmolStr, json};

use crate::{
    Shared,
    index::{Family, Origin, Record},
    owners,
};

/// A live object that an app tracks or declares.
#[derive(Clone, Debug)]
pub struct Object {
    pub key: ObjectKey,
    pub api_version: SmolStr,
    pub uid: SmolStr,
    pub version: u64,
    pub claim: Option<Claim>,
    pub has_owner: bool,
    pub deleting: bool,
    /// Stays the same when only the status changes.
    pub digest: Digest,
    /// None if the object nests too deeply to be read, or is not loaded.
    pub body: Option<Packed>,
    /// False while its app is another replica's. Then it has no digest either.
    pub is_loaded: bool,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
pub(crate) struct Header<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    name: SmolStr,
    namespace: SmolStr,
    uid: &'a str,
    resource_version: &'a str,
    deletion_timestamp: Option<&'a str>,
    #[serde(borrow)]
    annotations: BTreeMap<SmolStr, Text<'a>>,
    #[serde(borrow)]
    labels: BTreeMap<SmolStr, Text<'a>>,
    owner_references: Vec<owners::Reference>,
}

impl<'a> Header<'a> {
    pub(crate) fn parse(json: &'a [u8]) -> Option<Self> {
        serde_json::from_slice::<Self>(json).ok().filter(|header| !header.metadata.name.is_empty())
    }

    pub(crate) fn key(&self, resource: &Resource) -> ObjectKey {
        ObjectKey::of_kind(&resource.group_kind(), &self.metadata.namespace, &self.metadata.name)
    }

    pub(crate) fn claim(&self, key: &ObjectKey, tracking: &Tracking) -> Option<Claim> {
        let Metadata { annotations, labels, .. } = &self.metadata;
        tracking.claim(
            key,
            |name| annotations.get(name).map(|text| &*text.0),
            |name| labels.get(name).map(|text| &*text.0),
        )
    }

    pub(crate) fn owners(&self, key: &ObjectKey, json: &[u8]) -> Box<[ObjectKey]> {
        let Metadata { annotations, owner_references, .. } = &self.metadata;
        owners::of(key, owner_references, |name| annotations.get(name).map(|text| &*text.0), json)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    fn version(&self) -> u64 {
        version_number(self.metadata.resource_version)
    }
}

/// Zero, for the rare aggregated server whose versions are not numbers, turns the ordering of versions off.
pub(crate) fn version_number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}

pub(crate) fn present(shared: &Shared, resource: &Resource, json: &[u8], origin: Origin) {
    let Some(header) = Header::parse(json) else { return };
    let (key, version) = (header.key(resource), header.version());
    let claim = header.claim(&key, &shared.scope.tracking);
    let mut owners = header.owners(&key, json);
    // A reference names no namespace, so the owner's kind must tell whether it has one.
    for owner in &mut owners {
        if shared.discovered().is_some_and(|discovery| discovery.is_cluster_scoped(&owner.group_kind())) {
            owner.namespace = SmolStr::default();
        }
    }
    let tracker = claim.as_ref().filter(|_| owners.is_empty()).map(|claim| &claim.app);
    let is_tracked = tracker.is_some();
    let is_ours = tracker.is_some_and(|app| origin == Origin::Answer || !(shared.is_foreign)(app));
    let (wanted, known) = {
        let index = shared.index.read();
        let wanted = is_ours || !index.interests.in_object(&key).is_empty();
        (wanted, index.has(&key, version, wanted))
    };
    if known {
        return shared.index.write().confirm(&key, version, origin);
    }
    let object = (wanted || is_tracked)
        .then(|| Arc::new(object(resource, &header, claim, !owners.is_empty(), wanted.then_some(json))));
    let record = Record { version, family: family(&key, owners, json), object, listed: true };
    shared.update(|index| index.put(&key, record, origin));
}

pub(crate) fn deleted(shared: &Shared, resource: &Resource, json: &[u8]) {
    if let Some(header) = Header::parse(json) {
        shared.update(|index| index.delete(&header.key(resource), header.version()));
    }
}

fn object(
    resource: &Resource,
    header: &Header<'_>,
    claim: Option<Claim>,
    has_owner: bool,
    json: Option<&[u8]>,
) -> Object {
    let body = json.and_then(|json| json::parse::<Value>(json).ok()).map(|mut body| {
        body["apiVersion"] = resource.api_version.as_str().into();
        body["kind"] = resource.kind.as_str().into();
        body
    });
    Object {
        key: header.key(resource),
        api_version: resource.api_version.clone(),
        uid: header.metadata.uid.into(),
        version: header.version(),
        claim,
        has_owner,
        deleting: header.is_deleting(),
        digest: body.as_ref().map(Digest::of_declared).unwrap_or_default(),
        body: body.as_ref().map(Packed::new),
        is_loaded: json.is_some(),
    }
}

fn family(key: &ObjectKey, owners: Box<[ObjectKey]>, json: &[u8]) -> Option<Box<Family>> {
    let images = if key.kind == "Pod" && key.group.is_empty() { images(json) } else { Box::default() };
    (!owners.is_empty() || !images.is_empty()).then(|| Box::new(Family { owners, images }))
}

fn images(pod: &[u8]) -> Box<[SmolStr]> {
    #[derive(Default, Deserialize)]
    struct Pod {
        spec: Spec,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        init_containers: Vec<Container>,
        containers: Vec<Container>,
    }
    #[derive(Deserialize)]
    struct Container {
        image: SmolStr,
    }
    let Pod { spec } = serde_json::from_slice(pod).unwrap_or_default();
    spec.init_containers.into_iter().chain(spec.containers).map(|container| container.image).collect()
}
