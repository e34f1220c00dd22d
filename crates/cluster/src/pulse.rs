//! Notices an API server that has gone silent with its connections open, which a watch cannot tell from one where
//! nothing happens. Nearly any answer is a sign of life, so only a quiet server is asked for one.

use std::{convert::Infallible, time::Duration};

use http::StatusCode;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{ApiError, Cluster, client::Call, echo::Echoes};

/// These three and a status write have to fit into the 30 seconds in which a lost cluster is reported.
const QUIET: Duration = Duration::from_secs(15);
const FIRST_CHANCE: Duration = Duration::from_secs(4);
const SECOND_CHANCE: Duration = Duration::from_secs(5);
/// Between two questions to a server that is lost.
const RETRY: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq)]
enum Loss {
    /// Requests would hang, so they fail at once.
    Silence,
    /// Requests fail by themselves, and the first that does not ends the loss.
    Failure(ApiError),
}

pub(crate) struct Pulse {
    heard: Mutex<Instant>,
    loss: watch::Sender<Option<Loss>>,
    /// Tells the watches to connect anew.
    renewal: Notify,
    /// One of those who wait for the server asks it for all.
    duty: tokio::sync::Mutex<()>,
    /// Held by the one watch that is asked to end soon, so that its silence means something.
    pub(crate) canary: tokio::sync::Mutex<()>,
    pub(crate) echoes: Echoes,
}

impl Default for Pulse {
    fn default() -> Self {
        let heard = Mutex::new(Instant::now());
        let (duty, canary, echoes) = Default::default();
        Self { heard, loss: watch::Sender::new(None), renewal: Notify::new(), duty, canary, echoes }
    }
}

fn silence() -> ApiError {
    ApiError::Unreachable("it has stopped answering".to_owned())
}

impl Pulse {
    pub(crate) fn hear(&self) {
        *self.heard.lock() = Instant::now();
        self.forget_loss();
    }

    fn forget_loss(&self) {
        self.loss.send_if_modified(|loss| loss.take().is_some());
    }

    fn heard(&self) -> Instant {
        *self.heard.lock()
    }

    /// The work's outcome, unless the server is or falls silent.
    pub(crate) async fn unless_silent<T>(
        &self,
        work: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let mut loss = self.loss.subscribe();
        let is_silent = async move { drop(loss.wait_for(|loss| *loss == Some(Loss::Silence)).await) };
        tokio::select! {
            biased;
            () = is_silent => Err(silence()),
            outcome = work => outcome,
        }
    }

    /// Ends when a watch that is open now can no longer be trusted: with an error if the server is lost.
    pub(crate) async fn doubt(&self) -> Result<(), ApiError> {
        let mut loss = self.loss.subscribe();
        let lost = async move { loss.wait_for(Option::is_some).await.ok()?.clone() };
        tokio::select! {
            () = self.renewal.notified() => Ok(()),
            loss = lost => Err(if let Some(Loss::Failure(error)) = loss { error } else { silence() }),
        }
    }

    /// Ends when a server that is lost now answers again, and never otherwise.
    pub(crate) async fn recovery(&self) {
        if self.loss.borrow().is_none() {
            return std::future::pending().await;
        }
        drop(self.loss.subscribe().wait_for(Option::is_none).await);
    }
}

/// With nobody left to ask the server, a loss could never end.
struct OnDuty<'a>(&'a Pulse);

impl Drop for OnDuty<'_> {
    fn drop(&mut self) {
        self.0.forget_loss();
    }
}

impl Cluster {
    /// Whether the server has been quiet for a while, and has then failed to answer twice.
    pub fn is_lost(&self) -> bool {
        self.pulse().loss.borrow().is_some()
    }

    /// Does work that waits for the server, and sees to it meanwhile that a loss of the server is noticed.
    pub(crate) async fn minding<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            outcome = work => outcome,
            never = Box::pin(self.mind()) => match never {},
        }
    }

    async fn mind(&self) -> Infallible {
        let pulse = self.pulse();
        let _turn = pulse.duty.lock().await;
        let _on_duty = OnDuty(pulse);
        loop {
            let heard = pulse.heard();
            if self.is_lost() {
                let next = sleep(RETRY);
                self.note(heard, self.feel(SECOND_CHANCE).await);
                next.await;
            } else if heard.elapsed() < QUIET {
                sleep_until(heard + QUIET).await;
            } else {
                self.note(heard, self.check().await);
            }
        }
    }

    fn note(&self, heard_before: Instant, outcome: Result<(), Loss>) {
        if let Err(loss) = outcome
            && self.pulse().heard() == heard_before
        {
            self.pulse().loss.send_if_modified(|known| known.replace(loss.clone()) != Some(loss));
        }
    }

    /// Has all watches connect anew, from where they were.
    pub(crate) async fn renew_watches(&self) {
        self.sessions().drop_sockets().await;
        self.pulse().renewal.notify_waiters();
    }

    /// A firewall that has forgotten our sockets looks like a silent server, until new ones are tried.
    async fn check(&self) -> Result<(), Loss> {
        let second_try = sleep(FIRST_CHANCE);
        if self.feel(FIRST_CHANCE).await.is_ok() {
            return Ok(());
        }
        second_try.await;
        self.sessions().drop_sockets().await;
        self.feel(SECOND_CHANCE).await?;
        self.pulse().renewal.notify_waiters();
        Ok(())
    }

    /// A credential plugin has its own time limit.
    async fn feel(&self, patience: Duration) -> Result<(), Loss> {
        let (client, sent) = (self.sessions().client().await.map_err(Loss::Failure)?, Instant::now());
        let ask = async {
            let (head, body) = self.exchange(&client, &Call::get("/version")).await?.into_parts();
            Ok::<_, ApiError>((head.status, body.collect_bytes().await?))
        };
        let (status, body) = timeout(patience, ask).await.map_err(|_| Loss::Silence)?.map_err(Loss::Failure)?;
        if status == StatusCode::UNAUTHORIZED {
            self.sessions().doubt_credential(sent).await;
        }
        if is_sign_of_life(status) { Ok(()) } else { Err(Loss::Failure(ApiError::from_status(status.as_u16(), &body))) }
    }
}

/// A load balancer answers for a server that it has lost, and a server that refuses our credential is lost to us.
pub(crate) fn is_sign_of_life(status: StatusCode) -> bool {
    !matches!(status.as_u16(), 401 | 502..=504)
}
