//! A call on its way to another replica, and the replies on their way back: a line each, a gRPC code and then JSON.

use std::{collections::BTreeMap, net::SocketAddr};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};
use tonic::Code;
use trueup_login::{Caller, Vouched};
use trueup_share::Peer;

use super::{Errand, SERVER_NAME};
use crate::{Api, ApiError, Json, Reply, calls::Answer};

pub(crate) const CALL_PATH: &str = "/v1/call";

#[derive(Serialize, Deserialize)]
pub(crate) struct Passed {
    pub(crate) method: String,
    pub(crate) request: Value,
    pub(crate) caller: Option<Vouched>,
    pub(crate) client: SocketAddr,
    /// Of the configuration that the sender has. A caller may act at once under a token or a rule that they have just made.
    pub(crate) versions: BTreeMap<String, u64>,
}

pub(super) enum Failure {
    NotSent,
    MayHaveArrived,
}

pub(super) fn broken() -> ApiError {
    ApiError::unavailable("the connection to another replica broke; the call may or may not have had its effect")
}

pub(super) async fn post(
    api: &Api,
    peer: &Peer,
    path: &str,
    body: &impl Serialize,
) -> Result<reqwest::Response, Failure> {
    let client = api.identities.client(&api.store, peer.address).ok_or(Failure::NotSent)?;
    let answer = client.post(format!("https://{SERVER_NAME}:{}{path}", peer.address.port())).json(body).send().await;
    answer.and_then(reqwest::Response::error_for_status).map_err(|error| {
        tracing::debug!(replica = %peer.address, ?error, "cannot reach another replica");
        if error.is_connect() { Failure::NotSent } else { Failure::MayHaveArrived }
    })
}

pub(super) async fn call(
    Errand { call, method, request }: &Errand,
    peer: &Peer,
) -> Result<Result<Answer, ApiError>, Failure> {
    let passed = Passed {
        method: method.name.clone(),
        request: request.clone(),
        caller: call.caller.as_ref().map(Caller::vouched),
        client: call.peer,
        versions: call.config().newest_versions(),
    };
    let body = post(&call.api, peer, CALL_PATH, &passed).await?.bytes_stream().map_err(std::io::Error::other);
    let mut lines = FramedRead::new(StreamReader::new(body), LinesCodec::new());
    if method.streams_replies {
        return Ok(Ok(Answer::Many(lines.map(|line| reply(line.map_err(|_| broken())?)).boxed())));
    }
    Ok(reply(lines.next().await.and_then(Result::ok).ok_or(Failure::MayHaveArrived)?).map(Answer::One))
}

pub(crate) fn line(reply: Reply) -> Bytes {
    match reply {
        Ok(json) => [b"0 ", json.into_bytes().trim_ascii_end(), b"\n"].concat().into(),
        Err(ApiError { code, message }) => format!("{} {}\n", code as i32, Value::from(message)).into(),
    }
}

fn reply(line: String) -> Reply {
    let (code, json) = line.split_once(' ').ok_or_else(broken)?;
    match Code::from_bytes(code.as_bytes()) {
        Code::Ok => Ok(Json::raw(json.to_owned())),
        code => Err(ApiError::new(code, serde_json::from_str::<String>(json).map_err(|_| broken())?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_and_errors_arrive_as_they_were_sent() {
        for sent in [Ok(Bytes::from(r#"{"a": "b c"}"#)), Err(ApiError::unavailable("two\nlines \"é\""))] {
            let line = String::from_utf8(line(sent.clone().map(Json::raw)).into()).unwrap();
            assert_eq!(reply(line.lines().next().unwrap().to_owned()).map(Json::into_bytes), sent);
        }
    }
}
