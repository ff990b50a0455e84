//! One module for each command that a person or a pipeline runs.

pub mod explain;
pub mod generate;
pub mod pin;
