//! Binds handlers to the schema's methods. A method is closed unless it is bound with [`Calls::open`].

use std::collections::HashMap;

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use serde::de::DeserializeOwned;
use serde_json::Value;
use trueup_schema::{Access, Method};

use crate::{ApiError, Call, Json, OpenCall, Replies, Reply};

pub(crate) enum Answer {
    One(Json),
    Many(Replies),
}

impl Answer {
    pub(crate) fn into_replies(self) -> Replies {
        match self {
            Self::One(json) => stream::iter([Ok(json)]).boxed(),
            Self::Many(replies) => replies,
        }
    }
}

type Handler =
    Box<dyn Fn(OpenCall, Value) -> Result<BoxFuture<'static, Result<Answer, ApiError>>, ApiError> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Calls(HashMap<&'static str, (Access, Handler)>);

impl Calls {
    /// For a method whose client sends a stream, the request is a list of all its messages.
    pub(crate) fn unary<R, F>(&mut self, method: &'static str, handler: fn(Call, R) -> F)
    where
        R: DeserializeOwned + 'static,
        F: Future<Output = Reply> + Send + 'static,
    {
        let handler =
            move |call, request| Ok(handler(closed(call)?, typed(request)?).map(|it| it.map(Answer::One)).boxed());
        self.bind(method, Access::Token, Box::new(handler));
    }

    pub(crate) fn stream<R, F>(&mut self, method: &'static str, handler: fn(Call, R) -> F)
    where
        R: DeserializeOwned + 'static,
        F: Future<Output = Result<Replies, ApiError>> + Send + 'static,
    {
        let handler =
            move |call, request| Ok(handler(closed(call)?, typed(request)?).map(|it| it.map(Answer::Many)).boxed());
        self.bind(method, Access::Token, Box::new(handler));
    }

    pub(crate) fn open<R, F>(&mut self, method: &'static str, handler: fn(OpenCall, R) -> F)
    where
        R: DeserializeOwned + 'static,
        F: Future<Output = Reply> + Send + 'static,
    {
        let handler = move |call, request| Ok(handler(call, typed(request)?).map(|it| it.map(Answer::One)).boxed());
        self.bind(method, Access::Open, Box::new(handler));
    }

    fn bind(&mut self, method: &'static str, access: Access, handler: Handler) {
        debug_assert!(trueup_schema::method(method).is_some(), "the schema has no {method}");
        self.0.insert(method, (access, handler));
    }

    /// None if the method is not served.
    pub(crate) fn access(&self, method: &Method) -> Option<Access> {
        self.0.get(method.name.as_str()).map(|(access, _)| *access)
    }

    pub(crate) async fn run(&self, method: &Method, call: OpenCall, request: Value) -> Result<Answer, ApiError> {
        let (_, handler) = self.0.get(method.name.as_str()).ok_or_else(|| unserved(&method.name))?;
        handler(call, request)?.await
    }
}

pub(crate) fn unserved(method: &str) -> ApiError {
    ApiError::unimplemented(format!("trueup does not serve {method:.200}"))
}

fn closed(call: OpenCall) -> Result<Call, ApiError> {
    call.identified().ok_or_else(ApiError::denied)
}

/// The request has passed the schema, so this fails only where a type is stricter, as an enum is.
pub(crate) fn typed<R: DeserializeOwned>(request: Value) -> Result<R, ApiError> {
    serde_path_to_error::deserialize(request).map_err(ApiError::invalid)
}
