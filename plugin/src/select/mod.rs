//! Chooses among tags and decides when a pin moves. Nothing here does any input or output.

mod advance;
mod filter;
pub mod newest;
mod pin;
mod question;
mod range;
#[cfg(test)]
mod tests;
mod version;

pub use advance::{Answer, Candidate, advance, compare};
pub use filter::{Filter, Refusal, compile_glob, compile_path_glob, compile_regex};
pub use pin::Pin;
pub use question::{Question, QuestionId, Selector, Strategy, fingerprint};
pub use range::{Range, RangeError};
pub use version::{Version, reads_as_version};
