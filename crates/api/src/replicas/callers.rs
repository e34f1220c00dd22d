//! Has one replica check all those requests of a provider's user that depend on each other.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use trueup_login::{Caller, Vouched};
use trueup_share::Slot;

use super::link;
use crate::{Api, ApiError};

pub(crate) const PATH: &str = "/v1/caller";

#[derive(Serialize, Deserialize)]
pub(crate) struct Headers(Vec<(String, Vec<u8>)>);

/// With the headers that hand over a new token; or a gRPC code and a message.
pub(crate) type Verdict = Result<(Vouched, Headers), (i32, String)>;

pub(crate) async fn identify(api: &Api, headers: &HeaderMap) -> Result<Caller, ApiError> {
    match ask_keeper(api, headers).await {
        Some(Ok((caller, renewal))) => Ok(api.logins.accept(caller, renewal.into())?),
        Some(Err((code, message))) => Err(ApiError::new(code.into(), message)),
        None => Ok(api.logins.caller(headers).await?),
    }
}

async fn ask_keeper(api: &Api, headers: &HeaderMap) -> Option<Verdict> {
    let share = Some(api.store.share()).filter(|share| !share.peers().is_empty())?;
    let keeper = share.holder(Slot::of(&[&api.logins.remembered_user(headers)?]))?;
    link::post(api, &keeper, PATH, &Headers::from(headers)).await.ok()?.json().await.ok()
}

pub(crate) async fn judge(api: Arc<Api>, headers: Headers) -> Verdict {
    let caller = api.logins.caller(&headers.into()).await.map_err(ApiError::from);
    caller.map(|caller| (caller.vouched(), caller.renewal().into())).map_err(|error| (error.code as i32, error.message))
}

impl From<&HeaderMap> for Headers {
    fn from(map: &HeaderMap) -> Self {
        Self(map.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect())
    }
}

impl From<Headers> for HeaderMap {
    fn from(Headers(list): Headers) -> Self {
        let typed = |(name, value)| Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?));
        list.into_iter().filter_map(typed).collect()
    }
}
