//! Turns a source into manifests as Argo CD would: with Helm, with Kustomize or as it is.

mod context;
mod downloads;
mod options;
mod policy;

pub use context::Context;
pub use downloads::Downloads;
pub use options::*;
pub use policy::Policy;
