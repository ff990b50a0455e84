//! Runs the stages in order. Every command that pins goes through a [`Job`].

mod asked;
mod changes;
mod draft;
mod explain;
mod job;
mod source;

pub use draft::helm_values;
pub use explain::{Explained, Explanation, Refused};
pub use job::{Job, Manifests, Output};
pub use source::{Renderer, Source, Uncached};
