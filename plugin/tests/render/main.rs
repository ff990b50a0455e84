//! Renders with the real Helm and Kustomize.

mod archive;
mod charts;
mod directory;
mod helm;
mod kustomize;
mod repo;
mod sandbox;
