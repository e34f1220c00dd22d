//! The HTTP endpoints: webhooks, probes and metrics.

pub mod metrics;
pub mod webhook;
