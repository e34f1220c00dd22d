//! Replaces the service account token that `argocd cluster add` made. The old one goes only once the new one is stored.

use std::time::Duration;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde::Deserialize;
use serde_json::{Value, json};
use trueup_cluster::{Cluster, PatchType, Resource, WriteOptions};
use trueup_login::action;
use trueup_object::ObjectExt;

use super::{Query, Record, find, store};
use crate::{ApiError, Call, Json, Reply};

const SERVICE_ACCOUNTS: Resource = Resource::of("v1", "ServiceAccount", "serviceaccounts", true);
const WRITER: WriteOptions<'static> = WriteOptions::by("argocd-server");
const ISSUE_DEADLINE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// What a token that lives in a Secret says about itself.
#[derive(Deserialize)]
struct Origin {
    #[serde(rename = "kubernetes.io/serviceaccount/namespace")]
    namespace: String,
    #[serde(rename = "kubernetes.io/serviceaccount/service-account.name")]
    account: String,
    #[serde(rename = "kubernetes.io/serviceaccount/secret.name")]
    secret: String,
}

impl Origin {
    fn of(cluster: &Record) -> Option<Self> {
        let claims = cluster.config["bearerToken"].as_str()?.split('.').nth(1)?;
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()
    }
}

pub(super) async fn rotate(call: Call, query: Query) -> Reply {
    let before = find(&call, action::UPDATE, &query)?;
    let other_sort = || ApiError::invalid("the cluster's credentials are not a service account's token from a Secret");
    let origin = Origin::of(&before.record).ok_or_else(other_sort)?;
    let old = connect(&call, &before.record).await?;
    let request = json!({
        "metadata": {
            "generateName": format!("{}-token-", origin.account),
            "annotations": {"kubernetes.io/service-account.name": origin.account},
        },
        "type": "kubernetes.io/service-account-token",
    });
    let made = parse(&old.create(&Resource::SECRETS, &origin.namespace, &request, WRITER).await?);
    let mut after = before.record.clone();
    match tokio::time::timeout(ISSUE_DEADLINE, issued_token(&old, &made)).await {
        Ok(token) => after.config["bearerToken"] = token?.into(),
        Err(_) => {
            delete(&old, &made).await?;
            return Err(ApiError::precondition("the cluster issued no new token, so the old one stays"));
        }
    }
    store(&call, Some(&before), &after, "rotated the token of cluster").await?;
    retire(&connect(&call, &after).await?, &origin, made.name()).await?;
    Json::empty()
}

async fn connect(call: &Call, cluster: &Record) -> Result<Cluster, ApiError> {
    call.api.engine.connect(&cluster.entry()).await.map_err(ApiError::invalid)
}

fn parse(object: &[u8]) -> Value {
    serde_json::from_slice(object).unwrap_or_default()
}

async fn issued_token(cluster: &Cluster, secret: &Value) -> Result<String, ApiError> {
    loop {
        let found = cluster.get(&Resource::SECRETS, secret.namespace(), secret.name()).await?;
        let token = found.and_then(|found| BASE64_STANDARD.decode(parse(&found)["data"]["token"].as_str()?).ok());
        if let Some(token) = token.and_then(|token| String::from_utf8(token).ok()) {
            return Ok(token);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn retire(
    cluster: &Cluster,
    Origin { namespace, account, secret }: &Origin,
    successor: &str,
) -> Result<(), ApiError> {
    let listed =
        cluster.get(&SERVICE_ACCOUNTS, namespace, account).await?.map(|found| parse(&found)).unwrap_or_default();
    if let Some(index) = listed.list_at(&["secrets"]).iter().position(|it| it["name"] == **secret) {
        let path = format!("/secrets/{index}/name");
        let steps =
            json!([{"op": "test", "path": path, "value": secret}, {"op": "replace", "path": path, "value": successor}]);
        cluster.patch(&SERVICE_ACCOUNTS, namespace, account, (PatchType::Json, &steps), WRITER).await?;
    }
    match cluster.get(&Resource::SECRETS, namespace, secret).await? {
        Some(old) => delete(cluster, &parse(&old)).await,
        None => Ok(()),
    }
}

async fn delete(cluster: &Cluster, secret: &Value) -> Result<(), ApiError> {
    let uid = secret.text_at(&["metadata", "uid"]);
    cluster.delete(&Resource::SECRETS, secret.namespace(), secret.name(), uid, "Background").await?;
    Ok(())
}
