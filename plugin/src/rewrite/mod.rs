//! Puts pins into rendered text.
