//! The SSH host keys and TLS certificates that repositories are trusted by. Each sort has a ConfigMap.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, Serialize};
use serde_json::json;
use trueup_login::{Resource::Certificates, action};
use trueup_model::{StringMap, glob, names};
use x509_cert::der::Decode;

use super::config_maps;
use crate::{ApiError, Call, Calls, Change, Reply};

const KNOWN_HOSTS: &str = "ssh_known_hosts";
const KEY_ALGORITHMS: [(&str, &str); 3] =
    [("1.2.840.113549.1.1.1", "rsa"), ("1.2.840.10045.2.1", "ecdsa"), ("1.3.101.112", "ed25519")];

pub(crate) fn register(calls: &mut Calls) {
    calls.unary("certificate.CertificateService/ListCertificates", list);
    calls.unary("certificate.CertificateService/CreateCertificate", create);
    calls.unary("certificate.CertificateService/DeleteCertificate", delete);
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Query {
    host_name_pattern: String,
    cert_type: String,
    cert_sub_type: String,
}

#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Certificate {
    server_name: String,
    cert_type: String,
    cert_sub_type: String,
    /// The base64 of a key's or a certificate's text.
    cert_data: String,
    cert_info: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Addition {
    certificates: List,
    upsert: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct List {
    items: Vec<Certificate>,
}

impl Query {
    /// The brackets of `[host]:port` stand for themselves.
    fn selects(&self, certificate: &Certificate) -> bool {
        let (pattern, is_any) =
            (self.host_name_pattern.replace('[', r"\[").replace(']', r"\]"), |text: &str| matches!(text, "" | "*"));
        let is_ssh = certificate.cert_type == "ssh";
        (pattern.is_empty() || glob::matches(&pattern, &certificate.server_name))
            && (is_any(&self.cert_type) || self.cert_type.replace("tls", "https") == certificate.cert_type)
            && (is_any(&self.cert_sub_type) || !is_ssh || self.cert_sub_type == certificate.cert_sub_type)
    }
}

/// None for a comment, a line with a marker, or one that holds no key.
fn host_key(line: &str) -> Option<Certificate> {
    let mut words = line.trim_start_matches('\u{feff}').split_whitespace();
    let (host, algorithm, key) =
        (words.next().filter(|host| !host.starts_with(['#', '@']))?, words.next()?, words.next()?);
    let key = BASE64_STANDARD
        .decode(key)
        .ok()
        .filter(|key| key.get(4..).is_some_and(|key| key.starts_with(algorithm.as_bytes())))?;
    Some(Certificate {
        server_name: host.to_owned(),
        cert_type: "ssh".to_owned(),
        cert_sub_type: algorithm.to_owned(),
        cert_info: format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, &key))),
        ..Certificate::default()
    })
}

/// At least one: text without a certificate is listed as invalid.
fn tls_certificates(host: &str, pem: &str) -> Vec<Certificate> {
    let describe = |der: CertificateDer<'_>| {
        let parsed = x509_cert::Certificate::from_der(&der).ok()?;
        let algorithm = parsed.tbs_certificate().subject_public_key_info().algorithm.oid.to_string();
        let algorithm = KEY_ALGORITHMS.iter().find(|(id, _)| *id == algorithm).map_or("unknown", |(_, name)| name);
        Some((algorithm, parsed.tbs_certificate().subject().to_string()))
    };
    let blocks = CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes());
    let mut described: Vec<_> = blocks.map(|der| describe(der.ok()?)).collect();
    described.resize(described.len().max(1), None);
    let certificate = |described: Option<(&str, String)>| {
        let (algorithm, cert_info) = described.unwrap_or(("invalid", "not a certificate in PEM".to_owned()));
        Certificate {
            server_name: host.to_owned(),
            cert_type: "https".to_owned(),
            cert_sub_type: algorithm.to_owned(),
            cert_info,
            ..Certificate::default()
        }
    };
    described.into_iter().map(certificate).collect()
}

fn lines(known_hosts: &StringMap) -> impl Iterator<Item = &str> {
    known_hosts.get(KNOWN_HOSTS).into_iter().flat_map(|text| text.lines())
}

fn listed(items: &[Certificate]) -> Reply {
    Ok(json!({"metadata": {}, "items": items}).into())
}

fn selected(call: &Call, query: &Query) -> Vec<Certificate> {
    let stored = &call.config().credentials;
    let tls = stored.tls_certs.iter().flat_map(|(host, pem)| tls_certificates(host, pem));
    lines(&stored.known_hosts).filter_map(host_key).chain(tls).filter(|it| query.selects(it)).collect()
}

async fn list(call: Call, query: Query) -> Reply {
    call.caller.require(Certificates, action::GET, "")?;
    listed(&selected(&call, &query))
}

async fn create(call: Call, Addition { certificates, upsert }: Addition) -> Reply {
    call.caller.require(Certificates, action::CREATE, "")?;
    let (host_keys, tls): (Vec<_>, Vec<_>) = certificates.items.iter().partition(|it| it.cert_type == "ssh");
    type Add = fn(&mut StringMap, &Certificate, bool) -> Result<Vec<Certificate>, ApiError>;
    let add_all = |add: Add, given: &[&Certificate], data: &mut StringMap| {
        let added = given.iter().map(|it| add(data, it, upsert)).collect::<Result<Vec<_>, _>>()?;
        Ok(added.into_iter().flatten().collect::<Vec<_>>())
    };
    // A bad certificate is found before any host key is stored.
    add_all(add_tls, &tls, &mut call.config().credentials.tls_certs.clone())?;
    let mut added = Vec::new();
    for (name, add, given) in
        [(names::KNOWN_HOSTS_CONFIG_MAP, add_host_key as Add, host_keys), (names::TLS_CERTS_CONFIG_MAP, add_tls, tls)]
    {
        if !given.is_empty() {
            let deed = format!("added certificates for {}", hosts(given.iter().copied()));
            added.extend(
                config_maps::edit(&call, name, (Change::Created, &deed), |data| add_all(add, &given, data)).await?,
            );
        }
    }
    listed(&added)
}

fn hosts<'a>(certificates: impl Iterator<Item = &'a Certificate>) -> String {
    let hosts: std::collections::BTreeSet<_> = certificates.map(|it| it.server_name.as_str()).collect();
    Vec::from_iter(hosts).join(", ")
}

/// The text of what is given, once its host has been checked.
fn text_of(given: &Certificate) -> Result<String, ApiError> {
    let punctuation = if given.cert_type == "ssh" { ".-_[]:" } else { ".-_" };
    if given.server_name.is_empty()
        || !given.server_name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
    {
        return Err(ApiError::invalid(format!("invalid hostname in request: {:?}", given.server_name)));
    }
    let text = BASE64_STANDARD.decode(&given.cert_data).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| ApiError::invalid(format!("certData for {} is not text", given.server_name)))
}

fn taken(host: &str) -> ApiError {
    ApiError::invalid(format!("another key or certificate for {host} already exists, and upsert was not specified"))
}

fn add_host_key(data: &mut StringMap, given: &Certificate, upsert: bool) -> Result<Vec<Certificate>, ApiError> {
    let (host, key) = (&given.server_name, text_of(given)?);
    let line = format!("{host} {} {}", given.cert_sub_type, key.split_whitespace().next().unwrap_or_default());
    let new =
        host_key(&line).filter(|new| new.cert_sub_type == given.cert_sub_type && !line.contains(char::is_control));
    let new = new.ok_or_else(|| {
        ApiError::invalid(format!("certData for {host} is not a key of type {:?}", given.cert_sub_type))
    })?;
    let rival =
        |line: &str| host_key(line).filter(|old| (&old.server_name, &old.cert_sub_type) == (host, &new.cert_sub_type));
    if lines(data).filter_map(rival).any(|old| old == new) {
        return Ok(Vec::new());
    }
    if !upsert && lines(data).any(|line| rival(line).is_some()) {
        return Err(taken(host));
    }
    let text =
        lines(data).filter(|line| rival(line).is_none()).chain([line.as_str()]).flat_map(|line| [line, "\n"]).collect();
    data.insert(KNOWN_HOSTS.to_owned(), text);
    Ok(vec![new])
}

fn add_tls(data: &mut StringMap, given: &Certificate, upsert: bool) -> Result<Vec<Certificate>, ApiError> {
    if given.cert_type != "https" {
        return Err(ApiError::invalid("certType must be ssh or https"));
    }
    let (host, pem) = (&given.server_name, text_of(given)?);
    let new = tls_certificates(host, &pem);
    // Anyone may read a ConfigMap.
    if new.iter().any(|it| it.cert_sub_type == "invalid") || pem.contains("PRIVATE KEY") {
        return Err(ApiError::invalid(format!(
            "certData for {host} must be certificates in PEM, without a private key"
        )));
    }
    match data.insert(host.clone(), pem.clone()) {
        Some(old) if old == pem => Ok(Vec::new()),
        Some(_) if !upsert => Err(taken(host)),
        _ => Ok(new),
    }
}

async fn delete(call: Call, query: Query) -> Reply {
    call.caller.require(Certificates, action::DELETE, "")?;
    if query.host_name_pattern.is_empty() {
        return Err(ApiError::invalid("give a hostNamePattern; * removes every host's"));
    }
    let removed = selected(&call, &query);
    let deed = format!("removed certificates for {}", hosts(removed.iter()));
    let remove_host_keys = |data: &mut StringMap| {
        let kept = lines(data).filter(|line| host_key(line).is_none_or(|key| !query.selects(&key)));
        data.insert(KNOWN_HOSTS.to_owned(), kept.flat_map(|line| [line, "\n"]).collect());
        Ok(())
    };
    let remove_tls = |data: &mut StringMap| {
        data.retain(|host, pem| !tls_certificates(host, pem).iter().any(|it| query.selects(it)));
        Ok(())
    };
    if removed.iter().any(|it| it.cert_type == "ssh") {
        config_maps::edit(&call, names::KNOWN_HOSTS_CONFIG_MAP, (Change::Deleted, &deed), remove_host_keys).await?;
    }
    if removed.iter().any(|it| it.cert_type == "https") {
        config_maps::edit(&call, names::TLS_CERTS_CONFIG_MAP, (Change::Deleted, &deed), remove_tls).await?;
    }
    listed(&removed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(host: &str, cert_type: &str, sub_type: &str, text: &str) -> Certificate {
        let [server_name, cert_type, cert_sub_type] = [host, cert_type, sub_type].map(str::to_owned);
        Certificate {
            server_name,
            cert_type,
            cert_sub_type,
            cert_data: BASE64_STANDARD.encode(text),
            ..Certificate::default()
        }
    }

    fn key(filler: u8) -> String {
        BASE64_STANDARD.encode([&b"\0\0\0\x0bssh-ed25519\0\0\0\x20"[..], &[filler; 32]].concat())
    }

    #[test]
    fn a_host_key_replaces_only_its_own_line_and_only_with_upsert() {
        let others = format!("# ours\n@revoked * ssh-ed25519 {}\n", key(0));
        let mut data = StringMap::from([(KNOWN_HOSTS.to_owned(), others.replace('\n', "\r\n"))]);
        let mut add = |key: &str, upsert| {
            add_host_key(&mut data, &given("[git.invalid]:22", "ssh", "ssh-ed25519", key), upsert)
                .map(|added| added.len())
        };
        assert_eq!([add(&key(1), false), add(&key(1), false)], [Ok(1), Ok(0)]);
        assert!(add(&key(2), false).is_err() && add("not a key", true).is_err());
        assert_eq!(add(&format!("{}\n* ssh-ed25519 {}", key(2), key(3)), true), Ok(1));
        assert_eq!(data[KNOWN_HOSTS], format!("{others}[git.invalid]:22 ssh-ed25519 {}\n", key(2)));
        let query = Query { host_name_pattern: "[git.*]:22".into(), ..Query::default() };
        assert_eq!(lines(&data).filter_map(host_key).filter(|it| query.selects(it)).count(), 1);
    }

    #[test]
    fn a_certificate_is_described_and_its_private_key_is_refused() {
        let made = rcgen::generate_simple_self_signed(["git.invalid".to_owned()]).unwrap();
        let add = |host, pem: &str| add_tls(&mut StringMap::new(), &given(host, "https", "", pem), false);
        let added = add("git.invalid", &made.cert.pem()).unwrap();
        assert_eq!(
            (added[0].cert_sub_type.as_str(), added[0].cert_info.as_str()),
            ("ecdsa", "CN=rcgen self signed cert")
        );
        assert!(add("git.invalid", &(made.cert.pem() + &made.signing_key.serialize_pem())).is_err());
        assert!(add("git.invalid", "text").is_err() && add("a/b", &made.cert.pem()).is_err());
    }
}
