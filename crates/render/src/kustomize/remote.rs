//! Entries of a kustomization that Kustomize fetches by itself, and how to tell that one has changed.

use crate::probe::Probe;

pub(super) fn is_remote(entry: &str) -> bool {
    let first_step = entry.split('/').next().unwrap_or_default();
    let is_scp = first_step.split_once('@').is_some_and(|(_, host)| host.contains(':'));
    entry.contains("://") || is_scp || ["git::", "github.com/", "github.com:"].iter().any(|it| entry.starts_with(it))
}

/// None for an entry that names a commit, and so cannot change.
pub(super) fn probe(entry: &str) -> Option<Probe> {
    let (address, query) = entry.split_once('?').unwrap_or((entry, ""));
    let address = address.trim_start_matches("git::");
    let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name));
    let revision = parameter("ref=").or_else(|| parameter("version="));
    if revision.is_some_and(|it| it.len() == 40 && it.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return None;
    }
    let is_file = [".yaml", ".yml", ".json"].iter().any(|extension| address.ends_with(extension));
    Some(if is_file && address.starts_with("http") {
        Probe::Download(entry.to_owned())
    } else {
        Probe::Commit { repository: repository(address), revision: revision.unwrap_or("HEAD").to_owned() }
    })
}

/// The repository's part of an address that goes on to a directory.
fn repository(address: &str) -> String {
    let (scheme, rest) = match address.split_once("://") {
        Some((scheme, rest)) => (format!("{scheme}://"), rest.to_owned()),
        None if address.starts_with("github.com") => ("https://".to_owned(), address.replacen(':', "/", 1)),
        None => (String::new(), address.to_owned()),
    };
    let steps = |count: usize| rest.split('/').take(count).collect::<Vec<_>>().join("/");
    let after = |marker: &dyn Fn(&str) -> bool| rest.split('/').skip(1).position(marker).map(|index| index + 1);
    let path = after(&|step| step == "_git")
        .map(|index| steps(index + 2))
        .or_else(|| after(&str::is_empty).map(steps))
        .or_else(|| after(&|step| step.ends_with(".git")).map(|index| steps(index + 1)))
        .unwrap_or_else(|| steps(if scheme.is_empty() { 2 } else { 3 }));
    scheme + &path
}

pub(super) fn is_exact_version(version: &str) -> bool {
    let core = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    !version.contains(' ') && core.split('.').map(|part| part.parse::<u64>().is_ok()).eq([true; 3])
}

/// Whether Git's or Go's words in a message say that a host could not be reached.
pub(super) fn tells_of_an_outage(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    let signs = ["could not resolve host", "failed to connect", "connection refused", "dial tcp", "timeout running"];
    signs.iter().any(|sign| message.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_repository_and_revision_of_a_remote_base() {
        let cases = [
            ("https://git.invalid/a/b/c//base?ref=v1", "https://git.invalid/a/b/c", "v1"),
            ("git::https://git.invalid/a/b/c.git/base", "https://git.invalid/a/b/c.git", "HEAD"),
            ("github.com/team/shop/base?timeout=9&version=main", "https://github.com/team/shop", "main"),
            ("git@git.invalid:team/shop/base", "git@git.invalid:team/shop", "HEAD"),
            ("https://git.invalid/org/team/_git/shop/base", "https://git.invalid/org/team/_git/shop", "HEAD"),
            ("file:///srv/git/shop//base", "file:///srv/git/shop", "HEAD"),
        ];
        for (entry, repository, revision) in cases {
            assert!(is_remote(entry), "{entry}");
            assert_eq!(probe(entry), Some(Probe::Commit { repository: repository.into(), revision: revision.into() }));
        }
        let file = "https://files.invalid/v1/install.yaml";
        assert_eq!(probe(file), Some(Probe::Download(file.into())));
        assert_eq!(probe(&format!("https://git.invalid/a/b?ref={}", "a1".repeat(20))), None);
        assert!(!["../base", "user@example.yaml", "a/b@c:d"].into_iter().any(is_remote));
    }

    #[test]
    fn tells_a_version_from_a_range() {
        assert!(["1.2.3", "v1.2.3-rc.1"].into_iter().all(is_exact_version));
        assert!(!["", "1.2", "1.2.x", "^1.2.3", "1.2.3 - 2.0.0"].into_iter().any(is_exact_version));
    }
}
