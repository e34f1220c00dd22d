//! How replicas know each other: all derive one certificate from `server.secretkey`, and trust no other.
//!
//! So there is nothing to configure or to store, and to pose as a replica takes what it takes to forge an admin's token.

use std::{collections::HashMap, error::Error, net::SocketAddr, sync::Arc, time::Duration};

use aws_lc_rs::{hmac, signature::Ed25519KeyPair};
use parking_lot::Mutex;
use rustls::{ClientConfig, RootCertStore, ServerConfig, pki_types::PrivateKeyDer, server::WebPkiClientVerifier};
use secrecy::ExposeSecret;
use trueup_object::Digest;
use trueup_store::Store;

/// It tells a replica's connection from a user's, on the one port. It is never looked up.
pub(crate) const SERVER_NAME: &str = "replica.trueup.invalid";
const PURPOSE: &[u8] = b"trueup replicas v1";
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// A frozen replica keeps its connections open.
const PING_AFTER: Duration = Duration::from_secs(2);
const PING_DEADLINE: Duration = Duration::from_secs(8);

/// Made when it is first needed, and again when the key changes.
#[derive(Default)]
pub(crate) struct Identities(Mutex<Option<Identity>>);

struct Identity {
    of_key: Digest,
    server: Arc<ServerConfig>,
    client: ClientConfig,
    clients: HashMap<SocketAddr, reqwest::Client>,
}

impl Identities {
    /// None while the server has no key, or is alone: anyone may see the certificate, and try keys against it.
    pub(crate) fn server(&self, store: &Store) -> Option<Arc<ServerConfig>> {
        store.share().peers().first()?;
        self.with(store, |identity| Some(identity.server.clone()))
    }

    pub(super) fn client(&self, store: &Store, address: SocketAddr) -> Option<reqwest::Client> {
        self.with(store, |Identity { client, clients, .. }| {
            if !clients.contains_key(&address) {
                let peers = store.share().peers();
                clients.retain(|known, _| peers.iter().any(|peer| peer.address == *known));
                let builder = reqwest::Client::builder()
                    .tls_backend_preconfigured(client.clone())
                    .resolve(SERVER_NAME, address)
                    .no_proxy()
                    .no_gzip()
                    .connect_timeout(CONNECT_DEADLINE)
                    .http2_keep_alive_interval(PING_AFTER)
                    .http2_keep_alive_timeout(PING_DEADLINE);
                clients.insert(address, builder.build().ok()?);
            }
            clients.get(&address).cloned()
        })
    }

    fn with<T>(&self, store: &Store, take: impl FnOnce(&mut Identity) -> Option<T>) -> Option<T> {
        let settings = store.config().borrow().settings.clone();
        let (key, mut known) = (settings.access.server_key.as_ref()?.expose_secret(), self.0.lock());
        if known.as_ref().is_none_or(|identity| identity.of_key != Digest::of_bytes(key)) {
            *known =
                Identity::derive(key).inspect_err(|error| tracing::error!(%error, "cannot make a certificate")).ok();
        }
        take(known.as_mut()?)
    }
}

impl Identity {
    fn derive(server_key: &[u8]) -> Result<Self, Box<dyn Error>> {
        let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, server_key), PURPOSE);
        let document = Ed25519KeyPair::from_seed_unchecked(seed.as_ref())?.to_pkcs8v1()?;
        let key = PrivateKeyDer::Pkcs8(document.as_ref().to_vec().into());
        // It is valid for two thousand years, so no clock matters.
        let mut params = rcgen::CertificateParams::new([SERVER_NAME.to_owned()])?;
        params.distinguished_name.push(rcgen::DnType::CommonName, SERVER_NAME);
        let certificate = params.self_signed(&rcgen::KeyPair::try_from(&key)?)?.der().clone();

        let (mut roots, provider) = (RootCertStore::empty(), Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        roots.add(certificate.clone())?;
        let (roots, versions) = (Arc::new(roots), &[&rustls::version::TLS13]);
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)?
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![certificate.clone()], key.clone_key())?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)?
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], key)?;
        (server.alpn_protocols, client.alpn_protocols) = (vec![b"h2".to_vec()], vec![b"h2".to_vec()]);
        Ok(Self { of_key: Digest::of_bytes(server_key), server: Arc::new(server), client, clients: HashMap::new() })
    }
}

#[cfg(test)]
mod tests {
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;

    async fn agree(server: &Identity, client: ClientConfig) -> bool {
        let (one, other) = tokio::io::duplex(1 << 16);
        let connected = TlsConnector::from(Arc::new(client)).connect(SERVER_NAME.try_into().unwrap(), other);
        let (accepted, _) = tokio::join!(TlsAcceptor::from(server.server.clone()).accept(one), connected);
        accepted.is_ok()
    }

    #[tokio::test]
    async fn each_side_needs_the_same_key() {
        let [ours, twin, stranger] = [b"key", b"key", b"not"].map(|key| Identity::derive(key).unwrap());
        let mut trusting_stranger = twin.client.clone();
        trusting_stranger.client_auth_cert_resolver = stranger.client.client_auth_cert_resolver.clone();
        assert!(agree(&ours, twin.client.clone()).await);
        assert!(!agree(&ours, trusting_stranger).await);
        assert!(!agree(&stranger, twin.client).await);
    }
}
