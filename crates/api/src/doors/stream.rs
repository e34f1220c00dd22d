//! Keeps a stream open only for as long as its token is valid and the server runs.

use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;
use trueup_login::Caller;

use crate::{ApiError, OpenCall, Replies, Reply};

/// Once the headers are out, neither a REST status nor the `argocd` command's gRPC-Web can report an error.
const WAIT_FOR_EARLY_ERROR: Duration = Duration::from_millis(100);

const MAX_STREAMS: usize = 10_000;
static STREAMS: Semaphore = Semaphore::const_new(MAX_STREAMS);

/// The stream ends with its first error.
pub(super) async fn supervise(call: &OpenCall, replies: Replies) -> Result<Replies, ApiError> {
    let caller = call.caller.clone().ok_or_else(ApiError::denied)?;
    let full = |_| ApiError::exhausted(format!("the server is at its limit of {MAX_STREAMS} open streams"));
    let _place = STREAMS.try_acquire().map_err(full)?;
    let open = Open { replies, caller, shutdown: call.api.shutdown.clone(), _place };
    let step = |open: Option<Open>| async {
        let mut open = open?;
        let reply = open.next().await?;
        let rest = reply.is_ok().then_some(open);
        Some((reply, rest))
    };
    let mut replies = stream::unfold(Some(open), step).boxed();
    Ok(match tokio::time::timeout(WAIT_FOR_EARLY_ERROR, replies.next()).await {
        Ok(Some(first)) => stream::iter([Ok(first?)]).chain(replies).boxed(),
        Ok(None) => stream::empty().boxed(),
        Err(_) => replies,
    })
}

struct Open {
    replies: Replies,
    caller: Caller,
    shutdown: CancellationToken,
    _place: SemaphorePermit<'static>,
}

impl Open {
    async fn next(&mut self) -> Option<Reply> {
        loop {
            tokio::select! {
                biased;
                () = self.shutdown.cancelled() => return Some(Err(ApiError::unavailable("the server is stopping"))),
                changed = self.caller.changed() => if let Err(error) = changed {
                    return Some(Err(error.into()));
                },
                reply = self.replies.next() => return self.caller.recheck().map_or_else(|error| Some(Err(error.into())), |_| reply),
            }
        }
    }
}
