//! Renders Kubernetes manifests and pins their images to digests.
//!
//! Data flows through one module a stage: [`settings`], [`render`], [`scan`], [`resolve`] (with
//! [`select`] and [`registry`]) and [`rewrite`]. [`pipeline`] runs them, and a [`lock`] makes its
//! result repeatable.

pub mod image;
pub mod limits;
pub mod lock;
pub mod operator;
pub mod pipeline;
pub mod problem;
mod process;
pub mod registry;
pub mod render;
pub mod resolve;
pub mod rewrite;
pub mod scan;
pub mod select;
pub mod settings;
pub mod text;
pub mod weighed;
pub mod yaml;
