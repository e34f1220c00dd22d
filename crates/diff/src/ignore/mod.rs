//! Ignoring a field means giving the target the live value, so that neither a comparison nor an apply sees a change.

mod jq;
mod managers;
mod mask;
mod overlay;
mod selectors;
mod updates;

pub(crate) use managers::trust;
pub(crate) use mask::Mask;
pub use mask::Path;
pub(crate) use overlay::overlay;
pub(crate) use selectors::Selectors;
pub use updates::UpdateRules;
