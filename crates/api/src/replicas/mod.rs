//! Makes several replicas answer as one: a call goes to the replica that has its app, and news goes to all.
//!
//! Invariants:
//! - Replicas speak TLS to each other, and each proves that it has the server's key.
//! - A call that is passed on carries its caller's claims, whose standing and rights are checked again. It is never passed on twice.
//! - If the replica cannot be reached, the call is answered here. So an outage tells no caller whether an app exists.

pub(crate) mod callers;
mod identity;
mod link;
mod merge;
pub(crate) mod news;
mod reach;

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all, stream};
pub(crate) use identity::{Identities, SERVER_NAME};
use link::Failure;
pub(crate) use link::{CALL_PATH, Passed, line};
use reach::{Reach, Subject};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tonic::Code;
use trueup_model::AppKey;
use trueup_schema::Method;
use trueup_share::Peer;

use crate::{ApiError, Call, Json, OpenCall, Replies, Reply, calls::Answer};

/// For a replica's part of an answer. Without it the answer is still of use.
const GATHER_DEADLINE: Duration = Duration::from_secs(3);
const BEFORE_REOPENING: Duration = Duration::from_millis(250);

#[derive(Clone)]
struct Errand {
    call: OpenCall,
    method: &'static Method,
    request: Value,
}

pub(crate) async fn route(call: OpenCall, method: &'static Method, request: Value) -> Result<Answer, ApiError> {
    let errand = Errand { call, method, request };
    match Reach::of(method, &errand.request, errand.call.store()) {
        Reach::Here => errand.here().await,
        Reach::Holder(subject) => errand.at(subject.holder(errand.call.store()).await.as_ref()).await,
        Reach::Following(subject) => errand.follow(subject).await.map(Answer::Many),
        Reach::All(merge) => errand.gather(merge).await,
    }
}

/// For a handler that needs what only an app's holder knows. The caller's rights apply.
pub(crate) async fn ask_about<T: DeserializeOwned>(call: &Call, method: &str, app: &AppKey) -> Result<T, ApiError> {
    let method = trueup_schema::method(method).ok_or_else(|| crate::calls::unserved(method))?;
    let answer = route(call.clone().opened(), method, json!({"name": app.name, "appNamespace": app.namespace})).await?;
    parse(answer.into_replies().next().await)
}

fn parse<T: DeserializeOwned>(reply: Option<Reply>) -> Result<T, ApiError> {
    serde_json::from_slice(&reply.ok_or_else(link::broken)??.into_bytes()).map_err(ApiError::internal)
}

impl Errand {
    async fn here(self) -> Result<Answer, ApiError> {
        Arc::clone(&self.call.api).calls.run(self.method, self.call, self.request).await
    }

    async fn at(&self, holder: Option<&Peer>) -> Result<Answer, ApiError> {
        let Some(peer) = holder else { return self.clone().here().await };
        match link::call(self, peer).await {
            Ok(answer) => answer,
            Err(Failure::MayHaveArrived) if !self.method.only_reads() => Err(link::broken()),
            Err(_) => self.clone().here().await,
        }
    }

    async fn gather(self, merge: merge::Merge) -> Result<Answer, ApiError> {
        let peers = self.call.store().share().peers();
        if peers.is_empty() {
            return self.here().await;
        }
        let mut whole: Value = parse(self.clone().here().await?.into_replies().next().await)?;
        let ask = async |peer| {
            let answer = tokio::time::timeout(GATHER_DEADLINE, link::call(&self, peer)).await.ok()?.ok()?.ok()?;
            parse(answer.into_replies().next().await).ok()
        };
        for part in join_all(peers.iter().map(ask)).await.into_iter().flatten() {
            merge(&mut whole, part, &self.request);
        }
        Ok(Answer::One(Json::from(whole)))
    }

    /// A stream that is opened anew whenever its app changes hands.
    async fn follow(self, subject: Subject) -> Result<Replies, ApiError> {
        let holder = subject.holder(self.call.store()).await;
        let replies = self.at(holder.as_ref()).await?.into_replies();
        let follower = Follower { errand: self, subject, holder, replies };
        Ok(stream::unfold(follower, |mut follower| async { Some((follower.next().await?, follower)) }).boxed())
    }
}

struct Follower {
    errand: Errand,
    subject: Subject,
    holder: Option<Peer>,
    replies: Replies,
}

impl Follower {
    async fn next(&mut self) -> Option<Reply> {
        let store = self.errand.call.store().clone();
        let mut view = store.share().view();
        loop {
            let holder = self.subject.known_holder(&store);
            if holder.as_ref().map(|peer| &peer.run) == self.holder.as_ref().map(|peer| &peer.run) {
                let reply = tokio::select! {
                    reply = self.replies.next() => reply,
                    Ok(()) = view.changed() => continue,
                };
                if holder.is_none() || !matches!(&reply, Some(Err(error)) if error.code == Code::Unavailable) {
                    return reply;
                }
                tokio::time::sleep(BEFORE_REOPENING).await;
            }
            self.holder = self.subject.known_holder(&store);
            match self.errand.at(self.holder.as_ref()).await {
                Ok(answer) => self.replies = answer.into_replies(),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
