//! Notices changed files by polling their metadata, which works on every kind of mount.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

pub struct Watcher {
    /// The files as they were just before they were last read.
    read: Stamps,
    read_at: SystemTime,
    /// The files at the last poll.
    seen: Stamps,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Files {
    Unchanged,
    /// Perhaps still being written. Half of a config could be valid, and lack its policy plugin.
    Changing,
    /// Changed, and the same for two polls in a row.
    Changed,
}

impl Watcher {
    /// Watches a file that is about to be read.
    pub fn new(path: &Path) -> Self {
        let read = Stamps::from([(path.to_owned(), Stamp::of(path))]);
        Self { seen: read.clone(), read, read_at: SystemTime::now() }
    }

    pub fn poll(&mut self) -> Files {
        let now = self.stamps();
        let files = if now == self.read {
            Files::Unchanged
        } else if now == self.seen {
            Files::Changed
        } else {
            Files::Changing
        };
        self.seen = now;
        files
    }

    /// Called before the files are read again, so that a change during the build is not lost.
    pub fn mark(&mut self) {
        self.read_at = SystemTime::now();
        self.read = self.stamps();
    }

    /// Watches these files, which the build has read, in place of the earlier ones.
    pub fn follow(&mut self, files: Vec<PathBuf>) {
        let stamped = files.into_iter().map(|path| {
            // A newcomer has no stamp from before the build, so one that is younger counts as changed.
            let newcomer = || Stamp::of(&path).filter(|stamp| stamp.changed < self.read_at);
            let stamp = self.read.get(&path).copied().unwrap_or_else(newcomer);
            (path, stamp)
        });
        self.read = stamped.collect();
    }

    fn stamps(&self) -> Stamps {
        self.read.keys().map(|path| (path.clone(), Stamp::of(path))).collect()
    }
}

/// Describes the file that a path leads to, so a swapped link, as in a ConfigMap, is a change.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    /// The inode's change time, which `cp -p` and `touch` cannot set back.
    changed: SystemTime,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        let age = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        let changed = SystemTime::UNIX_EPOCH.checked_add(age)?;
        Some(Self { inode: file.ino(), size: file.size(), changed })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::Files::{Changed, Changing, Unchanged};
    use super::*;

    #[test]
    fn a_change_is_reported_once_it_has_settled() {
        type Change = fn(&Path);
        let cases: [(&str, Change, [Files; 2]); 4] = [
            ("another file", |at| fs::write(at.join("b"), "longer").unwrap(), [Unchanged; 2]),
            ("rewritten", |at| fs::write(at.join("a"), "longer").unwrap(), [Changing, Changed]),
            ("removed", |at| fs::remove_file(at.join("a")).unwrap(), [Changing, Changed]),
            (
                "link swapped",
                |at| {
                    symlink("b", at.join("next")).unwrap();
                    fs::rename(at.join("next"), at.join("link")).unwrap();
                },
                [Changing, Changed],
            ),
        ];
        for (name, change, want) in cases {
            let folder = tempfile::tempdir().unwrap();
            let at = folder.path();
            fs::write(at.join("a"), "same").unwrap();
            fs::write(at.join("b"), "same").unwrap();
            symlink("a", at.join("link")).unwrap();
            let mut watcher = Watcher::new(&at.join("link"));
            change(at);
            assert_eq!([watcher.poll(), watcher.poll()], want, "{name}");
            watcher.mark();
            assert_eq!(watcher.poll(), Unchanged, "{name}");
        }
    }

    #[test]
    fn a_change_during_the_build_is_not_lost() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        fs::write(&path, "old").unwrap();
        let mut watcher = Watcher::new(&path);
        fs::write(&path, "newer").unwrap();
        watcher.follow(vec![path]);
        assert_eq!([watcher.poll(), watcher.poll()], [Changing, Changed]);
    }
}
