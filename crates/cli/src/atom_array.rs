//! Three values for each atom and frame, such as forces, on their way to a NumPy file.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use npyz::WriterBuilder;

/// Holds the frames on disk, since the header needs their number. The file has no name, so even a run that is killed
/// leaves nothing behind.
pub struct AtomArray {
    spool: BufWriter<File>,
    frames: usize,
    atoms: usize,
}

impl AtomArray {
    pub fn new(spool: File) -> Self {
        Self { spool: BufWriter::new(spool), frames: 0, atoms: 0 }
    }

    pub fn add(&mut self, values: &[[f64; 3]]) -> io::Result<()> {
        (self.frames, self.atoms) = (self.frames + 1, values.len());
        values.as_flattened().iter().try_for_each(|value| self.spool.write_all(&value.to_le_bytes()))
    }

    /// Writes float64 of shape (atoms, 3), with a leading axis if there are several frames.
    pub fn write_npy(&mut self, file: &mut impl Write) -> io::Result<()> {
        let shape = [self.frames, self.atoms, 3].map(|size| size as u64);
        let shape = if self.frames == 1 { &shape[1..] } else { &shape };
        let mut writer = npyz::WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd()?;
        self.spool.rewind()?;
        let (mut spool, mut bytes) = (BufReader::new(self.spool.get_ref()), [0; 8]);
        for _ in 0..shape.iter().product() {
            spool.read_exact(&mut bytes)?;
            writer.push(&f64::from_le_bytes(bytes))?;
        }
        writer.finish()
    }
}
