//! GROMACS's compressed trajectories. A file is a row of frames, each with its own header.

mod bits;
mod unpack;

use self::unpack::Grid;
use super::numbers::{ANGSTROMS_PER_NM, Real, set_box, words};
use super::{BinaryFormat, Pass};
use crate::error::{Error, Result};
use crate::stream::{Input, Split, Undecoded};

/// The two differ only in the length of the packed block, which the second gives in 64 bits.
const MAGICS: [[u8; 4]; 2] = [1995_u32.to_be_bytes(), 2023_u32.to_be_bytes()];
/// The magic number, the atom count, the step, the time, the box, and the atom count again.
const HEADER: usize = 56;
const BOX: std::ops::Range<usize> = 16..52;
/// The precision, the least and the greatest integer coordinates, and the first width of the small steps.
const GRID: usize = 32;
/// Up to this many atoms are stored as plain numbers.
const MOST_UNPACKED: u32 = 9;

pub fn starts(head: &[u8]) -> bool {
    MAGICS.iter().any(|magic| head.starts_with(magic))
}

/// The atom count, if the bytes start with a sound header.
fn atom_count(header: &[u8]) -> Option<u32> {
    let [_, atoms, .., again] = words::<{ HEADER / 4 }>(header);
    (starts(header) && atoms == again && (1..=i32::MAX as u32).contains(&atoms)).then_some(atoms)
}

pub struct Xtc;

impl BinaryFormat for Xtc {
    fn split(&mut self, file: &mut Pass, _: &mut Vec<String>) -> Result<Split<Undecoded>> {
        let header = file.input.peek(HEADER + GRID + 8)?;
        if header.is_empty() {
            return Ok(Split::End);
        } else if !MAGICS.iter().any(|magic| magic.starts_with(&header[..header.len().min(4)])) {
            let reason = "the frame, or the one before it, is damaged: it does not start as an XTC frame does";
            return Err(file.input.malformed(reason));
        } else if header.len() < HEADER {
            return Ok(Split::Cut);
        }
        let Some(atoms) = atom_count(header) else {
            let [_, one, .., other] = words::<{ HEADER / 4 }>(header);
            return Err(file.input.malformed(format!("the frame is damaged: its atom counts are {one} and {other}")));
        };
        let cell = Real::Single.array(&header[BOX], ANGSTROMS_PER_NM);
        let [grid @ .., high, low] = words::<{ GRID / 4 + 2 }>(&header[HEADER..]);
        let (start, length) = if atoms <= MOST_UNPACKED {
            (HEADER, 12 * u64::from(atoms))
        } else if header.starts_with(&MAGICS[0]) {
            (HEADER + GRID + 4, u64::from(high))
        } else {
            (HEADER + GRID + 8, u64::from(high) << 32 | u64::from(low))
        };
        if header.len() < start {
            return Ok(Split::Cut);
        }
        file.input.consume(start);
        // An atom takes from 2 bits to 102.
        if !(u64::from(atoms) / 4..=13 * u64::from(atoms) + 4).contains(&length) {
            let reason =
                format!("the frame is damaged: {length} bytes cannot be the packed positions of {atoms} atoms");
            return Err(file.input.malformed(reason));
        }
        let padded = length.next_multiple_of(4);
        if !file.input.has(padded)? {
            return cut_or_damaged(file.input, atoms);
        }
        let Some(bytes) = file.take(padded)? else { return Ok(Split::Cut) };
        let path = file.path();
        Ok(Split::Frame(Undecoded::new(bytes.held(), Some(atoms as usize), move |frame| {
            let bytes = &bytes.read(&mut frame.scratch)?[..length as usize];
            if atoms <= MOST_UNPACKED {
                Real::Single.positions(&path, bytes, ANGSTROMS_PER_NM, &mut frame.positions)?;
            } else {
                Grid::new(grid)
                    .and_then(|grid| grid.unpack(bytes, atoms as usize, &mut frame.positions))
                    .map_err(|damage| Error::malformed(&path, None, format!("the frame is damaged: {damage}")))?;
            }
            set_box(&path, frame, cell);
            Ok(())
        })))
    }
}

/// A frame that runs past the end of the file was cut, unless another frame starts inside it.
fn cut_or_damaged(input: &mut Input, atoms: u32) -> Result<Split<Undecoded>> {
    let rest = input.peek(usize::MAX)?;
    if rest.windows(HEADER).any(|header| starts(header) && atom_count(header) == Some(atoms)) {
        return Err(input.malformed("the frame is damaged: the next one starts inside it"));
    }
    Ok(Split::Cut)
}
