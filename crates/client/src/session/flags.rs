//! How to reach the server: from flags, then the environment, then the saved context.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Parser;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Identity, redirect};
use serde_json::{Value, json};
use trueup_object::ObjectExt;
use url::Url;

use super::NO_SERVER;
use crate::api::Api;
use crate::edit::Edit;
use crate::input;

const ROOT_PATH: &str = "grpc-web-root-path";
const AUTHORITY: &str = "certificate-authority-data";
const CLIENT_CERTIFICATE: &str = "client-certificate-data";
const CLIENT_KEY: &str = "client-certificate-key-data";

#[derive(Parser)]
#[command(next_help_heading = "Connection (also read from ARGOCD_OPTS)")]
pub(crate) struct ConnectionFlags {
    /// The server, as HOST[:PORT] or a URL [env: ARGOCD_SERVER]
    #[arg(long, global = true, value_name = "ADDRESS")]
    pub(super) server: Option<String>,
    /// A token to use in place of the saved login [env: ARGOCD_AUTH_TOKEN]
    #[arg(long, global = true, value_name = "TOKEN")]
    pub(super) auth_token: Option<String>,
    /// The file of saved logins [default: ~/.config/argocd/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// A saved login other than the current one
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) argocd_context: Option<String>,
    /// Connect without TLS
    #[arg(long, global = true)]
    pub(super) plaintext: bool,
    /// Do not check the server's certificate
    #[arg(long, global = true)]
    pub(super) insecure: bool,
    /// A certificate or authority to trust, as PEM
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) server_crt: Option<PathBuf>,
    /// A certificate to present, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "client_crt_key")]
    pub(super) client_crt: Option<PathBuf>,
    /// Its private key
    #[arg(long, global = true, value_name = "FILE", requires = "client_crt")]
    pub(super) client_crt_key: Option<PathBuf>,
    /// A header for each request, as 'NAME: VALUE'
    #[arg(short = 'H', long, global = true)]
    pub(super) header: Vec<String>,
    /// Saved by `login` for the argocd CLI; trueup's requests pass the same proxies without it
    #[arg(long, global = true)]
    pub(super) grpc_web: bool,
    /// The path under which the server is published
    #[arg(long, global = true, value_name = "PATH")]
    pub(super) grpc_web_root_path: Option<String>,
}

impl ConnectionFlags {
    pub(super) fn with_environment(self) -> Result<Self> {
        let variable = |name| env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let other = Self::from_options(&variable("ARGOCD_OPTS").unwrap_or_default()).context("ARGOCD_OPTS")?;
        Ok(Self {
            server: self.server.or(other.server).or_else(|| variable("ARGOCD_SERVER")),
            auth_token: self.auth_token.or(other.auth_token).or_else(|| variable("ARGOCD_AUTH_TOKEN")),
            config: self.config.or(other.config),
            argocd_context: self.argocd_context.or(other.argocd_context),
            plaintext: self.plaintext || other.plaintext,
            insecure: self.insecure || other.insecure,
            server_crt: self.server_crt.or(other.server_crt),
            client_crt: self.client_crt.or(other.client_crt),
            client_crt_key: self.client_crt_key.or(other.client_crt_key),
            header: [other.header, self.header].concat(),
            grpc_web: self.grpc_web || other.grpc_web,
            grpc_web_root_path: self.grpc_web_root_path.or(other.grpc_web_root_path),
        })
    }

    fn from_options(options: &str) -> Result<Self> {
        let words = shlex::split(options).context("a quote is not closed")?;
        Self::try_parse_from(std::iter::once(String::new()).chain(words)).map_err(|error| {
            match error.get(clap::error::ContextKind::InvalidArg).map(ToString::to_string) {
                // Anything but a flag's name could be a part of a secret.
                Some(flag) if flag.starts_with('-') => {
                    anyhow!("cannot use {flag}: `trueup app --help` lists the connection flags that there are")
                }
                _ => anyhow!("it holds something that is not a connection flag"),
            }
        })
    }

    /// An entry for the config file's `servers`: the saved one, with these flags on top.
    pub(super) fn server_entry(&self, saved: Option<&Value>) -> Result<Value> {
        let mut entry = saved.cloned().unwrap_or_else(|| json!({}));
        if let Some(given) = &self.server {
            let (host, path) = split_address(given);
            entry.put(&["server"], Some(host));
            entry.put(&[ROOT_PATH], Some(path).filter(|path| !path.is_empty()));
            entry.put(&["plain-text"], given.contains("://").then(|| given.starts_with("http://")));
        }
        ensure!(!entry.text_at(&["server"]).is_empty(), NO_SERVER);
        if entry["core"] == true {
            bail!("the saved context uses --core, and trueup needs a server: run `trueup login SERVER`");
        }
        for (key, is_on) in [("plain-text", self.plaintext), ("insecure", self.insecure), ("grpc-web", self.grpc_web)] {
            entry.put(&[key], is_on.then_some(true));
        }
        entry.put(&[ROOT_PATH], self.grpc_web_root_path.as_deref());
        let encoded = |path: &Path| input::file(path).map(|pem| BASE64_STANDARD.encode(pem));
        let files =
            [(AUTHORITY, &self.server_crt), (CLIENT_CERTIFICATE, &self.client_crt), (CLIENT_KEY, &self.client_crt_key)];
        for (key, file) in files {
            entry.put(&[key], file.as_deref().map(encoded).transpose()?);
        }
        Ok(entry)
    }

    /// With no token yet.
    pub(super) fn api(&self, entry: &Value) -> Result<Api> {
        let pem =
            |key: &str| BASE64_STANDARD.decode(entry.text_at(&[key])).with_context(|| format!("cannot read {key}"));
        let authorities =
            Certificate::from_pem_bundle(&pem(AUTHORITY)?).context("cannot read the server's certificate")?;
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("trueup/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .tls_danger_accept_invalid_certs(entry["insecure"] == true)
            .tls_certs_merge(authorities);
        if !pem(CLIENT_CERTIFICATE)?.is_empty() {
            let both = [pem(CLIENT_CERTIFICATE)?, pem(CLIENT_KEY)?].join(&b'\n');
            http = http.identity(Identity::from_pem(&both).context("cannot read the client certificate or its key")?);
        }
        let mut headers = HeaderMap::new();
        for header in &self.header {
            let (name, value) = parse_header(header).context("write each --header as 'NAME: VALUE'")?;
            headers.append(name, value);
        }
        Ok(Api { http: http.build()?, root: root(entry)?, headers, token: None })
    }
}

fn parse_header(text: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}

/// The host with its port, and the path.
pub(super) fn split_address(address: &str) -> (&str, &str) {
    let bare = ["https://", "http://"].iter().find_map(|scheme| address.strip_prefix(scheme)).unwrap_or(address);
    bare.split_once('/').unwrap_or((bare, ""))
}

fn root(entry: &Value) -> Result<Url> {
    let scheme = if entry["plain-text"] == true { "http" } else { "https" };
    let (host, path) = (entry.text_at(&["server"]), entry.text_at(&[ROOT_PATH]).trim_matches('/'));
    ensure!(!host.contains('@'), "a server's address cannot hold a user: use `trueup login --username`");
    let mut url = Url::parse(&format!("{scheme}://{host}")).with_context(|| format!("{host:?} is not HOST[:PORT]"))?;
    url.set_path(&format!("{path}/"));
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_give_the_root_of_the_api() {
        for (options, expected) in [
            ("--server gitops.example", "https://gitops.example/"),
            ("--server [::1]:8080 --plaintext --grpc-web", "http://[::1]:8080/"),
            ("--server http://gitops.example/argo/", "http://gitops.example/argo/"),
            ("--server=gitops.example --grpc-web-root-path '/a b'", "https://gitops.example/a%20b/"),
        ] {
            let entry = ConnectionFlags::from_options(options).unwrap().server_entry(None).unwrap();
            assert_eq!(root(&entry).unwrap().as_str(), expected);
        }
    }

    #[test]
    fn an_option_that_cannot_be_honoured_is_named_and_a_stray_word_is_not() {
        let problem = |options| ConnectionFlags::from_options(options).err().unwrap().to_string();
        assert!(problem("--port-forward").contains("--port-forward"));
        assert!(!problem("-H Authorization: hunter2").contains("hunter2"));
    }
}
