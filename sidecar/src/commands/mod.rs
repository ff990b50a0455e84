//! One module for each command that a person or a pipeline runs.

pub mod explain;
pub mod export;
pub mod generate;
pub mod history;
pub mod hold;
pub mod pin;
pub mod rollback;
pub mod status;
pub mod wait;
