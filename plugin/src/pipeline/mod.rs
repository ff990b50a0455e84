//! Runs the stages in order. Every command that pins goes through a [`Job`].

mod changes;
mod explain;
mod job;
mod source;

pub use explain::{Explained, Explanation, Refused};
pub use job::{Job, Manifests, Output, helm_values};
pub use source::{Renderer, Source, Uncached};
