//! Reads YAML and JSON the way Argo CD does, into trees that know where each value is written.
//!
//! [`documents`] cuts a text apart, [`Document::parse`] gives a [`Tree`], and a [`Value`] walks it
//! with aliases and merge keys resolved. [`Put`]s change a document and keep its other bytes;
//! [`Value::reshaped`] does so for changes of any shape.

mod build;
mod common;
mod data;
mod edit;
mod emit;
mod json;
mod libyaml;
mod parallel;
mod parser;
mod reshape;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod unshare;
mod value;

pub use data::to_text;
pub use edit::{Patch, Put, Spot, apply, pieces};
pub use emit::quote;
pub use parallel::in_parallel;
pub use split::{Document, documents, join};
pub use tree::Tree;
pub use value::Value;

/// Why a document cannot be read.
#[derive(Debug)]
pub struct Error {
    /// In bytes from the start of the document.
    pub offset: usize,
    pub cause: String,
    pub remedy: &'static str,
}

impl Error {
    pub fn new(offset: usize, cause: impl ToString, remedy: &'static str) -> Self {
        Self {
            offset,
            cause: cause.to_string(),
            remedy,
        }
    }
}
