//! The messages of `plugin.ConfigManagementPluginService`. Only the numbers and types of fields are on the wire.

use std::collections::BTreeMap;

use prost::{Message, Oneof};
use serde::Deserialize;

pub(super) const CHECK_CONFIGURATION: &str = "/plugin.ConfigManagementPluginService/CheckPluginConfiguration";
pub(super) const MATCH_REPOSITORY: &str = "/plugin.ConfigManagementPluginService/MatchRepository";
pub(super) const GENERATE: &str = "/plugin.ConfigManagementPluginService/GenerateManifest";
pub(super) const ANNOUNCE_PARAMETERS: &str = "/plugin.ConfigManagementPluginService/GetParametersAnnouncement";

pub(super) const MAX_MESSAGE: usize = 256 << 20;

/// An upload is one header, and then a gzipped tar of the repository in chunks.
#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Upload {
    #[prost(oneof = "Part", tags = "1, 2")]
    pub(super) part: Option<Part>,
}

#[derive(Oneof)]
#[prost(skip_debug)]
pub(super) enum Part {
    #[prost(message, tag = "1")]
    Header(Header),
    #[prost(message, tag = "2")]
    Chunk(Chunk),
}

#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Header {
    /// The last step of the app's path, not the name of the Application.
    #[prost(string, tag = "1")]
    pub(super) app_name: String,
    #[prost(string, tag = "2")]
    pub(super) app_path: String,
    /// SHA-256 of the archive, in hex.
    #[prost(string, tag = "3")]
    pub(super) checksum: String,
    #[prost(int64, tag = "4")]
    pub(super) size: i64,
    #[prost(message, repeated, tag = "5")]
    pub(super) environment: Vec<Variable>,
}

/// May hold a credential.
#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Variable {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(string, tag = "2")]
    pub(super) value: String,
}

#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Chunk {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) bytes: Vec<u8>,
}

#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Manifests {
    /// Each is YAML or JSON, with any number of documents.
    #[prost(string, repeated, tag = "1")]
    pub(super) texts: Vec<String>,
}

#[derive(Message)]
pub(super) struct Verdict {
    #[prost(bool, tag = "1")]
    pub(super) is_supported: bool,
    #[prost(bool, tag = "2")]
    pub(super) has_discovery: bool,
}

#[derive(Message)]
pub(super) struct Configuration {
    #[prost(bool, tag = "1")]
    pub(super) has_discovery: bool,
    #[prost(bool, tag = "2")]
    pub(super) wants_git_credentials: bool,
}

#[derive(Message)]
pub(super) struct Announcements {
    #[prost(message, repeated, tag = "1")]
    pub(super) parameters: Vec<Announcement>,
}

/// A parameter that a plugin takes. `plugin.yaml` has them in the same shape.
#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Announcement {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(string, tag = "2")]
    pub(super) title: String,
    #[prost(string, tag = "3")]
    pub(super) tooltip: String,
    #[prost(bool, tag = "4")]
    pub(super) required: bool,
    #[prost(string, tag = "5")]
    pub(super) item_type: String,
    #[prost(string, tag = "6")]
    pub(super) collection_type: String,
    #[prost(string, tag = "7")]
    #[serde(deserialize_with = "super::config::text")]
    pub(super) string: String,
    #[prost(string, repeated, tag = "8")]
    #[serde(deserialize_with = "super::config::texts")]
    pub(super) array: Vec<String>,
    #[prost(btree_map = "string, string", tag = "9")]
    #[serde(deserialize_with = "super::config::text_map")]
    pub(super) map: BTreeMap<String, String>,
}
