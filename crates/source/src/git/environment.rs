//! Hands credentials to a child `git`: in variables and private files, never in arguments or URLs.

use std::fs;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::TempDir;
use trueup_model::{Confidential, RepoUrl, Transport};

use crate::context::Context;
use crate::error::{Result, SourceError};
use crate::github_app;
use crate::remote::Route;

/// `printf` is built into the shell, so the values reach no command line.
const CREDENTIAL_HELPER: &str = r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$TRUEUP_GIT_USERNAME" "$TRUEUP_GIT_PASSWORD"; }; f"#;
const TOKEN_USERNAME: &str = "x-access-token";
/// Memory, where the system has it there, so that keys reach no disk.
pub(crate) const SHARED_MEMORY: &str = "/dev/shm";

/// Variables for a program that runs `git`. HTTP credentials in them are given only to the repository's own server.
/// Keep it until the program has ended: dropping it removes the files that the variables name.
pub struct GitEnvironment {
    variables: Vec<(String, String)>,
    settings: usize,
    files: Option<TempDir>,
    /// The route's, and what is made of them: a GitHub App's token, and the login in Base64.
    secrets: Vec<Confidential>,
}

impl GitEnvironment {
    pub fn variables(&self) -> &[(String, String)] {
        &self.variables
    }

    /// Where the files that the variables name are.
    pub fn directory(&self) -> Option<&Path> {
        self.files.as_ref().map(TempDir::path)
    }

    /// To be masked: Git passes on a server's complaint, which may quote what it was sent.
    pub fn secrets(&self) -> &[Confidential] {
        &self.secrets
    }

    pub(crate) fn anonymous() -> Self {
        let mut environment = Self { variables: Vec::new(), settings: 0, files: None, secrets: Vec::new() };
        environment.set("GIT_TERMINAL_PROMPT", "0");
        environment.set("GIT_CONFIG_GLOBAL", "/dev/null");
        environment.set("GIT_ALLOW_PROTOCOL", "https:http:ssh:git");
        environment.configure("credential.helper", "");
        environment
    }

    pub(crate) async fn new(context: &Context, route: &Route) -> Result<Self> {
        let mut environment = Self::anonymous();
        match route.url.transport {
            Transport::File => environment.set("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file"),
            Transport::Http => {
                environment.add_login(context, route).await?;
                environment.add_tls(route, &format!("{}/", route.url.origin()))?;
            }
            // Git LFS goes on from SSH to HTTPS, at an address that is not known yet.
            Transport::Ssh => environment.add_tls(route, "")?,
            Transport::Git | Transport::Oci => {}
        }
        if route.url.transport == Transport::Ssh || route.access.ssh_key.is_some() {
            environment.add_ssh(context, route)?;
        }
        if let Some(proxy) = &route.access.proxy {
            for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
                environment.set(name, proxy.expose());
            }
            environment.set("no_proxy", &route.access.no_proxy);
            environment.set("NO_PROXY", &route.access.no_proxy);
        }
        environment.secrets.extend(route.secrets().cloned());
        Ok(environment)
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.to_owned(), value.to_owned()));
    }

    pub(super) fn configure(&mut self, key: &str, value: &str) {
        self.set(&format!("GIT_CONFIG_KEY_{}", self.settings), key);
        self.set(&format!("GIT_CONFIG_VALUE_{}", self.settings), value);
        self.settings += 1;
        self.set("GIT_CONFIG_COUNT", &self.settings.to_string());
    }

    /// Returns the file's path.
    fn write(&mut self, name: &str, text: &str) -> Result<String> {
        let mut private = tempfile::Builder::new();
        private.prefix("trueup-").permissions(fs::Permissions::from_mode(0o700));
        let files = match self.files.take() {
            Some(files) => files,
            None => private.tempdir_in(SHARED_MEMORY).or_else(|_| private.tempdir()).map_err(SourceError::storage)?,
        };
        let path = self.files.insert(files).path().join(name);
        write_private(&path, text).map_err(SourceError::storage)?;
        Ok(path.to_string_lossy().into_owned())
    }

    async fn add_login(&mut self, context: &Context, route: &Route) -> Result<()> {
        let (access, origin) = (&route.access, route.url.origin());
        let (username, password) = match (&access.password, &access.github_app) {
            (None, Some(app)) => (None, Some(github_app::token(context, route, app).await?)),
            (password, _) => (access.username.as_ref(), password.clone()),
        };
        let username = username.map_or(TOKEN_USERNAME, Confidential::expose);
        let mut header = access.bearer_token.as_ref().map(|token| format!("Bearer {}", token.expose()));
        if let Some(password) = password {
            self.set("TRUEUP_GIT_USERNAME", username);
            self.set("TRUEUP_GIT_PASSWORD", password.expose());
            // A server may redirect from HTTP to HTTPS.
            for scope in [origin.clone(), origin.replacen("http:", "https:", 1)] {
                self.configure(&format!("credential.{scope}.helper"), CREDENTIAL_HELPER);
            }
            let basic = BASE64_STANDARD.encode(format!("{username}:{}", password.expose()));
            if access.force_basic_auth {
                header = Some(format!("Basic {basic}"));
            }
            self.secrets.extend([Confidential::new(basic), password]);
        }
        if let Some(header) = header {
            self.configure(&format!("http.{origin}/.extraHeader"), &format!("Authorization: {header}"));
        }
        Ok(())
    }

    /// An empty `scope` means every URL.
    fn add_tls(&mut self, route: &Route, scope: &str) -> Result<()> {
        let key = |name: &str| if scope.is_empty() { format!("http.{name}") } else { format!("http.{scope}.{name}") };
        if route.access.insecure {
            self.configure(&key("sslVerify"), "false");
        } else if let Some(certificates) = &route.certificates {
            let file = self.write("ca.pem", certificates)?;
            self.configure(&key("sslCAInfo"), &file);
            // If it is inherited, the variable beats the setting.
            if std::env::var_os("GIT_SSL_CAINFO").is_some() {
                self.set("GIT_SSL_CAINFO", &file);
            }
        }
        for (name, pem) in [("sslCert", &route.access.client_certificate), ("sslKey", &route.access.client_key)] {
            if let Some(pem) = pem {
                let file = self.write(name, pem.expose())?;
                self.configure(&key(name), &file);
            }
        }
        Ok(())
    }

    fn add_ssh(&mut self, context: &Context, route: &Route) -> Result<()> {
        let mut options = vec!["BatchMode=yes".to_owned(), "GlobalKnownHostsFile=/dev/null".to_owned()];
        if route.access.insecure {
            options.extend(["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"].map(str::to_owned));
        } else {
            let file = self.write("known_hosts", &context.credentials.known_hosts().replace("\r\n", "\n"))?;
            options.extend(["StrictHostKeyChecking=yes".to_owned(), format!("UserKnownHostsFile=\"{file}\"")]);
        }
        if let Some(key) = &route.access.ssh_key {
            let file = self.write("identity", key.expose())?;
            options.extend(["IdentitiesOnly=yes".to_owned(), format!("IdentityFile=\"{file}\"")]);
        }
        if let Some(proxy) = &route.access.proxy {
            options.push(self.socks_option(proxy).ok_or_else(|| route.bad_credentials("proxy is not valid"))?);
        }
        let options: String = options.iter().map(|option| format!(" -o '{}'", option.replace('\'', r"'\''"))).collect();
        self.set("GIT_SSH_COMMAND", &format!("ssh -F /dev/null{options}"));
        // Saves Git a trial run of the command.
        self.set("GIT_SSH_VARIANT", "ssh");
        Ok(())
    }

    fn socks_option(&mut self, proxy: &Confidential) -> Option<String> {
        let proxy = url::Url::parse(proxy.expose()).ok()?;
        // The command goes through a shell.
        let host =
            proxy.host_str().filter(|host| host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)))?;
        if let Some(password) = proxy.password() {
            let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
            self.set("SOCKS5_USER", &decoded(proxy.username()));
            self.set("SOCKS5_PASSWD", &decoded(password));
        }
        Some(format!("ProxyCommand=connect-proxy -5 -S {host}:{} %h %p", proxy.port().unwrap_or(1080)))
    }
}

/// Git sends an extra header on to the server that it was redirected to, from its second request on. A listing takes
/// only one, and comes before any fetch.
pub(super) fn check_redirect(route: &Route, stderr: &str) -> Result<()> {
    let has_header = route.access.bearer_token.is_some() || route.access.force_basic_auth;
    let target = stderr.lines().find_map(|line| RepoUrl::parse(line.strip_prefix("warning: redirecting to ")?).ok());
    let server = |url: &RepoUrl| url.authority.trim_end_matches(":443").to_lowercase();
    match target.filter(|target| has_header && server(target) != server(&route.url)) {
        Some(RepoUrl { authority, .. }) => Err(SourceError::Denied {
            repo: route.shown(),
            cause: format!("it redirects to {authority}, which would be sent the credentials; use that URL instead"),
        }),
        None => Ok(()),
    }
}

fn write_private(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    std::io::Write::write_all(&mut file, text.as_bytes())
}
