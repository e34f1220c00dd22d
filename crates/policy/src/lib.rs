//! Decides whether to sync, heal or wait, and what a project permits.
