//! What handlers answer with.

use bytes::Bytes;
use futures::stream::BoxStream;
use serde::Serialize;
use serde_json::Value;

use crate::ApiError;

/// A message as JSON, on one line. REST sends it as it is.
#[derive(Clone)]
pub(crate) struct Json(Bytes);

pub(crate) type Reply = Result<Json, ApiError>;
pub(crate) type Replies = BoxStream<'static, Reply>;

impl Json {
    pub(crate) fn of(message: &impl Serialize) -> Reply {
        serde_json::to_vec(message).map(Self::raw).map_err(ApiError::internal)
    }

    pub(crate) fn raw(json: impl Into<Bytes>) -> Self {
        Self(json.into())
    }

    pub(crate) fn empty() -> Reply {
        Ok(Self::raw("{}"))
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        self.0
    }
}

impl From<Value> for Json {
    fn from(message: Value) -> Self {
        Self::raw(message.to_string())
    }
}
