//! The HTTP endpoints: webhooks, probes and metrics.
