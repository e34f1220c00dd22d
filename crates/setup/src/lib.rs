//! Installs trueup's definitions, and runs the demo's control plane.
