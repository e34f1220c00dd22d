//! Limits the calls that need no token, in rate and in number. Each kind of call and each address has its own share,
//! so that a flood of one leaves the others, the probes and every call that needs a token alone.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{ConnectInfo, Request},
    middleware::{self, Next},
    response::IntoResponse,
};
use http::header::RETRY_AFTER;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use trueup_schema::Access;

use crate::{Api, ApiError, doors};

const ADDRESSES_KEPT: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();
/// An address that has been quiet may use this much of its rate at once.
const BURST: Duration = Duration::from_secs(10);
/// All addresses together get this many times the calls at once that one does.
const SHARES: usize = 8;

/// The limits are those of one address, which may be a proxy with every user behind it.
struct Lane {
    what: &'static str,
    each_second: u32,
    at_once: usize,
    all: Arc<Semaphore>,
    callers: Mutex<LruCache<IpAddr, Caller>>,
}

struct Caller {
    /// When its calls so far would have been made, at the full rate.
    used_until: Instant,
    places: Arc<Semaphore>,
}

impl Lane {
    fn new(what: &'static str, each_second: u32, at_once: usize) -> Self {
        let (all, mut callers) = (Arc::new(Semaphore::new(at_once * SHARES)), LruCache::unbounded());
        // Sized only now, so that it takes no memory before anybody calls.
        callers.resize(ADDRESSES_KEPT);
        Self { what, each_second, at_once, all, callers: Mutex::new(callers) }
    }

    fn admit(&self, address: IpAddr, now: Instant) -> Result<[OwnedSemaphorePermit; 2], String> {
        let Self { what, each_second, at_once, .. } = *self;
        let mut callers = self.callers.lock();
        let new = || Caller { used_until: now, places: Arc::new(Semaphore::new(at_once)) };
        let caller = callers.get_or_insert_mut(network(address), new);
        let used_until = caller.used_until.max(now) + Duration::from_secs(1) / each_second;
        if used_until > now + BURST {
            return Err(format!("the limit for one address is {each_second} {what} a second"));
        }
        let own = caller.places.clone().try_acquire_owned();
        let own = own.map_err(|_| format!("the limit for one address is {at_once} {what} at once"))?;
        let shared = self.all.clone().try_acquire_owned();
        let shared = shared.map_err(|_| format!("the limit is {} {what} at once", at_once * SHARES))?;
        caller.used_until = used_until;
        Ok([own, shared])
    }
}

/// One host has a whole /64 to choose from.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

struct Crowd {
    api: Arc<Api>,
    logins: Lane,
    webhooks: Lane,
    others: Lane,
}

impl Crowd {
    fn lane_of(&self, request: &Request) -> Option<&Lane> {
        let path = request.uri().path();
        match path {
            "/api/webhook" => return Some(&self.webhooks),
            "/api/openapi.json" => return Some(&self.others),
            // It can ask the cluster.
            "/healthz" => return request.uri().query().map(|_| &self.others),
            _ if path.starts_with("/auth/") || path.starts_with("/api/dex/") => return Some(&self.others),
            _ => {}
        }
        let by_route = || Some(trueup_schema::route(request.method().as_str(), path).ok()?.method);
        let method = trueup_schema::method(path.trim_start_matches('/')).or_else(by_route)?;
        let lane = if method.name == "session.SessionService/Create" { &self.logins } else { &self.others };
        (self.api.calls.access(method) == Some(Access::Open)).then_some(lane)
    }
}

pub(crate) fn limited(api: &Arc<Api>, routes: Router) -> Router {
    let crowd = Arc::new(Crowd {
        api: api.clone(),
        // Fewer than can wait for their hash, so that one address cannot take every place.
        logins: Lane::new("logins", 20, 32),
        webhooks: Lane::new("webhooks", 200, 256),
        others: Lane::new("calls without a token", 200, 256),
    });
    routes.layer(middleware::from_fn(move |request: Request, next: Next| {
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>().map(|info| info.0.ip());
        let places = crowd.lane_of(&request).zip(peer).map(|(lane, peer)| lane.admit(peer, Instant::now()));
        async move {
            match places.transpose() {
                Ok(_places) => next.run(request).await,
                Err(limit) => {
                    let refusal = doors::turn_away(request.headers(), ApiError::exhausted(limit + "; try again"));
                    ([(RETRY_AFTER, "1")], refusal).into_response()
                }
            }
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn an_address_gets_its_burst_and_then_its_rate() {
        let (lane, start) = (Lane::new("logins", 2, 1), Instant::now());
        let admitted = |from: &str, second: u64| {
            (0..100).filter(|_| lane.admit(address(from), start + Duration::from_secs(second)).is_ok()).count()
        };
        assert_eq!([admitted("192.0.2.1", 0), admitted("::ffff:192.0.2.1", 3), admitted("192.0.2.2", 3)], [20, 6, 20]);
        assert_eq!([admitted("2001:db8::1", 0), admitted("2001:db8::2", 0), admitted("2001:db8:1::", 0)], [20, 0, 20]);
        assert_eq!(admitted("192.0.2.1", 1000), 20);
    }

    #[test]
    fn calls_at_once_are_limited_for_each_address_and_for_all() {
        let (lane, now) = (Lane::new("webhooks", 100, 1), Instant::now());
        let admit = |host: usize| lane.admit(address(&format!("192.0.2.{host}")), now);
        let held: Vec<_> = (0..SHARES).map(|host| admit(host).unwrap()).collect();
        assert_eq!(admit(0).unwrap_err(), "the limit for one address is 1 webhooks at once");
        assert_eq!(admit(SHARES).unwrap_err(), "the limit is 8 webhooks at once");
        drop(held);
        assert!(admit(0).is_ok());
    }
}
