//! From the images that a scan found to their pins.

mod ask;
mod assign;
mod findings;
mod locked;

pub use ask::{Depth, Inquiry};
pub use assign::{Fate, Image, assign, place, unmatched};
pub use findings::{Findings, some_of};
pub use locked::{Resolved, change_project, resolve};
