//! The metrics port. Values are read from their owners at each scrape.

use std::{fmt, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{MetricType, counter::ConstCounter},
    registry::Registry,
};
use trueup_engine::Engine;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(engine: Engine) -> Router {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(RenderCache(engine)));
    Router::new().route("/metrics", get(scrape)).route("/healthz", get("ok\n")).with_state(Arc::new(registry))
}

async fn scrape(State(registry): State<Arc<Registry>>) -> Result<impl IntoResponse, StatusCode> {
    let mut body = String::new();
    text::encode(&mut body, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], body))
}

struct RenderCache(Engine);

impl fmt::Debug for RenderCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RenderCache")
    }
}

impl Collector for RenderCache {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let counts = self.0.services().renderer.cache_counts();
        let help = "Sources that were asked for, by whether the render cache had them";
        let mut family = encoder.encode_descriptor("trueup_render_cache_requests", help, None, MetricType::Counter)?;
        for (result, count) in [("hit", counts.hits), ("miss", counts.misses)] {
            ConstCounter::new(count).encode(family.encode_family(&[("result", result)])?)?;
        }
        Ok(())
    }
}
