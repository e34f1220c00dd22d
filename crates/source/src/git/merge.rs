//! What merging one revision into a branch would give. The merge is made in our copy of the repository, under no ref.

use std::time::Instant;

use trueup_model::Source;

use super::{Git, History, Target};
use crate::error::{Result, SourceError};
use crate::program::{Program, ProgramError};
use crate::remote::RepoId;
use crate::resolved::{Content, Resolved, SourceKind};
use crate::snapshot::tree::ContentId;
use crate::sources::{Sources, project_remote};
use crate::webhook::git_place;

const MAX_NAMED_CONFLICTS: usize = 20;
/// Fixed, so that the same merge is the same commit, in every copy of the repository.
const AUTHOR: [(&str, &str); 3] = [("NAME", "trueup"), ("EMAIL", "trueup@invalid"), ("DATE", "@1 +0000")];

/// Two commits of one repository, which stay the same though their branches move.
#[derive(Clone, Debug)]
pub struct Merge {
    /// The name of the branch that is merged into.
    pub branch: String,
    is_default: bool,
    base: Target,
    head: Target,
}

impl Merge {
    pub fn base(&self) -> String {
        self.base.commit.to_string()
    }

    pub fn head(&self) -> String {
        self.head.commit.to_string()
    }

    /// Whether what follows this revision would get the merge.
    pub fn moves(&self, revision: &str) -> bool {
        match revision {
            "" | "HEAD" => self.is_default,
            _ => ["", "heads/", "refs/heads/"].iter().any(|place| revision.strip_prefix(place) == Some(&self.branch)),
        }
    }
}

/// A [`Merge`], made.
pub struct Merged {
    pub base: Resolved,
    pub head: Resolved,
    pub result: Resolved,
}

/// Whether two URLs name one Git repository, be it over HTTP or SSH.
pub fn same_repository(one: &str, other: &str) -> bool {
    one == other
        || RepoId::of_url(one) == RepoId::of_url(other)
        || git_place(one).is_some_and(|place| Some(place) == git_place(other))
}

impl Sources {
    /// Settles the two commits. An empty `into` is the repository's default branch.
    pub async fn plan_merge(
        &self,
        url: &str,
        project: &str,
        into: &str,
        revision: &str,
        fresh_since: Instant,
    ) -> Result<Merge> {
        let context = &self.context();
        let remote = &*project_remote(context, url, project, SourceKind::Git)?;
        let git = Git { context, remote };
        let refs = git.refs(fresh_since).await?;
        let default = refs.default_branch();
        let branch = Some(into.strip_prefix("refs/heads/").unwrap_or(into)).filter(|name| !name.is_empty()).or(default);
        let branch =
            branch.ok_or_else(|| remote.route.unreadable("it has no default branch; name one to merge into"))?;
        Ok(Merge {
            base: refs.branch(branch).ok_or_else(|| git.no_revision(branch))?,
            head: git.resolve(&Source::default(), revision, fresh_since).await?,
            is_default: default == Some(branch),
            branch: branch.to_owned(),
        })
    }

    /// For a project whose credentials the server accepts at this URL.
    pub async fn merge(&self, merge: &Merge, url: &str, project: &str, fresh_since: Instant) -> Result<Merged> {
        let context = &self.context();
        let remote = project_remote(context, url, project, SourceKind::Git)?;
        let git = Git { context, remote: &remote };
        git.refs(fresh_since).await?;
        let is_there = |commit: &ContentId| git.mirror().readable().is_some_and(|objects| objects.has(*commit));
        let shared = remote.git.merges.entry(&[merge.base.commit, merge.head.commit]);
        let merged = Target::unnamed(shared.lasting(fresh_since, is_there, || git.merge(merge)).await?);
        let resolved = |target| Resolved::new(remote.clone(), Content::Commit(target), "", fresh_since);
        let [base, head, result] = [merge.base.clone(), merge.head.clone(), merged].map(resolved);
        Ok(Merged { base, head, result })
    }
}

impl Git<'_> {
    async fn merge(self, merge: &Merge) -> Result<ContentId> {
        for side in [&merge.base, &merge.head] {
            self.obtain(side, History::Whole).await?;
        }
        let (_writing, base, head) = (self.mirror().writing.lock().await, merge.base(), merge.head());
        let common = self.local(&["merge-base", &base, &head]).run_to_any_end().await?;
        match common {
            (Some(0), found) if first_id(&found.stdout) == Some(merge.head.commit) => return Ok(merge.base.commit),
            (Some(1), _) => return Err(self.unmergeable(merge, "they have no commit in common".to_owned())),
            _ => {}
        }
        let tree = self.merged_tree(merge).await?.to_string();
        let author = ["AUTHOR", "COMMITTER"].map(|who| AUTHOR.map(|(part, text)| (format!("GIT_{who}_{part}"), text)));
        let commit = self.local(&["commit-tree", &tree, "-p", &base, "-p", &head, "-m", "Preview"]);
        let printed = commit.envs(author.into_iter().flatten()).run().await?.stdout;
        first_id(&printed).ok_or_else(|| SourceError::storage("git commit-tree gave no commit"))
    }

    async fn merged_tree(self, merge: &Merge) -> Result<ContentId> {
        let git = self.local(&["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"]);
        let (code, output) = git.args([merge.base(), merge.head()]).run_to_any_end().await?;
        match (code, first_id(&output.stdout)) {
            (Some(0), Some(tree)) => Ok(tree),
            (Some(1), Some(_)) => Err(self.unmergeable(merge, conflicts(&String::from_utf8_lossy(&output.stdout)))),
            _ if output.stderr.contains("--write-tree") || output.stderr.contains("usage:") => {
                Err(self.unmergeable(merge, "that takes Git 2.38 or later on the server".to_owned()))
            }
            _ => Err(ProgramError::Failed { program: "git".to_owned(), code, stderr: output.stderr }.into()),
        }
    }

    fn local(self, arguments: &[&str]) -> Program {
        self.mirror().local_git(self.context.limits().exec_timeout).args(arguments)
    }

    fn unmergeable(self, merge: &Merge, problem: String) -> SourceError {
        let name = merge.head.name.as_deref().map(|name| name.strip_prefix("refs/heads/").unwrap_or(name));
        let revision = name.map_or_else(|| merge.head(), str::to_owned);
        SourceError::Unmergeable { revision, branch: merge.branch.clone(), problem }
    }
}

fn first_id(printed: &[u8]) -> Option<ContentId> {
    ContentId::from_hex(str::from_utf8(printed.get(..40)?).ok()?)
}

/// `git merge-tree` prints the tree and then the files, each ended by a zero.
fn conflicts(printed: &str) -> String {
    let files: Vec<_> = printed.split('\0').skip(1).take_while(|file| !file.is_empty()).collect();
    let (named, rest) = files.split_at(files.len().min(MAX_NAMED_CONFLICTS));
    match (named.join(", "), rest.len()) {
        (named, _) if named.is_empty() => "there is a conflict".to_owned(),
        (named, 0) => format!("there is a conflict in {named}"),
        (named, more) => format!("there is a conflict in {named} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_the_branch_are_moved() {
        let commit = Target::unnamed(ContentId([0; 20]));
        let merge =
            |is_default| Merge { branch: "main".into(), is_default, base: commit.clone(), head: commit.clone() };
        let revisions = ["", "HEAD", "main", "refs/heads/main", "refs/tags/main", "maint", "team/main"];
        assert_eq!(revisions.map(|it| merge(true).moves(it)), [true, true, true, true, false, false, false]);
        assert_eq!(revisions.map(|it| merge(false).moves(it)), [false, false, true, true, false, false, false]);
    }

    #[test]
    fn a_repository_is_the_same_over_http_and_ssh() {
        assert!(same_repository("https://git.example/Team/shop", "git@git.example:team/shop.git"));
        assert!(!same_repository("https://git.example/team/shop", "https://git.example/team/shop-charts"));
    }
}
