//! Waves, hooks, pruning and deletion as step functions.
