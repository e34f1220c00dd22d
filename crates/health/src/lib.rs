//! Says how an object is doing.
