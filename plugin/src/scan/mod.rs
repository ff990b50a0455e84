//! Finds the images in rendered text.

mod path;
mod site;

pub use path::{ImagePath, ImagePathError};
pub use site::{Handling, Reason, Resource, Site};

use crate::limits::Limits;
use crate::problem::{Problem, Problems};

#[derive(Debug, Default)]
pub struct Scan {
    pub resources: Vec<Resource>,
    /// In the order of their resources.
    pub sites: Vec<Site>,
    /// The given paths that led to no image.
    pub unmatched_paths: Vec<ImagePath>,
}

pub fn scan(_text: &str, _paths: &[ImagePath], _limits: &Limits) -> Result<Scan, Problems> {
    Err(Problem::new("scan", "it is not written yet", "wait for it").into())
}
