//! What the two long-running commands share.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// One JSON object a line, on standard error. `DIGESTPIN_LOG` sets the level.
pub fn log_as_json() {
    let filter =
        EnvFilter::try_from_env("DIGESTPIN_LOG").unwrap_or_else(|_| "warn,digestpin=info".into());
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_current_span(false)
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .init();
}

/// Resolves on SIGTERM or SIGINT.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
