use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;

/// The lab knows `release` and `intern`, but not `stranger`. Projects trust `release` alone.
struct Signers {
    lab: Lab,
    repo: Repo,
    home: TempDir,
    release: String,
}

impl Signers {
    fn new() -> Self {
        let (mut lab, home) = (Lab::new(), TempDir::new().unwrap());
        let program = home.path().join("gpg");
        fs::write(&program, format!("#!/bin/sh\nexec gpg --homedir '{}' --batch \"$@\"\n", home.path().display()))
            .unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        let gpg = |arguments: &[&str]| run(Command::new("sh").arg(&program).args(arguments));
        let [release, ..] = ["release", "intern", "stranger"].map(|owner| {
            let report =
                gpg(&["--status-fd=1", "--passphrase=", "--quick-generate-key", owner, "ed25519", "sign", "never"]);
            report.lines().find_map(|line| line.strip_prefix("[GNUPG:] KEY_CREATED P ")).unwrap().to_owned()
        });
        let known = ["release", "intern"].map(|owner| (owner.to_owned(), gpg(&["--armor", "--export", owner])));
        lab.credentials.gpg_keys = known.into_iter().chain([("broken".to_owned(), "no key".to_owned())]).collect();
        lab.configure();
        let repo = lab.repo("shop");
        repo.git(&["config", "gpg.program", program.to_str().unwrap()]);
        Self { lab, repo, home, release }
    }

    fn commit(&self, signer: &str, message: &str) -> String {
        self.repo.git(&["commit", "-q", "--allow-empty", &format!("-S{signer}"), "-m", message]);
        self.repo.git(&["rev-parse", "HEAD"])
    }

    async fn verify(&self, mode: &str, target: &str, revision: &str) -> String {
        let policy = json!({"repos": [{"url": "*"}], "gpg": {"mode": mode, "keys": [&self.release[24..]]}});
        let project = json!({"metadata": {"name": "p"}, "spec": {"sourceIntegrity": {"git": {"policies": [policy]}}}});
        let (sources, source) = (&self.lab.sources, at(&self.repo.url(), target));
        let resolved = sources.resolve(&source, revision, "p", Instant::now()).await.unwrap();
        let outcome = sources.verify(&resolved, &serde_json::from_value(project).unwrap()).await;
        outcome.map_or_else(|error| error.to_string(), |()| "passes".to_owned())
    }

    fn gpg(&self, arguments: &[&str]) -> String {
        run(Command::new("sh").arg(self.home.path().join("gpg")).args(arguments))
    }

    async fn main(&self, mode: &str) -> String {
        self.verify(mode, "main", "main").await
    }
}

impl Drop for Signers {
    fn drop(&mut self) {
        run(Command::new("gpgconf").arg("--homedir").arg(self.home.path()).args(["--kill", "gpg-agent"]));
    }
}

#[tokio::test]
async fn head_mode_wants_the_commit_or_its_annotated_tag_signed_by_an_allowed_key() {
    let mut signers = Signers::new();
    let unsigned = signers.repo.commit(&[]);
    assert_says(signers.main("head").await, "is unsigned");
    assert_eq!(signers.main("none").await, "passes");
    signers.repo.git(&["tag", "-u", "release", "-m", "signed", "v1"]);
    assert_eq!(signers.verify("head", "v1", "v1").await, "passes");
    assert_eq!(signers.verify("head", "v1", &unsigned).await, "passes");
    assert_says(signers.verify("strict", "v1", "v1").await, &format!("commit {unsigned} is unsigned"));

    for (signer, wanted) in
        [("intern", "does not allow"), ("stranger", "not in argocd-gpg-keys-cm"), ("release", "passes")]
    {
        signers.commit(signer, "change");
        assert_says(signers.main("head").await, wanted);
    }
    assert_says(signers.verify("head", "main", &unsigned).await, "is unsigned");
    signers.repo.git(&["tag", "-a", "-m", "unsigned", "v2"]);
    assert_says(signers.verify("head", "v2", "v2").await, "is unsigned");

    let altered = signers.repo.git(&["cat-file", "commit", "HEAD"]).replace("change", "altered") + "\n";
    write(&signers.repo.0, &[("altered", &altered)]);
    signers.repo.git(&["branch", "forged", &signers.repo.git(&["hash-object", "-w", "-t", "commit", "altered"])]);
    assert_says(signers.verify("head", "forged", "forged").await, "bad signature");

    signers.lab.credentials.gpg_keys.clear();
    signers.lab.configure();
    assert_says(signers.main("head").await, "not in argocd-gpg-keys-cm");
    signers.lab.settings.environment.insert("ARGOCD_GPG_ENABLED".to_owned(), "false".to_owned());
    signers.lab.configure();
    assert_eq!(signers.main("head").await, "passes");
}

#[tokio::test]
async fn strict_mode_checks_the_history_back_to_a_trusted_seal_whatever_the_depth() {
    let mut signers = Signers::new();
    signers.lab.secret(&[("url", &signers.repo.url()), ("depth", "1")]);
    let (repo, seal) = (&signers.repo, "Vouch\n\nArgocd-gpg-seal: audit");
    repo.commit(&[]);
    let before_seal = signers.commit("release", "change");
    assert_eq!(signers.main("head").await, "passes");
    assert_says(signers.main("strict").await, "is unsigned");
    for (signer, wanted) in
        [("stranger", "not in argocd-gpg-keys-cm"), ("intern", "does not allow"), ("release", "passes")]
    {
        signers.commit(signer, seal);
        signers.commit("release", "change");
        assert_says(signers.main("strict").await, wanted);
    }
    assert_says(signers.verify("strict", "main", &before_seal).await, "is unsigned");

    // Both branches start before the seal, so only their own commits are in question.
    for (signer, wanted) in [("release", "passes"), ("intern", "does not allow")] {
        repo.git(&["switch", "-q", "-c", signer, &before_seal]);
        signers.commit(signer, "side");
        repo.git(&["switch", "-q", "main"]);
        repo.git(&["merge", "-q", "--no-ff", "-Srelease", "-m", "merge", signer]);
        assert_says(signers.main("strict").await, wanted);
    }
}

#[tokio::test]
async fn what_passed_is_examined_again_once_a_key_has_expired() {
    const LIFETIME: u64 = 15;
    let mut signers = Signers::new();
    let add = ["--status-fd=1", "--passphrase=", "--quick-add-key", &signers.release, "ed25519", "sign"];
    let report = signers.gpg(&[&add[..], &[&format!("seconds={LIFETIME}")]].concat());
    let expired_at = tokio::time::Instant::now() + std::time::Duration::from_secs(LIFETIME + 2);
    let subkey = report.lines().find_map(|line| line.strip_prefix("[GNUPG:] KEY_CREATED S ")).unwrap();
    signers.lab.credentials.gpg_keys.insert("release".to_owned(), signers.gpg(&["--armor", "--export", "release"]));
    signers.lab.configure();
    let old = signers.commit(&format!("{subkey}!"), "old");
    assert_eq!([signers.main("head").await, signers.main("strict").await], ["passes"; 2]);

    tokio::time::sleep_until(expired_at).await;
    assert_says(signers.main("head").await, "expired key");
    signers.commit(&format!("{}!", signers.release), "new");
    assert_eq!(signers.main("head").await, "passes");
    assert_says(signers.main("strict").await, &format!("commit {old} is signed with an expired key"));
}
