//! Gets credentials for a new cluster. `kubectl` does the talking, so every way of logging in to a cluster works.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use trueup_object::{ObjectExt, json};

use crate::input::Consent;

/// The names are those that the `argocd` CLI uses, so a cluster that it has seen gets nothing twice.
const ACCOUNT: &str = "argocd-manager";
const RBAC: &str = "rbac.authorization.k8s.io";
const TOKEN_ATTEMPTS: usize = 60;

#[derive(clap::Args)]
pub(crate) struct Access {
    /// A context of the kubeconfig
    context: String,
    /// [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use this ServiceAccount as it is, and grant nothing
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// Where the ServiceAccount lives
    #[arg(long, default_value = "kube-system", value_name = "NAMESPACE")]
    system_namespace: String,
}

impl Access {
    /// The cluster as the API takes it. No `namespaces` means the whole cluster.
    pub(crate) async fn grant(&self, namespaces: &[String], consent: &Consent) -> Result<Value> {
        let config = self.kubectl(&["config", "view", "--minify", "--flatten"], None).await?;
        let endpoint = &config["clusters"][0]["cluster"];
        let (home, account) = (&self.system_namespace, self.service_account.as_deref().unwrap_or(ACCOUNT));
        let secret = format!("{account}-long-lived-token");
        let mut objects = Vec::new();
        if self.service_account.is_none() {
            let scope = if namespaces.is_empty() { "all".to_owned() } else { namespaces.join(", ") };
            let server = endpoint.text_at(&["server"]);
            consent.ask(&format!(
                "Make the ServiceAccount {home}/{account}, with full rights over {scope} of {server}?"
            ))?;
            objects = manager(home, namespaces);
        }
        objects.push(json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
            "metadata": {"name": secret, "namespace": home, "annotations": {"kubernetes.io/service-account.name": account}},
        }));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.kubectl(&["apply", "--filename=-"], Some(&list)).await?;
        Ok(json!({
            "server": endpoint["server"],
            "name": self.context,
            "config": {
                "bearerToken": self.token(&secret).await?,
                "proxyUrl": endpoint["proxy-url"],
                "tlsClientConfig": {
                    "insecure": endpoint["insecure-skip-tls-verify"] == true,
                    "serverName": endpoint["tls-server-name"],
                    "caData": endpoint["certificate-authority-data"],
                },
            },
        }))
    }

    async fn token(&self, secret: &str) -> Result<String> {
        let (namespace, name) = (format!("--namespace={}", self.system_namespace), format!("secret/{secret}"));
        for _ in 0..TOKEN_ATTEMPTS {
            if let Some(token) = self.kubectl(&["get", &namespace, &name], None).await?["data"]["token"].as_str() {
                return Ok(String::from_utf8(BASE64_STANDARD.decode(token)?)?);
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        bail!("the cluster put no token in {name}: check that the ServiceAccount exists")
    }

    async fn kubectl(&self, arguments: &[&str], input: Option<&Value>) -> Result<Value> {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(arguments).arg("--output=json").arg(format!("--context={}", self.context));
        if let Some(file) = &self.kubeconfig {
            kubectl.arg("--kubeconfig").arg(file);
        }
        kubectl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = kubectl.spawn().context("cannot run kubectl, which this command needs on PATH")?;
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), input) {
            // If it has ended early, what it said is the better error.
            let _ = stdin.write_all(&json::to_vec(input)).await;
        }
        let done = child.wait_with_output().await?;
        ensure!(done.status.success(), "kubectl failed: {}", String::from_utf8_lossy(&done.stderr).trim());
        json::parse(&done.stdout).context("cannot read what kubectl printed")
    }
}

fn manager(home: &str, namespaces: &[String]) -> Vec<Value> {
    let (version, role) = (format!("{RBAC}/v1"), format!("{ACCOUNT}-role"));
    let rights = |kind: &str, namespace: Option<&String>| {
        let mut rules = vec![json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]})];
        rules.extend(namespace.is_none().then(|| json!({"nonResourceURLs": ["*"], "verbs": ["*"]})));
        [
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": role, "namespace": namespace}, "rules": rules}),
            json!({
                "apiVersion": version, "kind": format!("{kind}Binding"),
                "metadata": {"name": format!("{role}-binding"), "namespace": namespace},
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
                "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": home}],
            }),
        ]
    };
    let mut objects =
        vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": ACCOUNT, "namespace": home}})];
    if namespaces.is_empty() {
        objects.extend(rights("ClusterRole", None));
    }
    objects.extend(namespaces.iter().flat_map(|namespace| rights("Role", Some(namespace))));
    objects
}
