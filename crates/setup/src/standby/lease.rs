//! Keeps this process on the roster, which is in one Lease, and its share as the roster has it.
//!
//! Every write names the version that it was based on, and renews the writer's term: it may write to clusters for
//! [`TERM`] from when it sent that. Another strikes it off once it has itself seen no such write for [`DURATION`], so
//! no two clocks are compared. A process that is alone renews only when it has something to write.

use std::{collections::HashMap, io::ErrorKind, net::SocketAddr, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{
    net::TcpStream,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use trueup_cluster::{ApiError, Cluster, Resource, Selection, WriteOptions, gate};
use trueup_object::{ObjectExt, json};
use trueup_share::{Peer, Replica, Roster, Share, Slot, Slots, View};

use super::{
    Obstacle, RETRY,
    mirror::{self, Mirror},
    rivals::Lookout,
};

pub(super) const NAME: &str = "trueup";
const LEASES: Resource = Resource::of("coordination.k8s.io/v1", "Lease", "leases", true);
const WRITER: WriteOptions = WriteOptions::by("trueup");
const ROSTER: &str = "trueup.gitops/roster";

const RENEW_AFTER: Duration = Duration::from_secs(6);
const TERM: Duration = Duration::from_secs(15);
const DURATION: Duration = Duration::from_secs(20);
const REQUEST_DEADLINE: Duration = Duration::from_secs(5);

pub struct Candidate {
    pub host: String,
    pub listen: SocketAddr,
    /// Where other processes reach `listen`.
    pub address: SocketAddr,
}

pub(super) struct Membership {
    cluster: Cluster,
    namespace: String,
    me: Replica,
    share: Share,
    mirror: Mirror,
    /// Null if there is none, and None if it has to be read.
    lease: Option<Value>,
    /// None until we have joined.
    renewed_at: Option<Instant>,
    /// For each other replica, its last beat and when we first saw that.
    heard: HashMap<String, (u64, Instant)>,
    /// Ours, but to be freed once their work has ended.
    surplus: Slots,
    has_failed: bool,
}

enum Setback {
    Passing(ApiError),
    Final(Obstacle),
}

impl From<ApiError> for Setback {
    fn from(error: ApiError) -> Self {
        Self::Passing(error)
    }
}

fn version(lease: &Value) -> u64 {
    lease.text_at(&["metadata", "resourceVersion"]).parse().unwrap_or_default()
}

async fn promptly<T>(request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    timeout(REQUEST_DEADLINE, request).await.map_err(|_| ApiError::TimedOut(REQUEST_DEADLINE))?
}

impl Membership {
    pub(super) fn watch(
        cluster: &Cluster,
        namespace: &str,
        Candidate { host, listen, address }: Candidate,
        share: Share,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let run = format!("{:016x}", fastrand::u64(..));
        let selection = Selection::new(LEASES, namespace);
        Self {
            cluster: cluster.past_the_gate(),
            namespace: namespace.to_owned(),
            me: Replica { host, listen, run, address, ready: false, beat: 0, slots: Slots::NONE },
            share,
            mirror: mirror::follow(cluster, selection, |lease| lease.name() == NAME, Arc::default(), tasks),
            lease: None,
            renewed_at: None,
            heard: HashMap::new(),
            surplus: Slots::NONE,
            has_failed: false,
        }
    }

    /// Returns with the gate open.
    pub(super) async fn join(&mut self, lookout: &Lookout, tell: &impl Fn(Obstacle)) {
        loop {
            // Without the watch we would not notice a newcomer.
            let listed = self.mirror.borrow_and_update().clone();
            let outcome = match listed {
                None => Ok(false),
                Some(Err(error)) => Err(error.into()),
                Some(Ok(_)) => self.tend(true, lookout).await.map(|()| true),
            };
            match outcome {
                Ok(true) => return,
                Ok(false) => {}
                Err(Setback::Passing(error)) if error.is_conflict() => continue,
                Err(Setback::Passing(error)) => tell(Obstacle::NoLease(error)),
                Err(Setback::Final(obstacle)) => tell(obstacle),
            }
            let _ = timeout(RETRY, mirror::changed(&mut self.mirror)).await;
        }
    }

    /// Returns when we are off the roster. While the API server is away we cannot know, and the gate's deadline passes.
    pub(super) async fn keep(&mut self, lookout: &Lookout) -> Obstacle {
        let mut wants_to_write = false;
        loop {
            let (was_ready, began) = (self.share.is_ready(), Instant::now());
            match self.tend(wants_to_write, lookout).await {
                Ok(()) => {}
                Err(Setback::Final(obstacle)) => return obstacle,
                Err(Setback::Passing(error)) if error.is_conflict() => continue,
                Err(Setback::Passing(error)) => {
                    if !std::mem::replace(&mut self.has_failed, true) {
                        tracing::warn!(%error, "cannot renew the Lease or look for Argo CD, so writes will wait");
                    }
                    sleep(RETRY).await;
                    // The others may have been unable to renew too, so this time does not count against them.
                    self.heard
                        .values_mut()
                        .for_each(|(_, since)| *since = Instant::now().min(*since + began.elapsed()));
                    continue;
                }
            }
            wants_to_write = false;
            tokio::select! {
                () = gate::extension_wanted() => wants_to_write = true,
                () = sleep(RETRY), if !self.heard.is_empty() => {}
                () = self.share.ready(), if !was_ready => {}
                () = self.share.vacated(self.surplus), if self.surplus != Slots::NONE => {}
                () = mirror::changed(&mut self.mirror) => self.take_from_mirror(),
            }
        }
    }

    /// Frees our slots at once.
    pub(super) async fn leave(&mut self) -> Result<(), ApiError> {
        loop {
            let (lease, mut roster) = self.read().await?;
            if roster.get(&self.me.run).is_none() {
                return Ok(());
            }
            roster.remove(&self.me.run);
            match self.write(lease, &roster).await {
                Err(error) if error.is_conflict() => {}
                outcome => return outcome,
            }
        }
    }

    /// The watch's copy may be older than our own write, or the Lease may have been deleted or restored from a backup.
    fn take_from_mirror(&mut self) {
        let copy = self.mirror.borrow_and_update().clone().and_then(|leases| leases.ok()?.remove(NAME));
        self.lease = copy.filter(|copy| self.lease.as_ref().is_some_and(|known| version(copy) >= version(known)));
    }

    /// Brings the roster and our share into agreement.
    async fn tend(&mut self, wants_to_write: bool, lookout: &Lookout) -> Result<(), Setback> {
        let ((lease, before), run, occupied) = (self.read().await?, self.me.run.clone(), self.share.occupied());
        let mut roster = before.clone();
        match before.get(&run) {
            None if self.renewed_at.is_none() => roster.admit(self.me.clone()),
            Some(me) if occupied - me.slots == Slots::NONE => {}
            _ => return Err(Setback::Final(self.deposed(&lease).await)),
        }
        for replica in self.ended(&before).await {
            roster.remove(&replica.run);
        }
        let has_company = roster.replicas().len() > 1;
        if let Some(me) = roster.get_mut(&run) {
            me.ready |= has_company && self.share.is_ready();
        }
        let slots = roster.settle(&run, occupied);
        let is_due = self.renewed_at.is_none_or(|at| at.elapsed() >= RENEW_AFTER) && (wants_to_write || has_company);
        if is_due || roster != before {
            self.renew(lease, &mut roster, lookout).await?;
        }
        self.publish(&roster, slots);
        Ok(())
    }

    async fn deposed(&self, lease: &Value) -> Obstacle {
        gate::close();
        // Another replica may not have heard that the Lease was deleted, and still be in its term.
        if lease.is_null() && !self.heard.is_empty() {
            sleep(TERM).await;
        }
        Obstacle::Deposed
    }

    /// The other replicas that write no more.
    async fn ended<'a>(&mut self, roster: &'a Roster) -> Vec<&'a Replica> {
        self.heard.retain(|run, (beat, _)| roster.get(run).is_some_and(|replica| replica.beat == *beat));
        let mut ended = Vec::new();
        for other in roster.replicas().iter().filter(|replica| replica.seat() != self.me.seat()) {
            let (_, since) = *self.heard.entry(other.run.clone()).or_insert((other.beat, Instant::now()));
            if since.elapsed() >= DURATION || (other.host == self.me.host && is_closed(other.listen).await) {
                ended.push(other);
            }
        }
        ended
    }

    async fn renew(&mut self, lease: Value, roster: &mut Roster, lookout: &Lookout) -> Result<(), Setback> {
        roster.get_mut(&self.me.run).into_iter().for_each(|me| me.beat += 1);
        let sent_at = Instant::now();
        self.write(lease, roster).await?;
        // Argo CD may have been handed back during an outage. A term also lapses in every quiet spell.
        let has_lapsed = self.renewed_at.is_some_and(|at| at.elapsed() >= TERM);
        if has_lapsed && (self.has_failed || lookout.is_interrupted()) {
            let rival = timeout(TERM, lookout.rival()).await.map_err(|_| ApiError::TimedOut(TERM))??;
            rival.map_or(Ok(()), |rival| Err(Setback::Final(rival)))?;
        }
        (self.renewed_at, self.has_failed) = (Some(sent_at), false);
        gate::open_until(sent_at + RENEW_AFTER, sent_at + TERM);
        Ok(())
    }

    fn publish(&mut self, roster: &Roster, slots: Slots) {
        let (mine, others): (Vec<_>, Vec<_>) = roster.replicas().iter().partition(|it| it.run == self.me.run);
        self.surplus = mine.iter().map(|me| me.slots).collect::<Slots>() - slots;
        let peer = |other: &&Replica| Peer { run: other.run.clone(), address: other.address, slots: other.slots };
        let (view, before) = (View { slots, peers: others.iter().map(peer).collect() }, self.share.view());
        let figures = |view: &View| (view.slots.count(), view.peers.len() + 1);
        let ((slots, replicas), old) = (figures(&view), figures(&before.borrow()));
        if (slots, replicas) != old && replicas.max(old.1) > 1 {
            tracing::info!(slots, of = Slot::COUNT, replicas, "the share of this replica has changed");
        }
        self.share.assign(view);
    }

    async fn read(&mut self) -> Result<(Value, Roster), ApiError> {
        let lease = match self.lease.take() {
            Some(lease) => lease,
            None => {
                let answer = promptly(self.cluster.get(&LEASES, &self.namespace, NAME)).await?;
                answer.map(|text| json::parse(&text)).transpose()?.unwrap_or_default()
            }
        };
        let unreadable = |problem| ApiError::Unreadable(format!("the annotation {ROSTER}: {problem}"));
        let roster = lease.annotation(ROSTER).map(Roster::parse).transpose().map_err(unreadable)?;
        Ok((self.lease.insert(lease).clone(), roster.unwrap_or_default()))
    }

    async fn write(&mut self, mut lease: Value, roster: &Roster) -> Result<(), ApiError> {
        let (is_new, Self { cluster, namespace, .. }) = (lease.is_null(), &*self);
        let first = roster.replicas().iter().find(|replica| replica.slots.has(Slot::FIRST));
        lease["metadata"]["name"] = NAME.into();
        lease.set_annotation(ROSTER, &json::to_value(roster).to_string());
        // For people: we read only the annotation.
        lease["spec"] = json!({
            "holderIdentity": first.map(Replica::seat),
            "leaseDurationSeconds": DURATION.as_secs(),
            "renewTime": format!("{:.6}", jiff::Timestamp::now()),
        });
        let answer = match is_new {
            true => promptly(cluster.create(&LEASES, namespace, &lease, WRITER)).await,
            false => promptly(cluster.replace(&LEASES, namespace, NAME, &lease, WRITER)).await,
        };
        self.lease = answer.as_ref().ok().and_then(|text| json::parse(text).ok());
        answer.map(drop)
    }
}

async fn is_closed(port: SocketAddr) -> bool {
    let attempt = timeout(RETRY / 10, TcpStream::connect(port)).await;
    attempt.is_ok_and(|outcome| outcome.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused))
}
