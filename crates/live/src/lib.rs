//! The watch cache of a destination.
