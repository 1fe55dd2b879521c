//! The lines that wait, and the thread that writes them. It outlives every reload, so that no
//! change of config can drop a line.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use super::Entry;
use super::lists::WrittenLists;
use super::uncached::Uncached;

const FLUSH_EVERY: Duration = Duration::from_millis(100);
/// So many lines are written at once, while they are still in the CPU's caches.
const BATCH_LINES: usize = 256;
/// Room that a longer backlog took is given up once that is written.
const KEPT_LINES: usize = 16 * BATCH_LINES;
const KEPT_BYTES: usize = 4 << 20;
/// About what a statement's line has besides its subject.
const LINE_OVERHEAD: usize = 256;

pub(crate) struct Log {
    queued: Mutex<Vec<Line>>,
    /// Bytes in `queued`, roughly, and in the sink's `unwritten`.
    backlog: AtomicUsize,
    sink: Mutex<Sink>,
    writer: OnceLock<Thread>,
}

pub(super) enum Line {
    Statement(Entry),
    Formatted(Vec<u8>),
}

pub(super) struct Output {
    stream: Box<dyn Write + Send>,
    /// A file's device and inode.
    file: Option<(u64, u64)>,
}

struct Sink {
    /// Changes places with the queue, so that neither has to grow again.
    taken: Vec<Line>,
    out: Output,
    /// Whole lines.
    unwritten: Vec<u8>,
    /// How much of the first of those `out` has had.
    begun: usize,
    lists: WrittenLists,
    is_failing: bool,
}

impl Log {
    pub(super) fn start(out: Output) -> Result<Arc<Self>, String> {
        let log = Arc::new(Self::new(out));
        let weak = Arc::downgrade(&log);
        let writer =
            thread::Builder::new().name("audit".into()).spawn(move || keep_flushing(&weak));
        let writer =
            writer.map_err(|cause| format!("cannot start the audit log's thread: {cause}"))?;
        log.writer.get_or_init(|| writer.thread().clone());
        Ok(log)
    }

    fn new(out: Output) -> Self {
        let (taken, unwritten, lists) = (Vec::new(), Vec::new(), WrittenLists::new());
        let sink = Mutex::new(Sink { taken, out, unwritten, begun: 0, lists, is_failing: false });
        Self {
            queued: Mutex::default(),
            backlog: AtomicUsize::new(0),
            sink,
            writer: OnceLock::new(),
        }
    }

    /// What the last output has no room for goes to `out`. Another file gets a begun line whole.
    pub(super) fn redirect(&self, out: Output) {
        self.flush();
        let mut sink = self.sink.lock();
        if sink.out.file != out.file {
            sink.begun = 0;
        }
        (sink.out, sink.lists) = (out, WrittenLists::new());
    }

    pub(super) fn backlog(&self) -> usize {
        self.backlog.load(Ordering::Relaxed)
    }

    pub fn flush(&self) {
        let mut sink = self.sink.lock();
        std::mem::swap(&mut sink.taken, &mut self.queued.lock());
        let counted = sink.unwritten.len() + sink.taken.iter().map(Line::size).sum::<usize>();
        let result = sink.write_out();
        self.backlog.fetch_add(sink.unwritten.len(), Ordering::Relaxed);
        self.backlog.fetch_sub(counted, Ordering::Relaxed);
        match (&result, sink.is_failing) {
            (Err(cause), false) => {
                tracing::error!(%cause, "cannot write the audit log; keeping its lines")
            }
            (Ok(()), true) => tracing::info!("the audit log is being written again"),
            _ => {}
        }
        sink.is_failing = result.is_err();
    }

    pub(super) fn append(&self, line: Line) {
        self.backlog.fetch_add(line.size(), Ordering::Relaxed);
        let mut queued = self.queued.lock();
        queued.push(line);
        let is_full = queued.len() == BATCH_LINES;
        drop(queued);
        if let Some(writer) = self.writer.get().filter(|_| is_full) {
            writer.unpark();
        }
    }
}

impl Output {
    pub fn open(path: &Path, base: &Path) -> Result<Self, String> {
        if path == Path::new("-") {
            return Ok(Self { stream: Box::new(io::stdout()), file: None });
        }
        let path = base.join(path);
        let file = OpenOptions::new().append(true).create(true).mode(0o640).open(&path);
        let (about, file) = (file.and_then(|file| Ok((file.metadata()?, file))))
            .map_err(|cause| format!("cannot open {}: {cause}", path.display()))?;
        Ok(Self { stream: Box::new(Uncached::new(file)), file: Some((about.dev(), about.ino())) })
    }
}

impl Line {
    fn size(&self) -> usize {
        match self {
            Self::Statement(Entry { subject, text, .. }) => {
                let text = text.as_deref().map_or(0, str::len);
                subject.brief.len() + subject.detail.len() + text + LINE_OVERHEAD
            }
            Self::Formatted(text) => text.len(),
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.flush();
        if let lost @ 1.. = *self.backlog.get_mut() {
            tracing::error!(
                bytes = lost,
                "the audit log closed with lines that could not be written"
            );
        }
    }
}

impl Sink {
    /// Unlike `write_all`, it keeps what a failure left over, so no line is lost or doubled.
    fn write_out(&mut self) -> io::Result<()> {
        for line in self.taken.drain(..) {
            match line {
                Line::Statement(entry) => {
                    format(&mut self.unwritten, |out| entry.write(out, &mut self.lists))
                }
                Line::Formatted(text) => self.unwritten.extend(text),
            }
        }
        while !self.unwritten.is_empty() {
            let written = match self.out.stream.write(&self.unwritten[self.begun..])? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => &self.unwritten[..self.begun + count],
            };
            let whole = written.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            self.begun = written.len() - whole;
            self.unwritten.drain(..whole);
        }
        self.taken.shrink_to(KEPT_LINES);
        self.unwritten.shrink_to(KEPT_BYTES);
        self.out.stream.flush()
    }
}

/// Appends a whole line or none.
pub(super) fn format(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) {
    let before = out.len();
    if let Err(cause) = write(out) {
        out.truncate(before);
        tracing::error!(%cause, "cannot format an audit line");
    }
}

fn keep_flushing(log: &Weak<Log>) {
    while let Some(log) = log.upgrade() {
        log.flush();
        drop(log);
        thread::park_timeout(FLUSH_EVERY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A disk with room for so many more bytes.
    #[derive(Clone, Default)]
    struct Disk(Arc<Mutex<(Vec<u8>, usize)>>);

    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let (content, room) = &mut *self.0.lock();
            let fitting = bytes.len().min(*room);
            content.extend(&bytes[..fitting]);
            *room -= fitting;
            if fitting == 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(fitting) }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Disk {
        fn file(&self, inode: u64) -> Output {
            Output { stream: Box::new(self.clone()), file: Some((0, inode)) }
        }
    }

    #[test]
    fn a_full_disk_loses_no_line_and_tears_none_whatever_file_follows() {
        for (inode, want) in [(1, "first\nsecond\nthird\n"), (2, "first\nsec|second\nthird\n")] {
            let disk = Disk::default();
            disk.0.lock().1 = 9;
            let log = Log::new(disk.file(1));
            for line in ["first\n", "second\n", "third\n"] {
                log.append(Line::Formatted(line.into()));
                log.flush();
            }
            assert_eq!(log.backlog(), "second\nthird\n".len());

            log.redirect(disk.file(inode));
            disk.0.lock().1 = 100;
            log.flush();
            assert_eq!(disk.0.lock().0, want.replace('|', "").as_bytes());
            assert_eq!(log.backlog(), 0);
        }
    }
}
