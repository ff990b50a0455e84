//! Works through documents on several cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use super::Tree;
use crate::limits::Limits;
use crate::problem::{Problem, Problems};

/// Below this much text for each, another thread costs more than it saves.
const BYTES_PER_THREAD: usize = 64 << 10;
const MOST_THREADS: usize = 4;
/// A walk of a tree recurses, and a debug build's frames are large.
const STACK_PER_LEVEL: usize = 8 << 10;
const BATCH: usize = 16;
/// Far more than are shown. Without a bound, garbage would fill the memory with messages.
const MOST_PROBLEMS: usize = 1000;

/// The results of `work` in the order of `jobs`, which cover about `bytes` of text.
///
/// The threads' stacks suit the nesting limit, whatever stack the caller has.
pub fn in_parallel<J: Sync, T: Send>(
    jobs: &[J],
    bytes: usize,
    limits: &Limits,
    work: impl Fn(&J) -> Result<T, Problem> + Sync,
) -> Result<impl Iterator<Item = T>, Problems> {
    let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let worker = || {
        let mut done = Vec::new();
        while failures.load(Ordering::Relaxed) < MOST_PROBLEMS {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(batch) = jobs.chunks(BATCH).nth(index) else {
                break;
            };
            let (mut results, mut problems) = (Vec::with_capacity(BATCH), Problems::default());
            results.extend(batch.iter().filter_map(|job| problems.take(work(job))));
            failures.fetch_add(problems.0.len(), Ordering::Relaxed);
            done.push((index, problems.or(results)));
        }
        done
    };
    let threads = match bytes / BYTES_PER_THREAD {
        0 | 1 => 1,
        wanted => thread::available_parallelism().map_or(1, |cores| cores.get().min(wanted)),
    };
    let stack = (256 << 10) + STACK_PER_LEVEL * limits.nesting.min(Tree::DEEPEST);
    let mut batches = thread::scope(|scope| {
        let start = |_| {
            thread::Builder::new()
                .stack_size(stack)
                .spawn_scoped(scope, worker)
        };
        let running: Vec<_> = (0..threads.min(MOST_THREADS))
            .map(start)
            .collect::<Result<_, _>>()?;
        let joined = running.into_iter().map(|thread| thread.join());
        Ok(joined
            .flat_map(|done| done.unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect::<Vec<_>>())
    })
    .map_err(|error: std::io::Error| {
        let cause = format!("a thread cannot start: {error}");
        Problem::new(
            "the manifests",
            cause,
            "allow digestpin more processes and memory",
        )
    })?;
    batches.sort_by_key(|(index, _)| *index);
    let mut problems = Problems::default();
    let results: Vec<_> = batches
        .into_iter()
        .filter_map(|(_, batch)| problems.take(batch))
        .collect();
    problems.or(results.into_iter().flatten())
}
