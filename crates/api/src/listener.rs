//! Accepts connections, with or without TLS, and speaks HTTP/1.1 or HTTP/2 on each.

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{ConnectInfo, Request},
    response::{IntoResponse, Redirect, Response},
};
use futures::FutureExt;
use http::{HeaderValue, StatusCode, header};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use rustls::{ServerConfig, server::Acceptor};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::{ServiceExt, service_fn};

use crate::{Api, ApiError, Standby, doors, replicas, routes};

/// The controller needs file descriptors too.
const MAX_CONNECTIONS: usize = 4096;
const MAX_STREAMS_PER_CONNECTION: u32 = 1000;
/// A token with many groups, in several cookies.
const MAX_HEADER_BYTES: u32 = 256 << 10;
const GREETING_DEADLINE: Duration = Duration::from_secs(20);
/// Longer than load balancers keep an idle connection, so that they close it first.
const IDLE_DEADLINE: Duration = Duration::from_secs(620);
const WRITE_DEADLINE: Duration = Duration::from_secs(30);
const PING_INTERVAL: Duration = Duration::from_secs(60);
/// For the calls under way when the server stops. Streams end at once.
const GRACE: Duration = Duration::from_secs(3);
const TLS_HANDSHAKE_RECORD: u8 = 0x16;
/// How long a request waits for the start to finish.
const START_DEADLINE: Duration = Duration::from_secs(30);

type Tls = watch::Receiver<Arc<ServerConfig>>;

/// The API's port. It answers probes from the first moment, as a large fleet takes a while to list.
#[derive(Clone, Default)]
pub struct Port {
    opened: watch::Sender<Option<Opened>>,
    standby: watch::Sender<Option<Standby>>,
    shutdown: CancellationToken,
}

#[derive(Clone)]
struct Opened {
    api: Arc<Api>,
    routes: Router,
    replica_routes: Router,
    tls: Option<Tls>,
}

impl Port {
    /// Cancel it to stop. [`Port::serve`] then returns within a few seconds.
    pub fn shutdown(&self) -> CancellationToken {
        self.shutdown.clone()
    }

    pub(crate) fn open(&self, api: &Arc<Api>, tls: Option<Tls>) {
        let (routes, replica_routes) = (routes::all(api), doors::replica::routes(api));
        self.opened.send_replace(Some(Opened { api: api.clone(), routes, replica_routes, tls }));
    }

    /// None when the process starts to serve after all.
    pub fn stand_by(&self, standby: Option<Standby>) {
        self.standby.send_replace(standby);
    }

    async fn until_open(&self) -> Option<Opened> {
        let (mut opened, mut standby) = (self.opened.subscribe(), self.standby.subscribe());
        tokio::select! {
            opened = timeout(START_DEADLINE, opened.wait_for(Option::is_some)) => opened.ok()?.ok()?.clone(),
            _ = standby.wait_for(Option::is_some) => None,
        }
    }

    pub async fn serve(self, listener: TcpListener) {
        let (room, connections) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), TaskTracker::new());
        let accept = async {
            while let Ok(place) = room.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((socket, peer)) => {
                        let port = self.clone();
                        connections.spawn(async move {
                            if let Err(error) = port.greet(socket, peer).await {
                                tracing::debug!(%peer, %error, "a connection failed");
                            }
                            drop(place);
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(200)).await;
                    }
                }
            }
        };
        self.shutdown.run_until_cancelled(accept).await;
        drop(listener);
        connections.close();
        let _ = timeout(GRACE, connections.wait()).await;
    }

    async fn greet(&self, socket: TcpStream, peer: SocketAddr) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut first = [0];
        let peeked = self.shutdown.run_until_cancelled(timeout(GREETING_DEADLINE, socket.peek(&mut first))).await;
        peeked.ok_or(io::ErrorKind::Interrupted)???;
        let mut socket = TimeoutStream::new(socket);
        socket.set_write_timeout(Some(WRITE_DEADLINE));
        let socket = Box::pin(socket);
        if first != [TLS_HANDSHAKE_RECORD] {
            let port = self.clone();
            return self.speak(socket, peer, move |request| port.clone().answer_plain(request)).await;
        }
        let Some(Opened { api, routes, replica_routes, tls }) = self.until_open().await else { return Ok(()) };
        let handshake = timeout(GREETING_DEADLINE, LazyConfigAcceptor::new(Acceptor::default(), socket)).await??;
        let (config, routes) = match handshake.client_hello().server_name() {
            Some(replicas::SERVER_NAME) => (api.identities.server(&api.store), replica_routes),
            _ => (tls.map(|tls| tls.borrow().clone()), routes),
        };
        // Closing is how a client that tries TLS first learns that there is none.
        let Some(config) = config else { return Ok(()) };
        let socket = timeout(GREETING_DEADLINE, handshake.into_stream(config)).await??;
        self.speak(socket, peer, move |request| answer(routes.clone(), request)).await
    }

    /// Where TLS is on, only probes are answered without it.
    async fn answer_plain(self, request: Request) -> Response {
        let is_probe = ["/healthz", "/readyz"].iter().any(|probe| request.uri().path().ends_with(probe))
            && !request.uri().path().contains("/api/");
        let opened = if is_probe { self.opened.borrow().clone() } else { self.until_open().await };
        if let Some(standby) = &*self.standby.borrow() {
            return standby.answer(request.uri().path());
        }
        match opened {
            None if request.uri() == "/healthz" => "ok\n".into_response(),
            None => ApiError::unavailable("the server is starting").into_response(),
            Some(Opened { tls: Some(_), .. }) if !is_probe => to_https(&request),
            Some(Opened { routes, .. }) => answer(routes, request).await,
        }
    }

    async fn speak<S, A, F>(&self, socket: S, peer: SocketAddr, answer: A) -> io::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        A: Fn(Request) -> F + Clone + Send + 'static,
        F: Future<Output = Response> + Send + 'static,
    {
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_DEADLINE);
        builder
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION)
            .max_header_list_size(MAX_HEADER_BYTES);
        let service = TowerToHyperService::new(service_fn(move |request: http::Request<_>| {
            answer(arrived(request.map(Body::new), peer)).map(Ok::<_, Infallible>)
        }));
        let mut connection = std::pin::pin!(builder.serve_connection_with_upgrades(TokioIo::new(socket), service));
        let ended = match self.shutdown.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        ended.map_err(io::Error::other)
    }
}

/// HTTP/2 carries the host in the URI, and handlers look for it in one place.
fn arrived(mut request: Request, peer: SocketAddr) -> Request {
    if let Some(host) = request.uri().authority().and_then(|host| HeaderValue::from_str(host.as_str()).ok()) {
        request.headers_mut().entry(header::HOST).or_insert(host);
    }
    request.extensions_mut().insert(ConnectInfo(peer));
    request
}

async fn answer(routes: Router, request: Request) -> Response {
    let Ok(response) = routes.oneshot(request).await;
    response
}

fn to_https(request: &Request) -> Response {
    let host =
        request.headers().get(header::HOST).and_then(|host| http::uri::Authority::try_from(host.as_bytes()).ok());
    match (host, request.uri().path_and_query()) {
        (Some(host), Some(rest)) => Redirect::temporary(&format!("https://{host}{rest}")).into_response(),
        _ => (StatusCode::BAD_REQUEST, "this port speaks HTTPS").into_response(),
    }
}
