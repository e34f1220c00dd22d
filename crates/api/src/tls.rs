//! The certificate that the port presents: the one given, or else a self-signed one that is kept in `argocd-secret`.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    version::{TLS12, TLS13},
};
use tokio::{sync::watch, task::JoinSet};
use trueup_cluster::Resource;
use trueup_model::{
    Confidential, names,
    settings::{CERTIFICATE_KEY, PRIVATE_KEY_KEY, ServerCertificate, TlsSettings},
};
use trueup_store::Store;

const SELF_SIGNED_YEARS: i32 = 10;

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot make a self-signed certificate: {0}")]
    Generation(#[from] rcgen::Error),
    #[error("Secret {secret}: {key} is not PEM of the right kind")]
    Pem { secret: &'static str, key: &'static str },
    #[error("Secret {secret}: the certificate and its key cannot be used: {cause}")]
    Unusable { secret: &'static str, cause: rustls::Error },
}

/// A certificate that cannot be used is logged, and the last good one stays.
pub(crate) async fn follow(
    store: Store,
    tasks: &mut JoinSet<()>,
) -> Result<watch::Receiver<Arc<ServerConfig>>, TlsError> {
    let stand_in = self_signed(store.namespace())?;
    let mut config = store.config();
    let mut current = config.borrow_and_update().settings.server.tls.clone();
    let first = load(&store, &current, &stand_in).await;
    let (publisher, published) = watch::channel(first.map_or_else(|| server_config(&stand_in, &current), Ok)?);
    tasks.spawn(async move {
        while let Ok(wanted) =
            config.wait_for(|it| it.settings.server.tls != current).await.map(|it| it.settings.server.tls.clone())
        {
            current = wanted;
            if let Some(loaded) = load(&store, &current, &stand_in).await {
                publisher.send_replace(loaded);
            }
        }
    });
    Ok(published)
}

async fn load(store: &Store, settings: &TlsSettings, stand_in: &ServerCertificate) -> Option<Arc<ServerConfig>> {
    if settings.certificate.is_none()
        && let Err(error) = keep(store, stand_in).await
    {
        tracing::warn!(%error, "cannot store the self-signed certificate, so it will change at the next start");
    }
    let certificate = settings.certificate.as_ref().unwrap_or(stand_in);
    server_config(certificate, settings)
        .inspect_err(|error| tracing::error!(%error, "a certificate is not in use"))
        .ok()
}

/// If another process was first, its certificate stays, and we change to it.
async fn keep(store: &Store, certificate: &ServerCertificate) -> Result<(), trueup_cluster::ApiError> {
    let fill = |secret: &mut serde_json::Value| {
        let data = &mut secret["data"];
        if [CERTIFICATE_KEY, PRIVATE_KEY_KEY].iter().all(|key| data[key].as_str().is_none_or(str::is_empty)) {
            data[CERTIFICATE_KEY] = BASE64_STANDARD.encode(&certificate.chain).into();
            data[PRIVATE_KEY_KEY] = BASE64_STANDARD.encode(certificate.key.expose()).into();
        }
        Ok(())
    };
    store.modify_or_add(&Resource::SECRETS, names::SETTINGS_SECRET, fill).await.map(drop)
}

fn self_signed(namespace: &str) -> Result<ServerCertificate, TlsError> {
    let services = ["trueup", "argocd-server"].into_iter().flat_map(|service| {
        let domains = [
            String::new(),
            format!(".{namespace}"),
            format!(".{namespace}.svc"),
            format!(".{namespace}.svc.cluster.local"),
        ];
        domains.map(|domain| format!("{service}{domain}"))
    });
    let hosts: Vec<String> = services.chain(["localhost", "127.0.0.1", "::1"].map(str::to_owned)).collect();
    let mut params = rcgen::CertificateParams::new(hosts)?;
    params.distinguished_name.push(rcgen::DnType::CommonName, "trueup");
    params.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
    let year = i32::from(jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).year());
    params.not_before = rcgen::date_time_ymd(year - 1, 1, 1);
    params.not_after = rcgen::date_time_ymd(year + SELF_SIGNED_YEARS, 1, 1);
    let key = rcgen::KeyPair::generate()?;
    let chain = params.self_signed(&key)?.pem();
    Ok(ServerCertificate { secret: names::SETTINGS_SECRET, chain, key: Confidential::new(key.serialize_pem()) })
}

fn server_config(certificate: &ServerCertificate, settings: &TlsSettings) -> Result<Arc<ServerConfig>, TlsError> {
    let secret = certificate.secret;
    let chain = CertificateDer::pem_slice_iter(certificate.chain.as_bytes()).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(TlsError::Pem { secret, key: CERTIFICATE_KEY })?;
    let key = PrivateKeyDer::from_pem_slice(certificate.key.expose().as_bytes());
    let key = key.map_err(|_| TlsError::Pem { secret, key: PRIVATE_KEY_KEY })?;
    let versions = if settings.allows_tls_1_2 { &[&TLS13, &TLS12][..] } else { &[&TLS13] };
    let unusable = |cause| TlsError::Unusable { secret, cause };
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_protocol_versions(versions).map_err(unusable)?.with_no_client_auth();
    let mut config = builder.with_single_cert(chain, key).map_err(unusable)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_needs_its_own_key_and_may_have_crlf_line_ends() {
        let settings = TlsSettings { certificate: None, allows_tls_1_2: true };
        let (ours, other) = (self_signed("argocd").unwrap(), self_signed("argocd").unwrap());
        let problem = |certificate| server_config(&certificate, &settings).err().map(|error| error.to_string());
        assert_eq!(problem(ServerCertificate { chain: ours.chain.replace('\n', "\r\n"), ..ours.clone() }), None);
        assert!(problem(ServerCertificate { key: other.key, ..ours.clone() }).unwrap().contains("cannot be used"));
        assert!(problem(ServerCertificate { chain: "text".into(), ..ours }).unwrap().contains("tls.crt is not PEM"));
    }
}
