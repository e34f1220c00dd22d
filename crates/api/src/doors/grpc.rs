//! gRPC, and gRPC-Web as a translation of it.
//!
//! The status headers are written here rather than by tonic, which escapes spaces in a message: over gRPC-Web the
//! `argocd` command shows that header as it is.

use std::{convert::Infallible, sync::Arc};

use axum::{body::Body, extract::Request, response::Response};
use bytes::{Buf, Bytes};
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, header};
use http_body::Frame;
use http_body_util::StreamBody;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;
use tonic::{Code, Status};
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt, service_fn};
use trueup_schema::Method;

use super::Passage;
use crate::{
    Api, ApiError, Json, Replies,
    calls::{Answer, unserved},
};

const PREFIX_BYTES: usize = 5;
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// Clients and proxies refuse long headers, and would hide the code too.
const MAX_MESSAGE_CHARS: usize = 2000;
/// A client's stream is a file in chunks of 1 KiB or more.
const MAX_REQUEST_MESSAGES: usize = 20_000;

pub(super) async fn serve_web(api: Arc<Api>, request: Request) -> Response {
    let translated = service_fn(move |request: http::Request<tonic::body::Body>| {
        let api = api.clone();
        async { Ok::<_, Infallible>(serve(api, request.map(Body::new)).await) }
    });
    let Ok(response) = GrpcWebLayer::new().layer(translated).oneshot(request).await;
    response.map(Body::new)
}

pub(super) async fn serve(api: Arc<Api>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut passage = Passage::new(api, &mut parts, body);
    let name = parts.uri.path().trim_start_matches('/');
    let answered = match trueup_schema::method(name).filter(|_| parts.method == http::Method::POST) {
        Some(method) => answer(&mut passage, method).await,
        None => Err(unserved(name)),
    };
    let mut response = answered.map(Response::new).unwrap_or_else(|error| failure(&error));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    passage.finish(response).await
}

async fn answer(passage: &mut Passage, method: &'static Method) -> Result<Body, ApiError> {
    let body = passage.admit(method).await.map_err(|refusal| refusal.error)?;
    let request = request(method, &messages(body)?)?;
    Ok(match passage.run(method, request).await? {
        Answer::One(json) => {
            // A list of the whole fleet takes long enough to hold up a heal.
            let message =
                tokio::task::spawn_blocking(move || framed(method, json)).await.map_err(ApiError::internal)??;
            let frames = [Frame::data(message), Frame::trailers(success())];
            Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>))))
        }
        Answer::Many(replies) => streamed(method, replies),
    })
}

fn messages(mut body: Bytes) -> Result<Vec<Bytes>, ApiError> {
    let (mut messages, cut_short) = (Vec::new(), || ApiError::invalid("the request's last message is cut short"));
    while !body.is_empty() {
        if messages.len() == MAX_REQUEST_MESSAGES {
            return Err(ApiError::exhausted(format!("the request has more than {MAX_REQUEST_MESSAGES} messages")));
        }
        if body.get_u8() != 0 {
            return Err(ApiError::unimplemented("compressed requests are not supported"));
        }
        let length = body.try_get_u32().ok().map(|length| length as usize).filter(|length| *length <= body.len());
        messages.push(body.split_to(length.ok_or_else(cut_short)?));
    }
    Ok(messages)
}

fn request(method: &Method, messages: &[Bytes]) -> Result<Value, ApiError> {
    let decode = |message: &Bytes| Ok(method.request.decode(message)?.message);
    match messages {
        _ if method.streams_requests => messages.iter().map(decode).collect(),
        [message] => decode(message),
        _ => Err(ApiError::unimplemented(format!("{} takes exactly one message", method.name))),
    }
}

fn framed(method: &Method, json: Json) -> Result<Bytes, ApiError> {
    let message = method.reply.encode(&json.into_bytes()).map_err(ApiError::internal)?;
    let length = u32::try_from(message.len()).map_err(|_| ApiError::exhausted("the reply is too large for gRPC"))?;
    let mut frame = Vec::with_capacity(PREFIX_BYTES + message.len());
    frame.push(0);
    frame.extend(length.to_be_bytes());
    frame.extend(message);
    Ok(frame.into())
}

fn streamed(method: &'static Method, replies: Replies) -> Body {
    let step = move |replies: Option<Replies>| async move {
        let mut replies = replies?;
        Some(match replies.next().await.map(|reply| framed(method, reply?)) {
            Some(Ok(message)) => (Frame::data(message), Some(replies)),
            Some(Err(error)) => (Frame::trailers(status(&error)), None),
            None => (Frame::trailers(success()), None),
        })
    };
    Body::new(StreamBody::new(stream::unfold(Some(replies), step).map(Ok::<_, Infallible>)))
}

/// A reply of headers alone, which gRPC and gRPC-Web write alike. It has no content type yet.
pub(super) fn failure(error: &ApiError) -> Response {
    let mut response = Response::new(Body::empty());
    *response.headers_mut() = status(error);
    response
}

fn success() -> HeaderMap {
    HeaderMap::from_iter([(Status::GRPC_STATUS, (Code::Ok as i32).into())])
}

fn status(error: &ApiError) -> HeaderMap {
    let message = format!("{:.MAX_MESSAGE_CHARS$}", error.message);
    let message = HeaderValue::try_from(utf8_percent_encode(message.trim(), ESCAPED).to_string());
    let message = message.map(|message| (Status::GRPC_MESSAGE, message));
    [(Status::GRPC_STATUS, (error.code as i32).into())].into_iter().chain(message).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_split_into_messages_or_refused_with_the_right_code() {
        let split = |body: &'static [u8]| messages(Bytes::from_static(body)).map_err(|error| error.code);
        assert_eq!(split(b"\0\0\0\0\x02ab\0\0\0\0\0"), Ok(vec!["ab".into(), Bytes::new()]));
        assert_eq!(split(b"\0\0\0"), Err(Code::InvalidArgument));
        assert_eq!(split(b"\0\xff\xff\xff\xffab"), Err(Code::InvalidArgument));
        assert_eq!(split(b"\x01\0\0\0\0"), Err(Code::Unimplemented));
        assert_eq!(split(&[0; PREFIX_BYTES * (MAX_REQUEST_MESSAGES + 1)]), Err(Code::ResourceExhausted));
    }

    #[test]
    fn a_status_keeps_its_spaces_and_escapes_what_a_header_cannot_hold() {
        let headers = status(&ApiError::invalid("100% of \"é\"\n!"));
        assert_eq!(
            (&headers["grpc-status"], &headers["grpc-message"]),
            (&3.into(), &HeaderValue::from_static("100%25 of \"%C3%A9\"%0A!"))
        );
    }
}
