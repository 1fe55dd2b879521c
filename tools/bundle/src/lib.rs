//! Tells whether a bundled component was built from the present sources.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

/// A hash of the names and contents of one plugin's sources, the SDK and the WIT, under `root`.
pub fn stamp(root: &Path, plugin: &str) -> io::Result<String> {
    let mut files = Vec::new();
    collect(&root.join("wit"), &mut files)?;
    for package in [root.join("sdk"), root.join("plugins").join(plugin)] {
        files.push(package.join("Cargo.toml"));
        collect(&package.join("src"), &mut files)?;
    }
    files.sort();

    let mut hash = Sha256::new();
    for file in &files {
        hash.update(file.strip_prefix(root).unwrap_or(file).as_os_str().as_encoded_bytes());
        hash.update(Sha256::digest(fs::read(file)?));
    }
    Ok(hex::encode(hash.finalize()) + "\n")
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            collect(&entry.path(), files)?;
        } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    Ok(())
}
