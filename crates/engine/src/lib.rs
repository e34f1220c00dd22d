//! Compares and syncs Applications.
