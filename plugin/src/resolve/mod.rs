//! From the images that a scan found to their pins.

mod ask;
mod assign;
mod locked;

pub use ask::{Depth, Findings, Inquiry, some_of};
pub use assign::{Fate, Image, assign, place, unmatched};
pub use locked::{Resolved, change_project, resolve};
