//! A GitOps controller for Kubernetes that replaces Argo CD.

fn main() {}
