//! Writes files on several threads, since creating them is most of the work of unpacking.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{Builder, Scope, ScopedJoinHandle};

const THREADS: usize = 2;
/// Less is not worth waking a thread for.
const BATCH_BYTES: usize = 64 << 10;
const BATCHES_AHEAD: usize = 6;
/// What a part takes besides its content and its path.
const OVERHEAD_BYTES: usize = 128;

/// A directory belongs to one thread, so the parts of a file, and two files of one name, keep their order.
pub struct Writers<'scope> {
    root: &'scope Path,
    all: Vec<Writer<'scope>>,
    by_directory: HashMap<PathBuf, usize>,
}

pub struct Writer<'scope> {
    batch: Vec<Part>,
    bytes: usize,
    queue: SyncSender<Vec<Part>>,
    thread: ScopedJoinHandle<'scope, io::Result<()>>,
}

struct Part {
    file: PathBuf,
    offset: u64,
    content: Vec<u8>,
}

impl<'scope> Writers<'scope> {
    pub fn start(scope: &'scope Scope<'scope, '_>, root: &'scope Path) -> io::Result<Self> {
        let start = |_| {
            let (queue, batches) = sync_channel::<Vec<Part>>(BATCHES_AHEAD);
            let work = move || batches.into_iter().flatten().try_for_each(Part::write);
            let thread = Builder::new().spawn_scoped(scope, work)?;
            Ok(Writer {
                batch: Vec::new(),
                bytes: 0,
                queue,
                thread,
            })
        };
        let all = (0..THREADS).map(start).collect::<io::Result<_>>()?;
        Ok(Self {
            root,
            all,
            by_directory: HashMap::new(),
        })
    }

    /// Makes the directory, if it is new.
    pub fn of_directory(&mut self, directory: &Path) -> io::Result<&mut Writer<'scope>> {
        if !self.by_directory.contains_key(directory) {
            fs::create_dir_all(self.root.join(directory))?;
            let next = self.by_directory.len() % THREADS;
            self.by_directory.insert(directory.into(), next);
        }
        Ok(&mut self.all[self.by_directory[directory]])
    }

    /// Waits until all is written.
    pub fn finish(mut self) -> io::Result<()> {
        self.all.iter_mut().for_each(Writer::flush);
        self.all
            .into_iter()
            .try_for_each(|Writer { queue, thread, .. }| {
                drop(queue);
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
    }
}

impl Writer<'_> {
    /// The part at the offset 0 begins a new file.
    pub fn write(&mut self, file: PathBuf, offset: u64, content: Vec<u8>) {
        self.bytes += OVERHEAD_BYTES + file.as_os_str().len() + content.len();
        self.batch.push(Part {
            file,
            offset,
            content,
        });
        if self.bytes >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.bytes = 0;
        // A thread that has failed gives its reason at the end.
        let _ = self.queue.send(std::mem::take(&mut self.batch));
    }
}

impl Part {
    fn write(self) -> io::Result<()> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(self.offset == 0)
            .open(self.file)?;
        file.write_all_at(&self.content, self.offset)
    }
}
