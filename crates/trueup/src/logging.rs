//! Structured logs on standard error, and traces when a collector is named.

use std::{io::IsTerminal, sync::Arc, time::Duration};

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tokio::{
    sync::{Mutex, watch},
    task::JoinSet,
};
use tracing::Level;
use tracing_opentelemetry::OpenTelemetryLayer;
use tracing_subscriber::{
    Layer, Registry, filter::Targets, fmt, layer::SubscriberExt, reload, util::SubscriberInitExt,
};
use trueup_model::{
    names,
    settings::{Settings, TraceSettings},
};
use trueup_store::Config;

use crate::traces;

/// For the spans that are still queued when traces stop.
const LAST_EXPORT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "logging")]
pub(crate) struct Options {
    /// error, warn, info or debug. At debug, each decision is logged with its reason [default: controller.log.level, or info]
    #[arg(long, env = "TRUEUP_LOG_LEVEL", value_name = "LEVEL")]
    log_level: Option<Level>,
    /// [default: text on a terminal, otherwise json]
    #[arg(long, env = "TRUEUP_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Text,
}

#[derive(Clone)]
pub(crate) struct Log {
    fixed_level: Option<Level>,
    filter: reload::Handle<Targets, Registry>,
    /// Empty while traces are off, so that their spans are not even made.
    span_filter: reload::Handle<Targets, Registry>,
    spans: reload::Handle<Option<OpenTelemetryLayer<Registry, SdkTracer>>, Registry>,
    provider: Arc<Mutex<Option<SdkTracerProvider>>>,
}

/// Libraries stay silent: what they log is not masked.
fn ours_at(level: Option<Level>) -> Targets {
    Targets::new().with_target("trueup", level.unwrap_or(Level::INFO))
}

pub(crate) fn start(options: &Options) -> Log {
    let is_terminal = std::io::stderr().is_terminal();
    let (filter, handle) = reload::Layer::new(ours_at(options.log_level));
    let output = fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(is_terminal);
    let output = match options.log_format.unwrap_or(if is_terminal { Format::Text } else { Format::Json }) {
        Format::Json => output.json().flatten_event(true).with_span_list(false).boxed(),
        Format::Text => output.boxed(),
    };
    let ((span_gate, span_filter), (span_layer, spans)) =
        (reload::Layer::new(Targets::new()), reload::Layer::new(None));
    // With `and_then` the second layer's level would stand for both, and silence the log while traces are off.
    let layers = vec![output.with_filter(filter).boxed(), span_layer.with_filter(span_gate).boxed()];
    tracing_subscriber::registry().with(layers).init();
    Log { fixed_level: options.log_level, filter: handle, span_filter, spans, provider: Arc::default() }
}

impl Log {
    /// Keeps the level at `controller.log.level`, unless a flag has set it, and traces as `otlp.*` says.
    /// Both are in force on return, so that the first renders are logged and traced like the later ones.
    pub(crate) async fn follow(self, mut config: watch::Receiver<Arc<Config>>, tasks: &mut JoinSet<()>) {
        let mut applied = config.borrow_and_update().clone();
        self.apply(&applied.settings, None).await;
        tasks.spawn(async move {
            while config.changed().await.is_ok() {
                let latest = config.borrow_and_update().clone();
                self.apply(&latest.settings, applied.settings.traces.as_ref()).await;
                applied = latest;
            }
        });
    }

    async fn apply(&self, settings: &Settings, traced: Option<&TraceSettings>) {
        let wanted = settings.controller.log_level.as_deref().and_then(|name| name.parse().ok());
        let _ = self.filter.reload(ours_at(self.fixed_level.or(wanted)));
        if traced == settings.traces.as_ref() {
            return;
        }
        self.stop_traces().await;
        if let Some(wanted) = &settings.traces
            && let Err(error) = self.start_traces(wanted).await
        {
            tracing::error!("traces are off: {error:#}");
        }
    }

    async fn start_traces(&self, settings: &TraceSettings) -> anyhow::Result<()> {
        let provider = traces::provider(settings)?;
        let layer = OpenTelemetryLayer::new(provider.tracer("trueup")).with_context_activation(false);
        self.spans.reload(Some(layer.with_location(false).with_threads(false).with_target(false)))?;
        self.span_filter.reload(Targets::new().with_target(names::TRACED, Level::INFO))?;
        *self.provider.lock().await = Some(provider);
        tracing::info!(address = settings.address, "sending traces");
        Ok(())
    }

    /// The layer stays, so that the spans that are open can close.
    pub(crate) async fn stop_traces(&self) {
        let Some(provider) = self.provider.lock().await.take() else { return };
        let _ = self.span_filter.reload(Targets::new());
        let _ = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(LAST_EXPORT)).await;
    }
}
