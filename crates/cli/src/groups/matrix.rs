//! A matrix of energies, in each frame and on average.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::SpooledTempFile;

use crate::console::shortened;
use crate::moments::Moments;

/// Each term's key in JSON and CSV, and its label for people.
pub const TERMS: [(&str, &str); 3] = [("lj", "Lennard-Jones"), ("electrostatic", "Electrostatic"), ("total", "Total")];
pub const TOTAL: usize = 2;
/// The frames move to disk once they take more bytes than this.
const MOST_IN_MEMORY: usize = 1 << 20;

/// An energy for each of [`TERMS`].
pub type Terms = [f64; 3];

pub struct Entry {
    pub row: usize,
    pub column: usize,
    /// Its place among a frame's values.
    pub place: usize,
    /// Whether its row and column share atoms. Self energies then tend to dwarf every interaction.
    pub is_internal: bool,
    pub terms: [Moments; 3],
}

impl Entry {
    pub fn strength(&self) -> f64 {
        self.terms[TOTAL].mean().abs()
    }
}

pub struct Matrix {
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    /// Row by row. A symmetric matrix has only its upper triangle.
    pub entries: Vec<Entry>,
    /// The index of each frame in the input.
    pub frames: Vec<usize>,
    /// The values in a frame, which stays the same if entries are removed.
    stride: usize,
    /// Every frame's values, and the folder that they overflow into, unless only averages are wanted.
    history: Option<(RefCell<SpooledTempFile>, PathBuf)>,
}

impl Matrix {
    /// Each group with itself and with each later one.
    pub fn of_pairs(groups: Vec<String>, folder: PathBuf) -> Self {
        let count = groups.len();
        let places = (0..count).flat_map(|row| (row..count).map(move |column| (row, column)));
        let mut matrix = Self::new(groups.clone(), groups, places, Some(folder));
        matrix.entries.iter_mut().for_each(|entry| entry.is_internal = entry.row == entry.column);
        matrix
    }

    pub fn rectangular(rows: Vec<String>, columns: Vec<String>, folder: Option<PathBuf>) -> Self {
        let width = columns.len();
        let places = (0..rows.len()).flat_map(|row| (0..width).map(move |column| (row, column)));
        Self::new(rows, columns, places, folder)
    }

    fn new(
        rows: Vec<String>,
        columns: Vec<String>,
        places: impl Iterator<Item = (usize, usize)>,
        folder: Option<PathBuf>,
    ) -> Self {
        let entry = |(place, (row, column))| Entry { row, column, place, is_internal: false, terms: <_>::default() };
        let entries: Vec<_> = places.enumerate().map(entry).collect();
        let history = folder.map(|folder| (SpooledTempFile::new_in(MOST_IN_MEMORY, &folder).into(), folder));
        Self { rows, columns, stride: entries.len(), entries, frames: Vec::new(), history }
    }

    /// `energies` gives an entry's Lennard-Jones and electrostatic energies.
    pub fn add(&mut self, frame: usize, energies: impl Fn(&Entry) -> [f64; 2]) -> Result<()> {
        self.frames.push(frame);
        let mut bytes = Vec::with_capacity(self.stride * size_of::<[f64; 2]>());
        for entry in &mut self.entries {
            let energies = energies(entry);
            entry.terms.iter_mut().zip(with_total(energies)).for_each(|(moments, value)| moments.add(value));
            bytes.extend(energies.map(f64::to_le_bytes).as_flattened());
        }
        let Some((history, folder)) = &mut self.history else { return Ok(()) };
        let written = history.get_mut().write_all(&bytes);
        written.with_context(|| format!("cannot keep the frames' energies in {}", folder.display()))
    }

    /// The values of the frame at this place in `frames`, to be indexed by [`Entry::place`].
    pub fn read(&self, place: usize) -> io::Result<Vec<Terms>> {
        let (history, _) = self.history.as_ref().ok_or_else(|| io::Error::other("the frames were not kept"))?;
        let (mut history, mut bytes) = (history.borrow_mut(), vec![[[0; 8]; 2]; self.stride]);
        history.seek(SeekFrom::Start(place as u64 * size_of_val(&bytes[..]) as u64))?;
        history.read_exact(bytes.as_flattened_mut().as_flattened_mut())?;
        Ok(bytes.into_iter().map(|pair| with_total(pair.map(f64::from_le_bytes))).collect())
    }

    /// Removes the last group of a symmetric matrix, once all frames are in.
    pub fn remove_last_group(&mut self) {
        self.rows.pop();
        self.columns.pop();
        self.entries.retain(|entry| entry.column < self.columns.len());
    }

    pub fn by_row(&self) -> impl Iterator<Item = &[Entry]> {
        self.entries.chunk_by(|a, b| a.row == b.row)
    }

    /// Keeps this many characters of each of its two names.
    pub fn label(&self, entry: &Entry, characters: usize) -> String {
        [&self.rows[entry.row], &self.columns[entry.column]].map(|name| shortened(name, characters)).join(" – ")
    }
}

/// The entries of the largest mean total, from the strongest down. Internal ones count only if there are no others.
pub fn strongest(entries: &[Entry], count: usize) -> Vec<&Entry> {
    let all_internal = entries.iter().all(|entry| entry.is_internal);
    let mut ranked: Vec<_> = entries.iter().filter(|entry| all_internal || !entry.is_internal).collect();
    ranked.sort_by(|a, b| b.strength().total_cmp(&a.strength()));
    ranked.truncate(count);
    ranked
}

fn with_total([lj, electrostatic]: [f64; 2]) -> Terms {
    [lj, electrostatic, lj + electrostatic]
}
