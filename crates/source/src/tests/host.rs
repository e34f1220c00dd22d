//! An HTTP server on loopback, for Git repositories below `/git/` and for fixed files.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::Response;
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;

use super::Lab;
use crate::ContentId;
use crate::program::Program;

#[derive(Clone, Default)]
pub(super) struct State {
    pub files: HashMap<String, Vec<u8>>,
    /// The `Authorization` header that is wanted, and the challenge without it.
    pub guard: Option<(String, String)>,
    pub is_down: bool,
    /// Refuses a login with a text that quotes its header.
    pub quotes_login: bool,
    /// The server that every request is redirected to.
    pub moved_to: Option<String>,
    /// Speaks only the protocol in which a client cannot ask for any commit by its id.
    pub is_old: bool,
    /// Status, path and `Authorization` of each request.
    pub log: Vec<(u16, String, String)>,
}

pub(super) struct Host {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

pub(super) fn basic(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

impl Host {
    pub(super) async fn start(lab: &Lab) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (state, repos) = (host.state.clone(), lab.home.path().join("repos").display().to_string());
        let serve = async move |request: Request| {
            let (path, login) = (request.uri().path().to_owned(), header(&request, "authorization"));
            let now = state.lock().clone();
            let response = answer(now, &repos, request).await;
            state.lock().log.push((response.status().as_u16(), path, login));
            response
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        host
    }

    pub(super) fn demand(&self, login: &str) {
        self.state.lock().guard = Some((basic(login), "Basic realm=\"lab\"".to_owned()));
    }

    pub(super) fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.state.lock().files.insert(path.to_owned(), content.into());
    }
}

fn header(request: &Request, name: &str) -> String {
    request.headers().get(name).map_or("", |value| value.to_str().unwrap()).to_owned()
}

async fn answer(state: State, repos: &str, request: Request) -> Response {
    let (reply, path) = (Response::builder(), request.uri().path().to_owned());
    let refusal = state.guard.clone().filter(|(wanted, _)| *wanted != header(&request, "authorization"));
    let with_query = request.uri().path_and_query().and_then(|whole| state.files.get(whole.as_str()));
    match (refusal, with_query.or(state.files.get(&path))) {
        _ if state.is_down => reply.status(503).body(Body::empty()),
        _ if let Some(url) = &state.moved_to => {
            reply.status(302).header("location", format!("{url}{}", request.uri())).body(Body::empty())
        }
        (None, _) if state.quotes_login => {
            let text = format!("no entry for {}", header(&request, "authorization"));
            reply.status(403).header("content-type", "text/plain").body(text.into())
        }
        (Some((_, challenge)), _) => reply.status(401).header("www-authenticate", challenge).body(Body::empty()),
        (None, _) if path.starts_with("/git/") => return git_backend(&state, repos, request).await,
        (None, None) => reply.status(404).body(Body::empty()),
        (None, Some(content)) => match format!("\"{}\"", ContentId::of(&[content])) {
            tag if tag == header(&request, "if-none-match") => reply.status(304).body(Body::empty()),
            tag => reply.header("etag", tag).body(content.clone().into()),
        },
    }
    .unwrap()
}

async fn git_backend(state: &State, repos: &str, request: Request) -> Response {
    let variables = [
        ("GIT_PROJECT_ROOT", repos.to_owned()),
        ("GIT_HTTP_EXPORT_ALL", "1".to_owned()),
        ("PATH_INFO", request.uri().path()["/git".len()..].to_owned()),
        ("QUERY_STRING", request.uri().query().unwrap_or_default().to_owned()),
        ("REQUEST_METHOD", request.method().to_string()),
        ("CONTENT_TYPE", header(&request, "content-type")),
        ("HTTP_CONTENT_ENCODING", header(&request, "content-encoding")),
        ("GIT_PROTOCOL", if state.is_old { String::new() } else { header(&request, "git-protocol") }),
    ];
    let body = to_bytes(request.into_body(), usize::MAX).await.unwrap();
    let backend = Program::new("git", Duration::from_secs(60)).arg("http-backend").envs(variables).stdin(body);
    let (_, output) = backend.run_to_any_end().await.unwrap();
    let (head, body) = output.stdout.split_at(output.stdout.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
    let fields = str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
    let reply = fields.fold(Response::builder(), |reply, field| match field {
        ("Status", status) => reply.status(&status[..3]),
        (name, value) => reply.header(name, value),
    });
    reply.body(body.to_vec().into()).unwrap()
}
