//! Reads the cause of a failure out of what `git` printed.

use super::GitEnvironment;
use crate::error::SourceError;
use crate::program::ProgramError;
use crate::remote::{Route, scrub};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Missing(&'static str),
    HostKey,
    Certificate,
    Denied,
    NoRepository,
    Unreachable,
    DiskFull,
    LocalDamage,
}

/// In lower case. The first that fits decides.
const SIGNS: [(Cause, &[&str]); 9] = [
    (Cause::Missing("git-lfs"), &["'lfs' is not a git command"]),
    (Cause::Missing("connect-proxy"), &["connect-proxy: not found", "connect-proxy: command not found"]),
    (Cause::Missing("ssh"), &["ssh: not found", "ssh: command not found"]),
    (Cause::HostKey, &["host key verification failed"]),
    (
        Cause::Certificate,
        &[
            "ssl certificate",
            "certificate problem",
            "certificate verif",
            "certificate subject name",
            "verification failed",
            "x509:",
        ],
    ),
    (
        Cause::Denied,
        &[
            "authentication failed",
            "could not read username",
            "could not read password",
            "permission denied (",
            "permission denied, please",
            "access denied",
            "returned error: 401",
            "returned error: 403",
        ],
    ),
    (
        Cause::NoRepository,
        &["' not found", "repository not found", "does not appear to be a git repo", "cannot find repo"],
    ),
    (
        Cause::Unreachable,
        &[
            "unable to access '",
            "unable to connect",
            "could not resolve",
            "connection ",
            "timed out",
            "rpc failed",
            "early eof",
        ],
    ),
    (
        Cause::LocalDamage,
        &[
            "not a git repository",
            "/objects/pack/",
            "corrupt",
            "bad object",
            "bad config",
            "bad shallow",
            "invalid shallow",
            ".lock'",
            "cannot lock ref",
            "unable to read",
            "unresolved delta",
            "did not send all necessary objects",
        ],
    ),
];

fn cause_of(stderr: &str) -> Option<Cause> {
    let lower = stderr.to_lowercase();
    // The server's own troubles are relayed with this prefix, and are no reason to start our copy afresh.
    let local: String = lower.lines().filter(|line| !line.contains("remote")).collect();
    if crate::disk::is_said_to_be_full(&local) {
        return Some(Cause::DiskFull);
    }
    let fits = |(cause, signs): &&(Cause, &[&str])| {
        signs.iter().any(|sign| if *cause == Cause::LocalDamage { &local } else { &lower }.contains(sign))
    };
    SIGNS.iter().find(fits).map(|(cause, _)| *cause)
}

pub(super) fn explain(route: &Route, environment: &GitEnvironment, error: ProgramError) -> SourceError {
    let repo = route.shown();
    let stderr = match error {
        ProgramError::Failed { stderr, code: Some(_), .. } => stderr,
        ProgramError::TimedOut { .. } => return SourceError::Unreachable { repo, cause: error.to_string() },
        ProgramError::Failed { .. } => return SourceError::Unreachable { repo, cause: "git was killed".to_owned() },
        _ => return error.into(),
    };
    let lines: Vec<_> =
        stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('@')).collect();
    let cause = scrub(&lines.join(" "), environment.secrets()).replace(&route.url.address, &repo);
    match cause_of(&stderr.replace(&route.url.address, "")) {
        Some(Cause::Missing(program)) => ProgramError::Missing { program: program.to_owned() }.into(),
        // The rest names temporary files, so it would differ at each try.
        Some(Cause::HostKey) => SourceError::HostKey { repo, cause: "host key verification failed".to_owned() },
        Some(Cause::Certificate) => {
            SourceError::Certificate { repo, cause: cause.split(" CAfile:").next().unwrap_or_default().to_owned() }
        }
        Some(Cause::Denied) if stderr.contains("Load key") => {
            route.bad_credentials("sshPrivateKey is not a private key without a passphrase")
        }
        Some(Cause::Denied) => route.denied(&cause),
        Some(Cause::NoRepository) => route.not_found("repository"),
        // Without the time that curl adds, the condition stays the same from one poll to the next.
        Some(Cause::Unreachable) => SourceError::Unreachable { repo, cause: without_duration(&cause) },
        // Git names a temporary file.
        Some(Cause::DiskFull) => SourceError::DiskFull(format!("there is no space left for {repo}")),
        Some(Cause::LocalDamage) => SourceError::Storage(cause),
        None => route.unreadable(cause),
    }
}

fn without_duration(text: &str) -> String {
    let parts = text.split_once(" after ").and_then(|(before, rest)| Some((before, rest.split_once(" ms")?.1)));
    parts.map_or_else(|| text.to_owned(), |(before, after)| format!("{before}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_git_prints_is_told_apart() {
        let cases = [
            ("fatal: Authentication failed for 'https://h/a.git/'", Some(Cause::Denied)),
            (
                "git@h: Permission denied (publickey).\nfatal: Could not read from remote repository.",
                Some(Cause::Denied),
            ),
            ("Host key verification failed.\nfatal: Could not read from remote repository.", Some(Cause::HostKey)),
            ("fatal: unable to access 'https://h/': server certificate verification failed.", Some(Cause::Certificate)),
            ("fatal: unable to access 'http://h/': The requested URL returned error: 503", Some(Cause::Unreachable)),
            ("fatal: repository 'http://h/a.git/' not found", Some(Cause::NoRepository)),
            ("fatal: Unable to create '/d/shallow.lock': File exists.", Some(Cause::LocalDamage)),
            ("fatal: write error: No space left on device\nfatal: early EOF", Some(Cause::DiskFull)),
            ("remote: fatal: write error: No space left on device", None),
            ("fatal: early EOF\nfatal: fetch-pack: invalid index-pack output", Some(Cause::Unreachable)),
            ("remote: aborting due to possible repository corruption on the remote side.", None),
            ("fatal: remote error: upload-pack: not our ref 1234", None),
            ("git: 'lfs' is not a git command. See 'git --help'.", Some(Cause::Missing("git-lfs"))),
        ];
        for (stderr, wanted) in cases {
            assert_eq!(cause_of(stderr), wanted, "{stderr}");
        }
        assert_eq!(without_duration("port 1 after 3 ms: Couldn't connect"), "port 1: Couldn't connect");
    }
}
