//! Turns an Application's sources into objects: directories, Jsonnet, Helm, Kustomize and plugins.
//!
//! A source is rendered in two steps. Planning reads the repository in memory and settles what the tool will be given;
//! running copies just that to a scratch directory and starts the real tool there.
//!
//! Invariants:
//! - Whatever can change an output is read through a `Job`, which notes it. The cache is keyed on those notes, so a
//!   commit renders only the sources whose inputs it changed.
//! - Outputs live in memory only. Files reach the disk only in a private scratch directory, which goes with the render.
//! - Helm and Kustomize get no variable and no file that holds a credential, but those of their own repository.
//! - A failure is an error, never an empty or partial output.
//! - Nothing waits for the network while it holds one of the slots of local renders.

mod cache;
mod detect;
mod directory;
mod error;
mod helm;
mod input;
mod job;
mod jsonnet;
mod key;
mod kustomize;
mod lanes;
mod layout;
mod manifests;
mod output;
mod paths;
mod patience;
mod pipeline;
pub mod plugin;
mod probe;
mod references;
mod renderer;
mod request;
mod scratch;
mod secrets;
mod tool;
mod traps;
mod vanished;
mod variables;
mod volatile;

pub use cache::CacheCounts;
pub use error::RenderError;
pub use layout::{Layout, Values};
pub use output::{Manifest, Output, Rendered, RenderedSource};
pub use patience::Patience;
pub use renderer::Renderer;
pub use request::{Capabilities, Files, LastSync, Request};
