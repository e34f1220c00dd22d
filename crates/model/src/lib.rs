//! Applications, projects and settings, typed.
