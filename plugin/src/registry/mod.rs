//! Asks OCI registries.
//!
//! A question passes down through these, each with one job:
//!
//! | Modules | Decide |
//! |---|---|
//! | `client`, `project` | Whether it may be asked, and whether it has been already |
//! | `manifest`, `content`, `tags`, `cosign` | What to request |
//! | `auth`, `challenge`, `token`, `wallet`, `login` | As whom |
//! | `exchange`, `host` | When, how often, and where a redirect may lead |
//! | `budget` | Whether there is memory for the reply |
//! | `http`, `pool`, `trust`, `zone` | Over which connection |

mod auth;
mod budget;
mod cache;
mod challenge;
mod client;
mod content;
mod cosign;
mod error;
mod exchange;
mod host;
mod http;
mod interface;
mod login;
mod manifest;
mod pool;
mod project;
mod tags;
mod token;
mod trust;
mod wallet;
mod zone;

pub use client::{Access, Client, Session};
pub use interface::{Build, Error, ErrorKind, Registry, Verdict};
pub use project::Project;
pub use trust::install_crypto;
