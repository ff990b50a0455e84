//! Turns a source directory into manifests.
