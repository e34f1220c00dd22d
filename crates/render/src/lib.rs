//! Turns a source into objects: directories, Helm, Kustomize, Jsonnet and plugins.
