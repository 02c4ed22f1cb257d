//! Pairs on their way to a NumPy archive.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use molkern::Pairs;
use serde_bytes::ByteBuf;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::latch::Latch;
use super::record::Record;
use crate::output;

const BUFFER_BYTES: usize = 1 << 18;

/// The value of `--quantities`: distinct letters of `ijSdD`.
#[derive(Clone)]
pub struct Quantities(String);

impl Quantities {
    pub fn has(&self, letter: char) -> bool {
        self.0.contains(letter)
    }

    /// The bytes that [`Archive::add`] would append to each array.
    pub fn encode(&self, pairs: &Pairs, atoms: &[usize]) -> Result<Vec<ByteBuf>> {
        let encode = |letter| {
            let mut bytes = Vec::new();
            write_array(&mut bytes, letter, pairs, atoms)?;
            Ok(bytes.into())
        };
        self.0.chars().map(encode).collect()
    }
}

impl FromStr for Quantities {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let letters: String = "ijSdD".chars().filter(|&letter| text.contains(letter)).collect();
        let is_valid = !text.is_empty() && letters.len() == text.len();
        is_valid.then_some(Self(letters)).ok_or("expected any of the letters i, j, S, d and D, each once, such as ijS")
    }
}

impl fmt::Display for Quantities {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Holds each array in a file with no name, since its header needs its length and the archive takes one at a time.
pub struct Archive {
    destination: PathBuf,
    spools: Vec<(char, BufWriter<File>)>,
}

impl Archive {
    pub fn new(quantities: Quantities, destination: &Path) -> Result<Self> {
        let spool = |letter| Ok((letter, BufWriter::with_capacity(BUFFER_BYTES, output::spool_beside(destination)?)));
        Ok(Self { destination: destination.into(), spools: quantities.0.chars().map(spool).collect::<Result<_>>()? })
    }

    /// Appends a frame. `atoms` gives the file's index of each atom that was searched.
    pub fn add(&mut self, pairs: &Pairs, atoms: &[usize]) -> Result<()> {
        let written = self.spools.iter_mut().try_for_each(|(letter, spool)| write_array(spool, *letter, pairs, atoms));
        written.with_context(|| output::cannot_write(&self.destination))
    }

    /// Appends what [`Quantities::encode`] has made of a frame.
    pub fn add_encoded(&mut self, arrays: &[ByteBuf]) -> Result<()> {
        let written = self.spools.iter_mut().zip(arrays).try_for_each(|((_, spool), bytes)| spool.write_all(bytes));
        written.with_context(|| output::cannot_write(&self.destination))
    }

    /// Writes the pairs of these frames, uncompressed.
    pub fn write(&mut self, file: &mut (impl Write + Seek), records: &[Record]) -> Result<()> {
        let (mut zip, frames) = (ZipWriter::new(Latch::new(file)), records.len());
        let mut starts = vec![0];
        records.iter().for_each(|record| starts.push(starts[starts.len() - 1] + record.pairs));
        for (letter, spool) in &mut self.spools {
            let (dtype, shape) = match letter {
                'i' | 'j' => ("<i8", &[starts[frames]][..]),
                'S' => ("<i4", &[starts[frames], 3][..]),
                'd' => ("<f8", &[starts[frames]][..]),
                _ => ("<f8", &[starts[frames], 3][..]),
            };
            start_array(&mut zip, &letter.to_string(), dtype, shape)?;
            spool.rewind()?;
            io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, spool.get_ref()), &mut zip)?;
        }
        start_array(&mut zip, "starts", "<i8", &[frames + 1])?;
        write_all(&mut zip, starts.iter().map(|&start| (start as i64).to_le_bytes()))?;
        start_array(&mut zip, "frames", "<i8", &[frames])?;
        write_all(&mut zip, records.iter().map(|record| (record.frame as i64).to_le_bytes()))?;
        start_array(&mut zip, "cell", "<f8", &[frames, 3, 3])?;
        write_all(&mut zip, records.iter().flat_map(|record| record.cell).flatten().map(f64::to_le_bytes))?;
        start_array(&mut zip, "pbc", "|b1", &[frames, 3])?;
        write_all(&mut zip, records.iter().map(|record| record.periodic.map(u8::from)))?;
        Ok(zip.finish()?.finish()?)
    }
}

fn write_array(file: &mut impl Write, letter: char, pairs: &Pairs, atoms: &[usize]) -> io::Result<()> {
    let Pairs { indices, shifts, distances, vectors, .. } = pairs;
    let ends = |end: usize| indices.iter().map(move |pair| (atoms[pair[end] as usize] as i64).to_le_bytes());
    match letter {
        'i' => write_all(file, ends(0)),
        'j' => write_all(file, ends(1)),
        'S' => write_all(file, shifts.iter().flatten().flatten().map(|multiple| multiple.to_le_bytes())),
        'd' => write_all(file, distances.iter().flatten().map(|distance| distance.to_le_bytes())),
        _ => write_all(file, vectors.iter().flatten().flatten().map(|component| component.to_le_bytes())),
    }
}

fn write_all<const N: usize>(file: &mut impl Write, mut values: impl Iterator<Item = [u8; N]>) -> io::Result<()> {
    values.try_for_each(|bytes| file.write_all(&bytes))
}

/// Opens an entry, which may pass 4 GiB, with a header of version 1.0. That is padded so that the data align.
fn start_array(zip: &mut ZipWriter<impl Write + Seek>, name: &str, dtype: &str, shape: &[usize]) -> Result<()> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    zip.start_file(format!("{name}.npy"), options)?;
    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape})}}");
    let length = (MAGIC.len() + 2 + header.len() + 1).next_multiple_of(64) - MAGIC.len() - 2;
    zip.write_all(&[MAGIC, &(length as u16).to_le_bytes()].concat())?;
    Ok(writeln!(zip, "{header:<width$}", width = length - 1)?)
}
