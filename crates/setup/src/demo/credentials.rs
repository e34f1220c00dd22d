//! The control plane's keys and token. The API server makes its own serving certificate.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use trueup_object::yaml;

use super::{DemoError, NAMESPACE};

pub(super) const CONTEXT: &str = "trueup-demo";
pub(super) const TOKENS: &str = "tokens.csv";
pub(super) const SIGNING_KEY: &str = "service-accounts.key";
pub(super) const CERTIFICATES: &str = "tls";

/// Writes the files named above into `home`, and returns the path of an administrator's kubeconfig.
pub(super) fn write(home: &Path, port: u16) -> Result<PathBuf, DemoError> {
    let (token, key) = generate().map_err(|Unspecified| DemoError::Keys)?;
    let server = format!("https://127.0.0.1:{port}");
    let authority = format!("{CERTIFICATES}/apiserver.crt");
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "demo", "cluster": {"server": server, "certificate-authority": authority}}],
        "users": [{"name": "demo", "user": {"token": token}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": "demo", "user": "demo", "namespace": NAMESPACE}}],
        "current-context": CONTEXT,
    });
    let kubeconfig = home.join("kubeconfig");
    write_private(&home.join(TOKENS), &format!("{token},demo,demo,system:masters\n"))?;
    write_private(&home.join(SIGNING_KEY), &key)?;
    write_private(&kubeconfig, &yaml::write(&config))?;
    Ok(kubeconfig)
}

/// A bearer token, and a signing key in PEM.
fn generate() -> Result<(String, String), Unspecified> {
    let mut token = [0; 32];
    aws_lc_rs::rand::fill(&mut token)?;
    let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING)?.private_key().as_der()?;
    let key = BASE64_STANDARD.encode(key.as_ref());
    let pem = format!("-----BEGIN EC PRIVATE KEY-----\n{key}\n-----END EC PRIVATE KEY-----\n");
    Ok((BASE64_URL_SAFE_NO_PAD.encode(token), pem))
}

fn write_private(path: &Path, text: &str) -> Result<(), DemoError> {
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(DemoError::io(format!("write {}", path.display())))
}
