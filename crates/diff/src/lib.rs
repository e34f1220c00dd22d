//! Predicts what an apply would change.
