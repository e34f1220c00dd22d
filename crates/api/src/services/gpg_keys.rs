//! The OpenPGP keys that commits may be signed with, by their IDs in `argocd-gpg-keys-cm`.

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_login::{Resource::GpgKeys, action};
use trueup_model::{StringMap, names};
use trueup_source::PublicKey;

use super::config_maps;
use crate::{ApiError, Call, Calls, Change, Json, Reply};

const ID_LENGTH: usize = 16;

pub(crate) fn register(calls: &mut Calls) {
    calls.unary("gpgkey.GPGKeyService/List", list);
    calls.unary("gpgkey.GPGKeyService/Get", get);
    calls.unary("gpgkey.GPGKeyService/Create", create);
    calls.unary("gpgkey.GPGKeyService/Delete", delete);
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    #[serde(rename = "keyID")]
    key_id: String,
}

impl Query {
    /// A fingerprint ends with its key's ID.
    fn id(&self) -> Result<String, ApiError> {
        let is_valid =
            matches!(self.key_id.len(), ID_LENGTH | 40) && self.key_id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let id = is_valid.then(|| self.key_id[self.key_id.len() - ID_LENGTH..].to_uppercase());
        id.ok_or_else(|| ApiError::invalid("keyID must be 16 hexadecimal digits, or a fingerprint of 40"))
    }
}

fn missing(id: &str) -> ApiError {
    ApiError::not_found(format!("no such key: {id}"))
}

fn summary(key: &PublicKey) -> Value {
    json!({"keyID": key.id, "fingerprint": key.fingerprint, "owner": key.owner, "subType": key.algorithm, "trust": "unknown"})
}

fn whole(key: &PublicKey) -> Value {
    let mut whole = summary(key);
    whole["keyData"] = key.armoured.as_str().into();
    whole
}

async fn stored(call: &Call) -> Result<Vec<PublicKey>, ApiError> {
    call.caller.require(GpgKeys, action::GET, "")?;
    let texts: Vec<String> = call.config().credentials.gpg_keys.values().cloned().collect();
    Ok(call.api.engine.sources().public_keys(&texts).await?)
}

async fn list(call: Call, _: Query) -> Reply {
    Ok(json!({"metadata": {}, "items": stored(&call).await?.iter().map(summary).collect::<Value>()}).into())
}

async fn get(call: Call, query: Query) -> Reply {
    let (keys, id) = (stored(&call).await?, query.id()?);
    keys.iter().find(|key| key.id == id).map(|key| whole(key).into()).ok_or_else(|| missing(&id))
}

/// What is stored is gpg's export, so a private key that was pasted by mistake is not.
async fn create(call: Call, request: Value) -> Reply {
    call.caller.require(GpgKeys, action::CREATE, "")?;
    let text = request["publickey"]["keyData"].as_str().unwrap_or_default().trim_start_matches('\u{feff}');
    let keys = call.api.engine.sources().public_keys(&[text.to_owned()]).await?;
    if keys.is_empty() {
        return Err(ApiError::invalid("keyData holds no OpenPGP public key"));
    }
    let add = |data: &mut StringMap| {
        let (skipped, created): (Vec<_>, Vec<_>) =
            keys.iter().partition(|key| data.contains_key(&key.id) && request["upsert"] != true);
        data.extend(created.iter().map(|key| (key.id.clone(), key.armoured.clone())));
        let skipped: Vec<_> = skipped.iter().map(|key| &key.id).collect();
        Ok(json!({"created": {"items": created.into_iter().map(whole).collect::<Value>()}, "skipped": skipped}))
    };
    let deed = format!("added GPG keys {}", keys.iter().map(|key| key.id.as_str()).collect::<Vec<_>>().join(", "));
    Ok(config_maps::edit(&call, names::GPG_KEYS_CONFIG_MAP, (Change::Created, &deed), add).await?.into())
}

async fn delete(call: Call, query: Query) -> Reply {
    call.caller.require(GpgKeys, action::DELETE, "")?;
    let id = query.id()?;
    let remove = |data: &mut StringMap| {
        let name = data.keys().find(|name| name.eq_ignore_ascii_case(&id)).cloned().ok_or_else(|| missing(&id))?;
        Ok(data.remove(&name))
    };
    config_maps::edit(&call, names::GPG_KEYS_CONFIG_MAP, (Change::Deleted, &format!("removed GPG key {id}")), remove)
        .await?;
    Json::empty()
}
