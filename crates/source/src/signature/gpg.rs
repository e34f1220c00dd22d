//! Checks OpenPGP signatures with the `gpg` program, in a keyring that holds only the keys that we were given.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::policy::Verdict;
use crate::error::{Result, SourceError};
use crate::program::Program;
use crate::snapshot::tree::ContentId;

/// gpg's status words for a signature that must not count.
const REFUSALS: [(&str, &str); 5] = [
    ("BADSIG", "has a bad signature"),
    ("EXPSIG", "has an expired signature"),
    ("EXPKEYSIG", "is signed with an expired key"),
    ("REVKEYSIG", "is signed with a revoked key"),
    ("ERRSIG", "is signed with a key that is not in argocd-gpg-keys-cm"),
];

const MAX_LISTED_KEYS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct PublicKey {
    pub id: String,
    pub fingerprint: String,
    pub owner: String,
    /// Such as `rsa4096` or `ed25519`.
    pub algorithm: String,
    pub armoured: String,
}

pub(crate) struct Keyring {
    home: TempDir,
    /// Of the file that holds the keys, as it was imported.
    digest: Option<ContentId>,
    /// Of keys and subkeys.
    expiries: Vec<SystemTime>,
}

impl Keyring {
    /// A key that gpg cannot read is left out, and its signatures then count as those of an unknown key.
    pub(crate) async fn import(keys: &[String], scratch: &Path, timeout: Duration) -> Result<Self> {
        let home =
            crate::disk::make_private(scratch).and_then(|()| TempDir::new_in(scratch)).map_err(SourceError::storage)?;
        let keyring = Self { home, digest: None, expiries: Vec::new() };
        // An options file of its own keeps newer versions from choosing their key daemon.
        fs::write(keyring.home.path().join("common.conf"), "").map_err(SourceError::storage)?;
        let mut import = keyring.gpg(timeout).arg("--import");
        for (number, key) in keys.iter().enumerate() {
            let file = keyring.home.path().join(format!("{number}.asc"));
            fs::write(&file, key).map_err(SourceError::storage)?;
            import = import.arg(file);
        }
        let (code, output) = import.run_to_any_end().await?;
        // The keyring is kept, so one that was cut short would go on refusing good commits.
        if code.is_none() || crate::disk::is_said_to_be_full(&output.stderr) {
            return Err(SourceError::storage("gpg could not write all of its keyring"));
        }
        let expiries = expiries(&keyring.listing(timeout).await?);
        Ok(Self { digest: keyring.digest_now(), expiries, ..keyring })
    }

    /// The end of what is found now: after `lifetime`, or sooner if a key expires.
    pub(super) fn holds_until(&self, lifetime: Duration) -> SystemTime {
        let now = SystemTime::now();
        self.expiries.iter().copied().filter(|expiry| *expiry > now).fold(now + lifetime, Ord::min)
    }

    pub(super) fn is_intact(&self) -> bool {
        self.home.path().exists() && self.digest_now() == self.digest
    }

    fn digest_now(&self) -> Option<ContentId> {
        fs::read(self.home.path().join("pubring.kbx")).ok().map(|keys| ContentId::of(&[&keys]))
    }

    pub(super) async fn check(&self, signature: &[u8], signed: &[u8], timeout: Duration) -> Result<Verdict> {
        let file = tempfile::NamedTempFile::new_in(self.home.path()).map_err(SourceError::storage)?;
        fs::write(&file, signature).map_err(SourceError::storage)?;
        let verify = self.gpg(timeout).args(["--status-fd=1", "--verify"]).arg(file.path()).arg("-").stdin(signed);
        let (code, output) = verify.run_to_any_end().await?;
        Ok(verdict(code == Some(0), &String::from_utf8_lossy(&output.stdout)))
    }

    pub(crate) async fn public_keys(&self, timeout: Duration) -> Result<Vec<PublicKey>> {
        let mut keys = listed_keys(&self.listing(timeout).await?);
        if keys.len() > MAX_LISTED_KEYS {
            return Err(SourceError::TooLarge {
                what: "the keyring".into(),
                limit: MAX_LISTED_KEYS as u64,
                unit: "keys",
            });
        }
        for key in &mut keys {
            let exported = self.gpg(timeout).args(["--armor", "--export", &key.fingerprint]).run().await?;
            key.armoured = String::from_utf8_lossy(&exported.stdout).into_owned();
        }
        Ok(keys)
    }

    async fn listing(&self, timeout: Duration) -> Result<String> {
        let output = self.gpg(timeout).args(["--with-colons", "--list-keys"]).run().await?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn gpg(&self, timeout: Duration) -> Program {
        let options = ["--batch", "--no-tty", "--no-autostart", "--no-auto-key-retrieve", "--trust-model=always"];
        Program::new("gpg", timeout).env("GNUPGHOME", self.home.path()).args(options)
    }
}

/// A key's first fingerprint and user are its own; those after them belong to subkeys and aliases.
fn listed_keys(listing: &str) -> Vec<PublicKey> {
    let mut keys = Vec::<PublicKey>::new();
    for line in listing.lines() {
        let field = |number| line.split(':').nth(number).unwrap_or_default().replace(r"\x3a", ":");
        match (field(0).as_str(), keys.last_mut()) {
            ("pub", _) => {
                let algorithm = match (field(16), field(3).as_str()) {
                    (curve, _) if !curve.is_empty() => curve,
                    (_, "17") => format!("dsa{}", field(2)),
                    _ => format!("rsa{}", field(2)),
                };
                keys.push(PublicKey { id: field(4), algorithm, ..PublicKey::default() });
            }
            ("fpr", Some(key)) if key.fingerprint.is_empty() => key.fingerprint = field(9),
            ("uid", Some(key)) if key.owner.is_empty() => key.owner = field(9),
            _ => {}
        }
    }
    keys
}

/// A little after each, as gpg counts whole seconds by a clock that lags ours.
fn expiries(listing: &str) -> Vec<SystemTime> {
    let keys = listing.lines().filter(|line| line.starts_with("pub:") || line.starts_with("sub:"));
    let seconds = keys.filter_map(|line| line.split(':').nth(6)?.parse::<u32>().ok());
    seconds.map(|second| SystemTime::UNIX_EPOCH + Duration::from_secs(u64::from(second) + 2)).collect()
}

fn verdict(succeeded: bool, status: &str) -> Verdict {
    let reports = |word: &'static str| {
        status.lines().filter_map(move |line| line.strip_prefix("[GNUPG:] ")?.strip_prefix(word)?.strip_prefix(' '))
    };
    for (word, reason) in REFUSALS {
        if let Some(report) = reports(word).next() {
            return Verdict::Refused { key: report.split(' ').next().unwrap_or_default().to_owned(), reason };
        }
    }
    let fields: Vec<_> = reports("VALIDSIG").flat_map(|report| report.split(' ')).collect();
    match (succeeded, reports("GOODSIG").count(), fields.first().zip(fields.get(9))) {
        (true, 1, Some((signer, primary))) => Verdict::Good([signer.to_string(), primary.to_string()]),
        _ => Verdict::Refused { key: "unknown".to_owned(), reason: "does not have exactly one OpenPGP signature" },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_good_and_valid_signature_is_good() {
        let valid = "[GNUPG:] VALIDSIG SUB 2026-01-01 1 0 4 0 1 10 00 PRIMARY\n";
        let good = format!("[GNUPG:] NEWSIG\n[GNUPG:] GOODSIG KEY Release <r@example.invalid>\n{valid}");
        assert_eq!(verdict(true, &good), Verdict::Good(["SUB".to_owned(), "PRIMARY".to_owned()]));
        let expired = format!("[GNUPG:] EXPKEYSIG KEY Release\n{valid}");
        for (succeeded, status) in
            [(false, &*good), (true, &good.repeat(2)), (true, &expired), (true, valid), (true, "")]
        {
            assert!(matches!(verdict(succeeded, status), Verdict::Refused { .. }), "{status}");
        }
    }
}
