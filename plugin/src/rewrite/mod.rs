//! Puts pins into rendered text.

use crate::problem::{Problem, Problems};
use crate::scan::Scan;

/// The annotation that says what became of a resource's images.
pub const ANNOTATION: &str = "digestpin.dev/images";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// An index into [`Scan::sites`].
    pub site: usize,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub edits: Vec<Edit>,
    /// An index into [`Scan::resources`], and the value of its [`ANNOTATION`].
    pub annotations: Vec<(usize, String)>,
}

pub fn splice(_text: &str, _scan: &Scan, _changes: &Changes) -> Result<String, Problems> {
    Err(Problem::new("splice", "it is not written yet", "wait for it").into())
}

pub fn patches(_scan: &Scan, _changes: &Changes) -> String {
    String::new()
}
