//! Asks OCI registries.

mod interface;

pub use interface::{Build, Error, ErrorKind, Registry, Verdict};
