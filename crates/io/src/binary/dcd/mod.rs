//! The trajectories of CHARMM, NAMD, OpenMM, LAMMPS and X-PLOR. A frame is a cell, and a record each for x, y and z.

mod cell;
mod header;
mod records;

use std::path::Path;
use std::sync::Arc;

use self::cell::CellRecord;
use self::header::Header;
use super::numbers::{check_positions, is_coordinate};
use super::{BinaryFormat, Pass, miscount_notice};
use crate::error::{Error, Result};
use crate::stream::{Draft, Input, Split, Undecoded};

const CELL: usize = 48;

pub fn starts(head: &[u8]) -> bool {
    header::dialect(head).is_some()
}

pub struct Dcd {
    layout: Arc<Layout>,
    /// How many frames have been passed.
    count: u64,
}

/// What decoding a frame needs.
struct Layout {
    path: Arc<Path>,
    header: Header,
    expects_shape: bool,
    /// The first frame, if some atoms are fixed where it has them.
    first: Vec<[f64; 3]>,
}

impl Dcd {
    pub fn open(input: &mut Input) -> Result<Self> {
        let header = Header::read(input)?;
        let mut layout = Layout { path: input.path().clone(), header, expects_shape: false, first: Vec::new() };
        let (dialect, atoms) = (layout.header.dialect, layout.header.atoms);

        // The atom count is believed only if the first frame agrees with it.
        let mut start = input.peek(layout.cell_size() + dialect.marker)?;
        if start.len() > layout.cell_size() {
            let cell = layout.read_cell(&mut start).map_err(|_| layout.mismatch())?;
            layout.expects_shape = cell.is_some_and(CellRecord::starts_shapes);
            if dialect.length(start).is_some_and(|length| length != 4 * atoms as u64) {
                return Err(layout.mismatch());
            }
        }
        let size = layout.frame_size(atoms);
        if layout.header.free.is_some() && input.has(size)? {
            let mut first = Vec::new();
            layout.read_positions(&input.peek(size as usize)?[layout.cell_size()..], None, &mut first)?;
            layout.first = first;
        }
        Ok(Self { layout: Arc::new(layout), count: 0 })
    }
}

impl BinaryFormat for Dcd {
    fn split(&mut self, file: &mut Pass, notices: &mut Vec<String>) -> Result<Split<Undecoded>> {
        let (layout, is_first) = (self.layout.clone(), self.count == 0);
        let Header { atoms, announced_frames, .. } = layout.header;
        let size = layout.frame_size(layout.free(is_first).map_or(atoms, <[u32]>::len));
        let ending = if file.input.has(1)? { Split::Cut } else { Split::End };
        let Some(bytes) = file.take(size)? else {
            if announced_frames != 0 && announced_frames != self.count {
                notices.push(miscount_notice(file.input, announced_frames, self.count));
            }
            return Ok(ending);
        };
        if is_first && layout.header.has_fourth_dimension {
            notices.push(format!("{}: the fourth coordinate of each atom is ignored", layout.path.display()));
        }
        self.count += 1;
        Ok(Split::Frame(Undecoded::new(bytes.held(), Some(atoms), move |frame: &mut Draft| {
            let mut bytes = bytes.read(&mut frame.scratch)?;
            let cell = layout.read_cell(&mut bytes)?;
            layout.read_positions(bytes, layout.free(is_first), &mut frame.positions)?;
            if let Some(cell) = cell {
                cell.apply(&layout.path, layout.expects_shape, frame);
            }
            Ok(())
        })))
    }
}

impl Layout {
    /// The atoms that a frame holds, unless it holds all.
    fn free(&self, is_first: bool) -> Option<&[u32]> {
        self.header.free.as_deref().filter(|_| !is_first)
    }

    fn cell_size(&self) -> usize {
        if self.header.has_cell { self.header.dialect.framed(CELL) } else { 0 }
    }

    /// The lengths of the records that follow z. Fixed atoms have a charge in every frame.
    fn extra_records(&self, atoms: usize) -> impl Iterator<Item = usize> {
        let Header { has_fourth_dimension, has_charges, atoms: all, .. } = self.header;
        has_fourth_dimension.then_some(4 * atoms).into_iter().chain(has_charges.then_some(4 * all))
    }

    fn frame_size(&self, atoms: usize) -> u64 {
        let records = [4 * atoms; 3].into_iter().chain(self.extra_records(atoms));
        self.cell_size() as u64 + records.map(|length| self.header.dialect.framed(length) as u64).sum::<u64>()
    }

    fn mismatch(&self) -> Error {
        let Header { atoms, has_cell, .. } = self.header;
        let cell = if has_cell { "a cell" } else { "no cell" };
        let reason =
            format!("the header announces {atoms} atoms and {cell}, but the first frame differs: one is damaged");
        Error::malformed(&self.path, None, reason)
    }

    fn record<'a>(&self, bytes: &mut &'a [u8], length: usize, name: &str) -> Result<&'a [u8]> {
        self.header.dialect.record(bytes, length).ok_or_else(|| {
            let reason = format!("the frame is damaged: its {name} record is not marked as {length} bytes long");
            Error::malformed(&self.path, None, reason)
        })
    }

    fn read_cell(&self, bytes: &mut &[u8]) -> Result<Option<CellRecord>> {
        if !self.header.has_cell {
            return Ok(None);
        }
        let record = self.record(bytes, CELL, "cell")?;
        let number = |at: usize| f64::from_bits(self.header.dialect.integer(&record[8 * at..][..8]));
        Ok(Some(CellRecord::new(std::array::from_fn(number), self.header.writer)))
    }

    fn read_positions(&self, mut bytes: &[u8], free: Option<&[u32]>, positions: &mut Vec<[f64; 3]>) -> Result<()> {
        let atoms = free.map_or(self.header.atoms, <[u32]>::len);
        let mut next = |name| self.record(&mut bytes, 4 * atoms, name).map(|record| record.as_chunks::<4>().0);
        let axes = [next("x")?, next("y")?, next("z")?];
        self.extra_records(atoms).try_for_each(|length| self.record(&mut bytes, length, "last").map(drop))?;
        let is_sound = match self.header.dialect.is_big_endian {
            true => self.gather(axes, f32::from_be_bytes, free, positions),
            false => self.gather(axes, f32::from_le_bytes, free, positions),
        };
        if is_sound { Ok(()) } else { check_positions(&self.path, positions) }
    }

    /// Returns whether all the numbers could be coordinates.
    fn gather(
        &self,
        axes: [&[[u8; 4]]; 3],
        number: impl Fn([u8; 4]) -> f32,
        free: Option<&[u32]>,
        positions: &mut Vec<[f64; 3]>,
    ) -> bool {
        let [x, y, z] = axes;
        let read = x.iter().zip(y).zip(z).map(|((&x, &y), &z)| [x, y, z].map(|bytes| f64::from(number(bytes))));
        match free {
            None => positions.extend(read),
            Some(free) => {
                positions.extend_from_slice(&self.first);
                free.iter().zip(read).for_each(|(&atom, position)| positions[atom as usize] = position);
            }
        }
        // Without their signs, floats are in the order of their bits, and NaN comes last.
        let magnitudes =
            axes.iter().map(|axis| axis.iter().fold(0, |most, &b| most.max(number(b).abs().to_bits() as i32)));
        magnitudes.map(|bits| f32::from_bits(bits as u32).into()).all(is_coordinate)
    }
}
