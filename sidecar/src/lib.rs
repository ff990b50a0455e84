//! The `digestpin` program: its commands, the CMP server and the watcher.

pub mod cli;
pub mod cluster;
mod commands;
mod doctor;
pub mod engine;
mod inputs;
mod migrate;
mod serve;
mod service;
pub mod terminal;
pub mod watch;
