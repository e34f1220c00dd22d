//! Sends spans to an OpenTelemetry collector, over gRPC.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Context;
use http::{HeaderMap, HeaderName, HeaderValue};
use hyper_rustls::HttpsConnectorBuilder;
use opentelemetry::KeyValue;
use opentelemetry_otlp::WithTonicConfig;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use rustls_platform_verifier::ConfigVerifierExt;
use tonic::{
    metadata::MetadataMap,
    transport::{Channel, Endpoint},
};
use trueup_model::settings::TraceSettings;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);

/// Nothing is connected before the first batch. Spans wait in a bounded queue, and are dropped when it is full.
pub(crate) fn provider(settings: &TraceSettings) -> anyhow::Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_tonic()
        .with_channel(channel(settings).context("otlp.address")?)
        .with_metadata(MetadataMap::from_headers(headers(settings)?))
        .build()?;
    let resource = Resource::builder()
        .with_service_name("trueup")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(settings.attributes.iter().cloned().map(|(key, value)| KeyValue::new(key, value)))
        .build();
    let exporter = Reporting { exporter, is_failing: AtomicBool::new(false) };
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build())
}

fn channel(settings: &TraceSettings) -> anyhow::Result<Channel> {
    let scheme = if settings.insecure { "http" } else { "https" };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{}", settings.address))?;
    let endpoint = endpoint.connect_timeout(EXPORT_TIMEOUT).timeout(EXPORT_TIMEOUT);
    if settings.insecure {
        return Ok(endpoint.connect_lazy());
    }
    let tls = rustls::ClientConfig::with_platform_verifier()?;
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http2().build();
    Ok(endpoint.connect_with_connector_lazy(connector))
}

fn headers(settings: &TraceSettings) -> anyhow::Result<HeaderMap> {
    let all = settings.headers.iter().map(|(name, value)| {
        let mut value = HeaderValue::from_str(value.expose()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name).ok()?, value))
    });
    all.collect::<Option<_>>().context("otlp.headers: a name or value holds a character that HTTP does not allow")
}

/// Logs when exports start to fail, and when they work again.
#[derive(Debug)]
struct Reporting {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        match (self.is_failing.swap(outcome.is_err(), Relaxed), outcome.is_err()) {
            // The collector's own words may repeat a header.
            (false, true) => tracing::warn!("traces are being dropped: the collector is out of reach or refuses them"),
            (true, false) => tracing::info!("the collector takes traces again"),
            _ => {}
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
