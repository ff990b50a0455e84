//! The registry client and the operator's settings, against servers on loopback.

mod logins;
mod resolving;
mod support;
