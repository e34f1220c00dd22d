//! Applications, projects, settings and credentials, as the control cluster holds them.
