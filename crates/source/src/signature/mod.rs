//! Source integrity: only what a trusted key has signed may be deployed.

mod gpg;
mod policy;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use gix::objs::{CommitRefIter, Kind, TagRefIter};
pub(crate) use gpg::Keyring;
pub use gpg::PublicKey;
use lru::LruCache;
use parking_lot::Mutex;
pub(crate) use policy::Demand;
use policy::{Mode, Verdict};

use crate::context::Context;
use crate::error::{Result, SourceError};
use crate::git::{Git, HASH, History, Objects, Target};
use crate::shared::{Memo, blocking};
use crate::snapshot::tree::ContentId;

/// How long a finding stands while nothing changes and no key expires. A signature can expire too.
const FINDING_LIFETIME: Duration = Duration::from_secs(3600);
/// The same for a whole history, which takes a run of `gpg` for each commit.
const HISTORY_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const REMEMBERED_HISTORIES: std::num::NonZeroUsize = std::num::NonZeroUsize::new(1024).unwrap();

/// A remote, a demand, and the keys that were known.
type Circumstances = (u64, Demand, ContentId);

pub(crate) struct Verifier {
    keyrings: Memo<ContentId, Arc<Keyring>>,
    findings: Memo<(Circumstances, ContentId), (SystemTime, Option<String>)>,
    /// The last commit whose history passed, so that its descendants cost only what is new.
    vouched: Mutex<LruCache<Circumstances, (SystemTime, ContentId)>>,
}

impl Verifier {
    pub(crate) fn new() -> Self {
        let vouched = Mutex::new(LruCache::new(REMEMBERED_HISTORIES));
        Self { keyrings: Memo::new(8 << 10), findings: Memo::new(8 << 20), vouched }
    }

    pub(crate) fn forget_idle(&self, lifetime: Duration) {
        self.findings.forget_idle(lifetime);
    }

    pub(crate) async fn verify(&self, git: Git<'_>, target: &Target, demand: Demand, since: Instant) -> Result<()> {
        let keys: Vec<_> = git.context.credentials.gpg_keys().iter().map(String::as_bytes).collect();
        let circumstances = (git.remote.serial, demand, ContentId::of(&keys));
        let examine = || async {
            let keyring = self.keyring(git.context, &circumstances.2).await?;
            let until = keyring.holds_until(FINDING_LIFETIME);
            match self.examine(git, target, keyring, &circumstances).await {
                Err(SourceError::Integrity { problem, .. }) => Ok((until, Some(problem))),
                outcome => outcome.map(|()| (until, None)),
            }
        };
        let finding = self.findings.entry(&(circumstances.clone(), target.tip()));
        let (_, problem) = finding.lasting(since, |(until, _)| SystemTime::now() < *until, examine).await?;
        problem.map_or(Ok(()), |problem| Err(SourceError::Integrity { repo: git.remote.route.shown(), problem }))
    }

    async fn keyring(&self, context: &Context, keys: &ContentId) -> Result<Arc<Keyring>> {
        let import = || async {
            let (scratch, timeout) = (&context.workspace.scratch, context.limits().exec_timeout);
            Keyring::import(context.credentials.gpg_keys(), scratch, timeout).await.map(Arc::new)
        };
        self.keyrings.entry(keys).lasting(Instant::now(), |keyring| keyring.is_intact(), import).await
    }

    async fn examine(
        &self,
        git: Git<'_>,
        target: &Target,
        keyring: Arc<Keyring>,
        circumstances: &Circumstances,
    ) -> Result<()> {
        let demand = &circumstances.1;
        let history = if demand.mode == Mode::Strict { History::Whole } else { History::Configured };
        let examiner = Examiner { git, objects: git.obtain(target, history).await?, keyring, demand };
        examiner.check_tip(target).await?;
        if demand.mode == Mode::Strict {
            let vouched = self.vouched.lock().get(circumstances).copied();
            let vouched = vouched.filter(|(until, _)| SystemTime::now() < *until);
            let until = vouched.map_or_else(|| examiner.keyring.holds_until(HISTORY_LIFETIME), |(until, _)| until);
            examiner.check_history(target.commit, vouched.map(|(_, commit)| commit)).await?;
            self.vouched.lock().put(circumstances.clone(), (until, target.commit));
        }
        Ok(())
    }
}

struct Examiner<'a> {
    git: Git<'a>,
    objects: Arc<Objects>,
    keyring: Arc<Keyring>,
    demand: &'a Demand,
}

impl Examiner<'_> {
    async fn check_tip(&self, target: &Target) -> Result<()> {
        // Only the server's listing says so far that the tag belongs to the commit.
        if let Some(tag) = target.tag
            && self.objects.commit(tag)?.0 != target.commit
        {
            return Err(self.refusal(format!("tag {tag} is not a tag of commit {}", target.commit)));
        }
        self.check(target.tip()).await
    }

    async fn check_history(&self, tip: ContentId, vouched: Option<ContentId>) -> Result<()> {
        let mut range = vec![tip.to_string()];
        if let Some(vouched) = vouched
            && self.is_ancestor(vouched, tip).await
        {
            range.push(format!("^{vouched}"));
        }
        for seal in self.commits(&range, &["--regexp-ignore-case", "--grep=^Argocd-gpg-seal:"]).await? {
            match self.check(seal).await {
                Ok(()) => range.push(format!("^{seal}")),
                // It is then an ordinary commit, which fails below unless a trusted seal covers it.
                Err(SourceError::Integrity { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        for commit in self.commits(&range, &[]).await? {
            self.check(commit).await?;
        }
        Ok(())
    }

    async fn is_ancestor(&self, old: ContentId, new: ContentId) -> bool {
        self.git_program().args(["merge-base", "--is-ancestor", &old.to_string(), &new.to_string()]).run().await.is_ok()
    }

    /// The newest first.
    async fn commits(&self, range: &[String], filter: &[&str]) -> Result<Vec<ContentId>> {
        let list = self.git_program().args(["rev-list", "--stdin"]).args(filter).stdin(range.join("\n") + "\n");
        let output = list.run().await?;
        // A fetch with a depth, for another project, may have cut the history while we read it.
        if self.git.mirror().is_shallow() {
            return Err(self.git.remote.route.unreadable("strict verification needs the whole history"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(ContentId::from_hex).collect())
    }

    fn git_program(&self) -> crate::program::Program {
        self.git.mirror().local_git(self.git.context.limits().exec_timeout)
    }

    async fn check(&self, id: ContentId) -> Result<()> {
        let objects = self.objects.clone();
        let (kind, bytes) = blocking(move || objects.object(id)).await?;
        let signed = match kind {
            Kind::Tag => TagRefIter::signature(&bytes).map(|(signature, data)| (signature.data.to_vec(), data)),
            _ => CommitRefIter::signature(&bytes, HASH)
                .ok()
                .flatten()
                .map(|(signature, data)| (signature.to_vec(), data)),
        };
        let verdict = match signed.map(|(signature, data)| (signature, data.to_bstring())) {
            Some((signature, data)) => {
                self.keyring.check(&signature, &data, self.git.context.limits().exec_timeout).await?
            }
            None => Verdict::Unsigned,
        };
        self.demand.judge(&verdict).map_err(|problem| self.refusal(format!("{kind} {id} {problem}")))
    }

    fn refusal(&self, problem: String) -> SourceError {
        SourceError::Integrity { repo: self.git.remote.route.shown(), problem }
    }
}
