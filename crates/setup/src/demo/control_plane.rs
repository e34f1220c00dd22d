//! Starts etcd, kube-apiserver and kube-controller-manager.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use trueup_cluster::{ApiError, Cluster};

use super::DemoError;
use super::children::Children;
use super::credentials::{self, CERTIFICATES, SIGNING_KEY, TOKENS};

/// etcd asks nobody for a password, so it listens on sockets in the demo's private directory, not on a port.
const ETCD: &str = "unix://etcd.sock:0";
const ETCD_PEER: &str = "unix://etcd-peer.sock:0";
/// Those that make sense without nodes.
const CONTROLLERS: &str = "namespace,garbagecollector,serviceaccount,deployment,replicaset,replicationcontroller,\
    statefulset,daemonset,job,cronjob,ttl-after-finished,disruption,pvc-protection,pv-protection,\
    clusterrole-aggregation";
const READY_WITHIN: Duration = Duration::from_secs(180);
const ASK_EVERY: Duration = Duration::from_millis(100);

pub(super) struct ControlPlane {
    pub(super) cluster: Cluster,
    pub(super) kubeconfig: PathBuf,
}

pub(super) async fn start(children: &mut Children) -> Result<ControlPlane, DemoError> {
    let port = free_port()?;
    let kubeconfig = credentials::write(children.home(), port)?;
    let etcd = format!(
        "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={ETCD} --advertise-client-urls={ETCD}
        --listen-peer-urls={ETCD_PEER} --initial-advertise-peer-urls={ETCD_PEER} --initial-cluster=default={ETCD_PEER}"
    );
    let apiserver = format!(
        "--etcd-servers={ETCD} --secure-port={port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --cert-dir={CERTIFICATES} --token-auth-file={TOKENS} --anonymous-auth=false
        --authorization-mode=RBAC --service-account-key-file={SIGNING_KEY} --allow-privileged
        --service-account-signing-key-file={SIGNING_KEY} --service-account-issuer=https://kubernetes.default.svc
        --service-cluster-ip-range=10.96.0.0/16 --disable-admission-plugins=ServiceAccount"
    );
    for (program, flags) in [("etcd", etcd), ("kube-apiserver", apiserver)] {
        children.start(program, children.command(program).args(flags.split_whitespace()))?;
    }
    let cluster = children.supervise(ready(&kubeconfig)).await?;

    let program = "kube-controller-manager";
    let flags = ["--leader-elect=false", "--secure-port=0", "--controllers", CONTROLLERS, "--kubeconfig"];
    children.start(program, children.command(program).args(flags).arg(&kubeconfig))?;
    Ok(ControlPlane { cluster, kubeconfig })
}

pub(super) fn free_port() -> Result<u16, DemoError> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    Ok(address.map_err(DemoError::io("find a free port"))?.port())
}

async fn ready(kubeconfig: &Path) -> Result<Cluster, DemoError> {
    let deadline = Instant::now() + READY_WITHIN;
    loop {
        match connect(kubeconfig).await {
            Err(_) if Instant::now() < deadline => sleep(ASK_EVERY).await,
            outcome => return outcome.map_err(DemoError::NotReady),
        }
    }
}

/// The kubeconfig is read anew each time, since it names a certificate that the server has yet to write.
async fn connect(kubeconfig: &Path) -> Result<Cluster, ApiError> {
    let cluster = Cluster::from_kubeconfig(Some(kubeconfig)).await?;
    cluster.get_path("/readyz").await?;
    Ok(cluster)
}
