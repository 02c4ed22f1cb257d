//! GROMACS's full-precision trajectories. Each frame has a header that gives the size of every block after it.

use super::numbers::{ANGSTROMS_PER_NM, Real, set_box, words};
use super::{BinaryFormat, Pass};
use crate::error::Result;
use crate::stream::{Split, Undecoded};

const MAGIC: [u8; 4] = 1993_u32.to_be_bytes();
/// After the magic number comes a version string, with its length given twice.
const PREAMBLE: usize = 24;
/// The preamble, ten sizes, the atom count, the step and a count of energies. The time and λ follow.
const HEADER: usize = PREAMBLE + 13 * 4;

pub fn starts(head: &[u8]) -> bool {
    head.starts_with(&MAGIC)
}

#[derive(Default)]
pub struct Trr {
    has_skipped: bool,
}

/// The sizes of a frame's parts, in bytes.
struct Layout {
    real: Real,
    atoms: usize,
    cell: usize,
    /// The virial and the pressure, which lie between the cell and the positions.
    tensors: u64,
    positions: u64,
    /// Velocities and forces.
    rest: u64,
}

impl Layout {
    /// The precision is not stated: it is the one that every size agrees with.
    fn parse(header: &[u8]) -> Option<Self> {
        let [input, energies, cell, virial, pressure, topology, symbols, x, v, f, atoms] =
            words(&header[PREAMBLE..]).map(u64::from);
        let fits = |real: &Real| {
            let all_are = |sizes: [u64; 3], count| sizes.iter().all(|&s| s == 0 || s == count * real.size() as u64);
            all_are([cell, virial, pressure], 9) && all_are([x, v, f], 3 * atoms)
        };
        let is_sane = [input, energies, topology, symbols] == [0; 4] && cell + x + v + f > 0 && atoms > 0;
        let real = [Real::Single, Real::Double].into_iter().find(fits).filter(|_| is_sane)?;
        let (atoms, cell) = (atoms as usize, cell as usize);
        Some(Self { real, atoms, cell, tensors: virial + pressure, positions: x, rest: v + f })
    }
}

impl BinaryFormat for Trr {
    fn split(&mut self, file: &mut Pass, notices: &mut Vec<String>) -> Result<Split<Undecoded>> {
        loop {
            let header = file.input.peek(HEADER)?;
            if header.is_empty() {
                return Ok(Split::End);
            } else if !MAGIC.starts_with(&header[..header.len().min(4)]) {
                return Err(file.input.malformed("the frame is damaged: it does not start as a TRR frame does"));
            } else if header.len() < HEADER {
                return Ok(Split::Cut);
            }
            let has_version = words(&header[4..]) == [13, 12];
            let Some(layout) = Layout::parse(header).filter(|_| has_version) else {
                return Err(file.input.malformed("the frame is damaged: the sizes in its header do not fit its atoms"));
            };
            let Layout { real, atoms, .. } = layout;
            let cell_at = HEADER + 2 * real.size();
            let head = file.input.peek(cell_at + layout.cell)?;
            let cell = real.array(head.get(cell_at..).unwrap_or_default(), ANGSTROMS_PER_NM);
            let has_start = file.input.skip((cell_at + layout.cell) as u64 + layout.tensors)?;
            let Some(bytes) = file.take(layout.positions)?.filter(|_| has_start) else { return Ok(Split::Cut) };
            if !file.input.skip(layout.rest)? {
                return Ok(Split::Cut);
            }
            let path = file.path();
            if layout.positions > 0 {
                return Ok(Split::Frame(Undecoded::new(bytes.held(), Some(atoms), move |frame| {
                    real.positions(&path, bytes.read(&mut frame.scratch)?, ANGSTROMS_PER_NM, &mut frame.positions)?;
                    set_box(&path, frame, cell);
                    Ok(())
                })));
            }
            if !std::mem::replace(&mut self.has_skipped, true) {
                let text = "frames with velocities or forces but no positions are skipped, and are not numbered";
                notices.push(format!("{}: {text}", path.display()));
            }
        }
    }
}
