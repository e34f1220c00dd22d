//! What `trueup serve` does until it may write, and once it no longer may.

use std::{
    net::{IpAddr, SocketAddr},
    os::unix::{fs::MetadataExt, process::CommandExt},
};

use anyhow::Context;
use axum::{Router, http::header, routing::get};
use rustix::process::{WaitOptions, wait};
use tokio::{net::TcpListener, sync::watch};
use trueup_api::{Port, Standby};
use trueup_cluster::Cluster;
use trueup_setup::standby::{Candidate, Gatekeeper, Obstacle};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Stop,
    /// Nothing that was decided while we could write may be acted on later. A new process makes sure of that.
    StartAgain,
}

impl Ending {
    /// For after the runtime has shut down.
    pub(crate) fn carry_out(self) -> anyhow::Result<()> {
        if self == Self::Stop {
            return Ok(());
        }
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        let mut command = std::process::Command::new(std::env::current_exe()?);
        Err(command.args(std::env::args_os().skip(1)).exec()).context("cannot start again")
    }
}

pub(crate) async fn candidate(listen: SocketAddr, advertised: Option<IpAddr>, cluster: &Cluster) -> Candidate {
    let ip = match advertised.or(Some(listen.ip())).filter(|ip| !ip.is_unspecified()) {
        Some(ip) => ip,
        None => cluster.local_ip().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot find our own address; with several replicas, pass --advertise-ip");
            listen.ip()
        }),
    };
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let network = std::fs::metadata("/proc/self/ns/net").map_or(0, |namespace| namespace.ino());
    Candidate {
        host: host(&rustix::system::uname().nodename().to_string_lossy(), &boot, network),
        listen,
        address: SocketAddr::new(ip, listen.port()),
    }
}

/// Equal only for processes that share their ports, as the containers of a Pod do. Two machines may have one name.
fn host(name: &str, boot: &str, network: u64) -> String {
    format!("{name}_{}_{network}", boot.trim())
}

/// Says why it waits in the log, on the port and in a metric. Gives the metrics' listener back.
pub(crate) async fn wait_for_turn(
    keeper: &mut Gatekeeper,
    port: &Port,
    metrics: TcpListener,
) -> anyhow::Result<TcpListener> {
    let (metrics, (obstacles, latest)) = (metrics.into_std()?, watch::channel(None));
    let tell = |obstacle: Obstacle| {
        if obstacles.send_replace(Some(obstacle.clone())).as_ref() == Some(&obstacle) {
            return;
        }
        let standby = matches!(obstacle, Obstacle::ArgoCd(_)).then(|| Standby { reason: obstacle.to_string() });
        if standby.is_some() {
            tracing::info!("standing by: {obstacle}");
        } else {
            tracing::warn!("standing by: {obstacle}");
        }
        port.stand_by(standby);
    };
    tokio::select! {
        () = keeper.wait_for_turn(tell) => {}
        outcome = serve_metric(TcpListener::from_std(metrics.try_clone()?)?, latest) => outcome?,
    }
    port.stand_by(None);
    Ok(TcpListener::from_std(metrics)?)
}

async fn serve_metric(listener: TcpListener, mut latest: watch::Receiver<Option<Obstacle>>) -> anyhow::Result<()> {
    // A scrape during an ordinary start waits for the real page.
    latest.changed().await?;
    let page = move || {
        let reason = if matches!(*latest.borrow(), Some(Obstacle::ArgoCd(_))) { "argocd" } else { "error" };
        let text = format!("# TYPE trueup_standby gauge\ntrueup_standby{{reason=\"{reason}\"}} 1\n");
        // A connection that stayed open would go on getting this page.
        std::future::ready(([(header::CONNECTION, "close")], text))
    };
    let routes = Router::new().route("/metrics", get(page)).route("/healthz", get(|| async { "ok\n" }));
    Ok(axum::serve(listener, routes).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_of_one_name_differ_by_boot_and_by_network() {
        assert_eq!(host("localhost", "a-b\n", 1), "localhost_a-b_1");
        assert_ne!(host("localhost", "a", 1), host("localhost", "b", 1));
        assert_ne!(host("localhost", "a", 1), host("localhost", "a", 2));
    }
}
