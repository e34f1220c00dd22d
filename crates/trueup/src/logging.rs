//! Structured logs on standard error.

use std::{io::IsTerminal, sync::Arc};

use tokio::sync::watch;
use tracing::Level;
use tracing_subscriber::{
    Layer, Registry, filter::Targets, fmt, layer::SubscriberExt, reload, util::SubscriberInitExt,
};
use trueup_store::Config;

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

pub(crate) struct Log {
    fixed_level: Option<Level>,
    filter: reload::Handle<Targets, Registry>,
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
    tracing_subscriber::registry().with(filter).with(output).init();
    Log { fixed_level: options.log_level, filter: handle }
}

impl Log {
    /// Keeps the level at `controller.log.level`, unless a flag has set it.
    pub(crate) async fn follow(self, mut config: watch::Receiver<Arc<Config>>) {
        loop {
            let wanted =
                config.borrow_and_update().settings.controller.log_level.as_deref().and_then(|name| name.parse().ok());
            if self.filter.reload(ours_at(self.fixed_level.or(wanted))).is_err() || config.changed().await.is_err() {
                return;
            }
        }
    }
}
