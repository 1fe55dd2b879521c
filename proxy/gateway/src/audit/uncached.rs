//! A file whose pages the kernel may reuse as soon as they are on disk. A busy log would otherwise
//! fill the page cache with lines that nobody reads again, and take fresh memory for each write.

use std::fs::File;
use std::io::{Result, Write};

/// Each release starts the writing of what is new, and frees what the last one wrote.
const RELEASE_EVERY: usize = 4 << 20;

pub(super) struct Uncached {
    file: File,
    unreleased: usize,
}

impl Uncached {
    pub fn new(file: File) -> Self {
        Self { file, unreleased: 0 }
    }

    /// It is only advice, so a refusal, as for a pipe, is no failure.
    fn release(&mut self) {
        self.unreleased = 0;
        // SAFETY: it takes no pointer, and the descriptor is open.
        #[cfg(target_os = "linux")]
        #[allow(unsafe_code)]
        unsafe {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(&self.file);
            libc::posix_fadvise(descriptor, 0, 0, libc::POSIX_FADV_DONTNEED);
        }
    }
}

impl Write for Uncached {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        let written = self.file.write(bytes)?;
        self.unreleased += written;
        if self.unreleased >= RELEASE_EVERY {
            self.release();
        }
        Ok(written)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.flush()
    }
}
