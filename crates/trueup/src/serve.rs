//! `trueup serve`: wires the controller together and runs it until it is told to stop.

use std::{
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    os::fd::AsFd,
    path::PathBuf,
    pin::pin,
};

use anyhow::Context;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use trueup_api::{Api, Port, Transport, metrics::Extras};
use trueup_cluster::{Cluster, gate};
use trueup_engine::Engine;
use trueup_fleet::Fleet;
use trueup_notify::Notifier;
use trueup_setup::standby::Gatekeeper;
use trueup_share::Share;
use trueup_store::Store;

use crate::{
    data_dir::DataDir,
    logging, services,
    standby::{self, Ending},
};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The cluster that holds the Applications [default: KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, env = "TRUEUP_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The namespace of the settings, projects and Applications [default: the context's or the Pod's]
    #[arg(long, short, env = "TRUEUP_NAMESPACE")]
    namespace: Option<String>,
    /// The address of the API and the webhook
    #[arg(long, env = "TRUEUP_LISTEN", value_name = "ADDR", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// Where other replicas reach --listen [default: its own address; for 0.0.0.0, the one that leads to the API server]
    #[arg(long, env = "TRUEUP_ADVERTISE_IP", value_name = "IP")]
    advertise_ip: Option<IpAddr>,
    /// The address of the metrics
    #[arg(long, env = "TRUEUP_METRICS_LISTEN", value_name = "ADDR", default_value = "0.0.0.0:8082")]
    metrics_listen: SocketAddr,
    /// Labels of Applications to show in argocd_app_labels
    #[arg(long, env = "TRUEUP_METRICS_APPLICATION_LABELS", value_name = "LABELS", value_delimiter = ',')]
    metrics_application_labels: Vec<String>,
    /// Types of condition to count in argocd_app_condition
    #[arg(long, env = "TRUEUP_METRICS_APPLICATION_CONDITIONS", value_name = "TYPES", value_delimiter = ',')]
    metrics_application_conditions: Vec<String>,
    /// Labels of ApplicationSets to show in argocd_appset_labels
    #[arg(long, env = "TRUEUP_METRICS_APPLICATIONSET_LABELS", value_name = "LABELS", value_delimiter = ',')]
    metrics_applicationset_labels: Vec<String>,
    /// Where repositories are cached and the timeline is kept. Losing it costs only time and that [default: trueup-UID under TMPDIR]
    #[arg(long, env = "TRUEUP_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Serve plain HTTP and h2c, for when something in front does TLS
    #[arg(long, env = "ARGOCD_SERVER_INSECURE")]
    insecure: bool,
    #[command(flatten)]
    logging: logging::Options,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<Ending> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });
    let (log, port) = (logging::start(&options.logging), Port::default());
    let (listener, metrics) = (listen(options.listen).await?, listen(options.metrics_listen).await?);
    let address = listener.local_addr()?;
    // Another process on this host takes a closed port to mean that we write no more.
    let _held_to_the_end = listener.as_fd().try_clone_to_owned()?;
    let answering = tokio::spawn(port.clone().serve(listener));
    let (cluster, share) = (Cluster::from_kubeconfig(options.kubeconfig.as_deref()).await?, Share::default());
    let namespace = options.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let candidate = standby::candidate(address, options.advertise_ip, &cluster).await;
    let mut keeper = Gatekeeper::new(&cluster, namespace, candidate, share.clone());
    let mut turn = Box::pin(async {
        let metrics = standby::wait_for_turn(&mut keeper, &port, metrics).await?;
        tokio::select! {
            outcome = serve(&options, &port, metrics, share.clone(), log.clone()) => match outcome? {},
            obstacle = keeper.keep_turn() => {
                tracing::warn!("writing no more: {obstacle}");
                anyhow::Ok(Ending::StartAgain)
            }
        }
    });
    let ending = tokio::select! {
        ending = &mut turn => ending?,
        () = &mut signalled => Ending::Stop,
    };
    port.shutdown().cancel();
    if ending == Ending::StartAgain {
        log.stop_traces().await;
        return Ok(tokio::select! { _ = answering => ending, () = signalled => Ending::Stop });
    }
    tracing::info!("stopping");
    tokio::select! {
        (answered, ()) = async { tokio::join!(answering, share.stop()) } => answered?,
        _ = &mut turn, if gate::is_open() => {}
    }
    drop(turn);
    keeper.resign().await;
    log.stop_traces().await;
    Ok(ending)
}

async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// Runs only while this process may write, so whatever starts here need not ask.
async fn serve(
    options: &Options,
    port: &Port,
    metrics: TcpListener,
    share: Share,
    log: logging::Log,
) -> anyhow::Result<Infallible> {
    let mut tasks = JoinSet::new();
    let data_dir = DataDir::claim(options.data_dir.as_deref())?;
    let engine = start_engine(options, &data_dir, share.clone(), log, &mut tasks).await?;
    let notifier = Notifier::start(engine.clone(), &mut tasks);
    let transport = if options.insecure { Transport::Plain } else { Transport::AsConfigured };
    let fleet = Fleet::start(engine.clone(), &mut tasks);
    let api = Api::start(port, engine, fleet, notifier, transport, &mut tasks).await?;
    let extras = Extras {
        labels: options.metrics_application_labels.clone(),
        conditions: options.metrics_application_conditions.clone(),
        set_labels: options.metrics_applicationset_labels.clone(),
    };
    share.declare_ready();
    tracing::info!(version = env!("CARGO_PKG_VERSION"), listen = %options.listen, "serving");
    tokio::select! {
        outcome = axum::serve(metrics, trueup_api::metrics::routes(api, extras)) => anyhow::bail!("the metrics' port has closed: {outcome:?}"),
        // Going on without one of these would look healthy and not be.
        ended = tasks.join_next() => anyhow::bail!("a task that the controller needs has ended: {ended:?}"),
    }
}

async fn start_engine(
    options: &Options,
    DataDir { path: data_dir, neighbours, .. }: &DataDir,
    share: Share,
    log: logging::Log,
    tasks: &mut JoinSet<()>,
) -> anyhow::Result<Engine> {
    let cluster = Cluster::from_kubeconfig(options.kubeconfig.as_deref()).await?;
    let namespace = options.namespace.clone().unwrap_or_else(|| cluster.default_namespace().to_owned());
    tracing::info!(namespace, "reading settings and Applications");
    let store = Store::open(cluster, &namespace, services::environment(), share, tasks).await;
    log.follow(store.config(), tasks).await;
    store.keep_timeline(data_dir, tasks);
    let services = services::assemble(store, data_dir, options.kubeconfig.as_deref())?;
    services.renderer.hide([neighbours.clone()]);
    Ok(Engine::start(services, tasks))
}
