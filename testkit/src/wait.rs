//! Waiting on conditions.

use std::time::{Duration, Instant};

/// Only a failing test waits this long. It is generous for the sake of busy machines.
const PATIENCE: Duration = Duration::from_secs(120);

/// Asks `probe` until it has a value. Panics, naming `what`, if it has none in two minutes.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        let waited = start.elapsed();
        assert!(waited < PATIENCE, "gave up waiting for {what}");
        // Quick things are seen quickly, and slow ones are not slowed further by the asking.
        std::thread::sleep(
            (waited / 8).clamp(Duration::from_millis(5), Duration::from_millis(250)),
        );
    }
}

/// [`wait_for`] a plain condition.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
