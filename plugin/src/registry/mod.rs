//! Asks OCI registries.
//!
//! A question goes down through `project` (asked once a session), `manifest`, `tags` or `cosign`
//! (what to request), `auth` with `token` and `login` (as whom), `exchange` with `host` (retries,
//! redirects and pacing) and `http` with `zone` (one request).

mod auth;
mod cache;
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
mod project;
mod tags;
mod token;
mod zone;

pub use client::{Access, Client, Session};
pub use http::install_crypto;
pub use interface::{Build, Error, ErrorKind, Registry, Verdict};
pub use project::Project;
