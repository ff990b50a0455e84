//! Chooses among tags.
