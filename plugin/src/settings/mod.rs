//! An Application's settings.
