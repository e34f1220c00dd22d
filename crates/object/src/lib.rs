//! Kubernetes objects as values: YAML as kubectl reads it, keys, digests and masking.
