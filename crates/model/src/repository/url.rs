//! Repository URLs: when two are the same, and which part of one may be shown.

use super::Confidential;

/// Lower case and without `.git`; `ssh://git@host/path` and `git@host:path` both become `git@host/path`.
pub fn normalise_repo_url(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let url = url.strip_suffix(".git").unwrap_or(&url);
    let is_scp_form = url.split_once('@').is_some_and(|(user, _)| !user.contains([':', '/']));
    match url.strip_prefix("ssh://") {
        Some(rest) => rest.to_owned(),
        None if is_scp_form => url.replacen(':', "/", 1),
        None => url.to_owned(),
    }
}

/// Any URL, valid or not, as messages may show it: without a query, and without a user or password unless it is
/// the plain user name of SSH.
pub fn without_credentials(url: &str) -> String {
    let (scheme, rest) = url.find("://").map_or(("", url), |end| url.split_at(end + 3));
    let start = rest.split('/').next().unwrap_or_default();
    // A password that was pasted in unescaped may hold a slash. Then what stands where the port would is no number.
    let is_cut_short = start.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let login_end = start.rfind('@').or_else(|| rest.rfind('@').filter(|_| is_cut_short));
    let rest = match login_end.map(|end| rest.split_at(end + 1)) {
        Some((login, rest)) if login.contains(':') || scheme.starts_with("http") => rest,
        _ => rest,
    };
    format!("{scheme}{}", rest.split('?').next().unwrap_or_default())
}

pub(super) fn host_of(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#', '\\']).next().unwrap_or_default();
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    match host_and_port.find(']') {
        Some(end) => &host_and_port[..=end],
        None => host_and_port.split(':').next().unwrap_or_default(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transport {
    Http,
    Ssh,
    Git,
    File,
    Oci,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepoUrl {
    pub transport: Transport,
    /// What to connect to: the URL as written, less the user and password of HTTP.
    pub address: String,
    /// In lower case, without the port.
    pub host: String,
    /// The host with its port, as written.
    pub authority: String,
    /// Without a slash at either end.
    pub path: String,
    /// `user:password`, still percent-encoded.
    pub login: Option<Confidential>,
}

impl RepoUrl {
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let url = url.trim();
        if url.contains(char::is_control) {
            return Err("it holds a control character");
        }
        let (scheme, rest) = match url.split_once("://") {
            Some((scheme, rest)) => (scheme.to_ascii_lowercase(), rest.to_owned()),
            None if url.starts_with('/') => ("file".to_owned(), url.to_owned()),
            None if url.split('/').next().is_some_and(|start| start.contains(':')) => {
                ("ssh".to_owned(), url.replacen(':', "/", 1))
            }
            None => return Err("expected https://, ssh://, user@host:path, oci:// or file://"),
        };
        let transport = match scheme.as_str() {
            "http" | "https" => Transport::Http,
            "ssh" | "git+ssh" | "ssh+git" => Transport::Ssh,
            "git" => Transport::Git,
            "file" => Transport::File,
            "oci" => Transport::Oci,
            _ => return Err("its scheme is not supported"),
        };
        let (start, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, authority) = start.rsplit_once('@').map_or((None, start), |(login, rest)| (Some(login), rest));
        let host = host_of(authority).to_lowercase();
        let is_plain = authority.chars().all(|c| c.is_alphanumeric() || "-._:[]".contains(c));
        let has_port = authority.get(host.len()..).is_some_and(|port| port.chars().skip(1).all(|c| c.is_ascii_digit()));
        if !is_plain || !has_port || start.starts_with('-') || (host.is_empty() && transport != Transport::File) {
            return Err("its host or port is not valid");
        }
        let (address, login) = match transport {
            Transport::Http | Transport::Oci => (format!("{scheme}://{authority}{path}"), login.map(Confidential::new)),
            _ if login.is_some_and(|login| login.contains(':')) => return Err("only HTTP takes a password"),
            _ => (url.to_owned(), None),
        };
        let (authority, path) = (authority.to_owned(), path.trim_matches('/').to_owned());
        Ok(Self { transport, address, host, authority, path, login })
    }

    /// `https://host:port`, for an HTTP URL.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.address.split(':').next().unwrap_or_default(), self.authority)
    }
}
