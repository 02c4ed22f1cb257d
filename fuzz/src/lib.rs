//! What the fuzz targets share.

mod mutate;

use std::path::PathBuf;

pub use mutate::mutate;

/// Writes files to the temporary folder, over those of the previous input.
pub fn write(files: &[impl AsRef<[u8]>]) -> Vec<PathBuf> {
    let write_one = |(at, content): (usize, &_)| {
        let path = std::env::temp_dir().join(format!("molkern-fuzz-{}-{at}", std::process::id()));
        std::fs::write(&path, content).unwrap();
        path
    };
    files.iter().enumerate().map(write_one).collect()
}
