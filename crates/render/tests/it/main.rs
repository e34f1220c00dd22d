//! Renders real Git repositories with the real `helm` and `kustomize`.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic")]

mod bench;
mod cache;
mod charts;
mod directory;
mod helm;
mod kustomize;
mod plugin;
mod property;
