//! Git, Helm repositories, OCI registries, signatures and webhooks.
