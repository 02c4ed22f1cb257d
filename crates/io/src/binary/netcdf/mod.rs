//! Amber's NetCDF trajectories and restarts.

mod header;

use std::fmt::Display;
use std::path::Path;

use molkern_core::Cell;

use self::header::{Header, Variable};
use super::numbers::{ANGSTROMS_PER_NM, Real, is_coordinate, set_cell};
use super::{BinaryFormat, Pass, miscount_notice};
use crate::error::{Error, Result};
use crate::stream::{Bytes, Input, Split, Undecoded};

/// The names of units, and their sizes in Å and in degrees.
const LENGTH_UNITS: &[(&str, f64)] = &[("angstrom", 1.0), ("nanometer", ANGSTROMS_PER_NM), ("nm", ANGSTROMS_PER_NM)];
const ANGLE_UNITS: &[(&str, f64)] = &[("degree", 1.0), ("radian", 180.0 / std::f64::consts::PI)];

pub fn starts(head: &[u8]) -> bool {
    matches!(head, [b'C', b'D', b'F', 1 | 2 | 5, ..])
}

pub struct NetCdf {
    atoms: usize,
    positions: Unit,
    /// Of the lengths and the angles.
    cell: Option<[Unit; 2]>,
    /// In the order in which they lie in the file.
    places: Vec<(Part, Place)>,
    extent: Extent,
    is_trajectory: bool,
    /// How many frames have been passed.
    count: u64,
}

/// How many frames there are.
#[derive(Clone, Copy)]
enum Extent {
    /// One for each record: where they begin, their size, and how many the header announces.
    Records { begin: u64, size: u64, announced: Option<u64> },
    /// This many, in variables that end at `end`.
    Fixed { frames: u64, end: u64 },
}

/// The variables that a frame is made of.
#[derive(Clone, Copy)]
enum Part {
    Positions,
    Lengths,
    Angles,
    Ids,
}

/// Where a variable's values for each frame lie.
#[derive(Clone, Copy)]
struct Place {
    begin: u64,
    stride: u64,
    size: u64,
}

/// How to read a variable's values.
#[derive(Clone, Copy)]
struct Unit {
    real: Real,
    scale: f64,
    fill: Option<f64>,
}

impl NetCdf {
    pub fn open(input: &mut Input) -> Result<Self> {
        let Header { records, variables } = Header::read(input)?;
        let find = |name: &str| variables.iter().find(|variable| variable.name == name.as_bytes());
        let positions = find("coordinates").ok_or_else(|| {
            input.malformed(
                "the NetCDF file has no \"coordinates\": it is not Amber's, or holds only velocities or forces",
            )
        })?;
        let (frames, atoms) = match positions.shape[..] {
            [frames, atoms, 3] => (Some(frames), atoms),
            [atoms, 3] if atoms > 0 => (None, atoms),
            _ => {
                let what = "NetCDF coordinates that are not three for each atom of each frame, as in an ensemble";
                return Err(Error::unsupported(input.path(), None, what));
            }
        };
        let in_records = || variables.iter().filter(|variable| variable.is_in_records());
        let record_size =
            in_records().fold(0, |sum: u64, variable| sum.saturating_add(variable.size.next_multiple_of(4)));
        let first_record = in_records().map(|variable| variable.begin).min().unwrap_or(0);
        check_places(input, &variables, first_record.saturating_add(record_size))?;

        let place = |variable, shape: &[u64]| Place::new(input, variable, frames, shape, record_size);
        let mut places = vec![(Part::Positions, place(positions, &[atoms, 3])?)];
        let positions = Unit::new(input, positions, LENGTH_UNITS)?;
        let cell = match (find("cell_lengths"), find("cell_angles")) {
            (Some(lengths), Some(angles)) => {
                places.extend([(Part::Lengths, place(lengths, &[3])?), (Part::Angles, place(angles, &[3])?)]);
                Some([Unit::new(input, lengths, LENGTH_UNITS)?, Unit::new(input, angles, ANGLE_UNITS)?])
            }
            (None, None) => None,
            _ => return Err(input.malformed("the file has only one of \"cell_lengths\" and \"cell_angles\"")),
        };
        if let Some(ids) = find("id").filter(|ids| ids.shape.last() == Some(&atoms)) {
            places.push((Part::Ids, place(ids, &[atoms])?));
        }
        places.sort_by_key(|(_, place)| place.begin);
        let extent = match frames {
            Some(0) => Extent::Records { begin: first_record, size: record_size, announced: records },
            frames => {
                let ends = variables.iter().filter(|variable| !variable.is_in_records());
                let end = ends.map(|variable| variable.begin + variable.size).max().unwrap_or(0);
                Extent::Fixed { frames: frames.unwrap_or(1), end }
            }
        };
        let atoms = usize::try_from(atoms).unwrap_or(usize::MAX);
        Ok(Self { atoms, positions, cell, places, extent, is_trajectory: frames.is_some(), count: 0 })
    }

    /// The bytes of each part, unless the file ends before the frame does. A part that the file lacks has none.
    fn take(&self, file: &mut Pass) -> Result<Option<[Bytes; 4]>> {
        let place = |begin: u64, stride: u64, frame: u64| begin.saturating_add(stride.saturating_mul(frame));
        let mut parts: [Bytes; 4] = Default::default();
        for &(part, Place { begin, stride, size }) in &self.places {
            let is_reached = file.input.seek(place(begin, stride, self.count))?;
            let Some(bytes) = file.take(size)?.filter(|_| is_reached) else { return Ok(None) };
            parts[part as usize] = bytes;
        }
        let is_whole = match self.extent {
            Extent::Records { begin, size, .. } => file.input.seek(place(begin, size, self.count + 1))?,
            Extent::Fixed { end, .. } => self.is_trajectory || file.input.seek(end)?,
        };
        Ok(is_whole.then_some(parts))
    }

    /// Whether positions are what a library puts where nothing has been written yet: zeros, a huge number, or the file's own.
    fn is_blank(&self, positions: &Bytes) -> Result<bool> {
        let (real, mut scratch) = (self.positions.real, Vec::new());
        let bytes = positions.read(&mut scratch)?;
        let [last] = real.array(&bytes[bytes.len() - real.size()..], 1.0);
        Ok(!is_coordinate(last) || self.positions.ends_in_fill(bytes) || bytes.iter().all(|&byte| byte == 0))
    }
}

/// Checks that no variables overlap, and that those of a record fill it.
fn check_places(input: &Input, variables: &[Variable], end_of_record: u64) -> Result<()> {
    let mut sorted: Vec<_> = variables.iter().collect();
    sorted.sort_by_key(|variable| variable.begin);
    let fits = |variable: &Variable| !variable.is_in_records() || variable.begin + variable.size <= end_of_record;
    if sorted.is_sorted_by(|a, b| a.begin + a.size <= b.begin) && variables.iter().all(fits) {
        return Ok(());
    }
    Err(input.malformed("the NetCDF header is damaged: its variables overlap"))
}

fn refusal(input: &Input, variable: &Variable, what: impl Display) -> Error {
    Error::unsupported(input.path(), None, format!("NetCDF \"{}\" {what}", variable.name.escape_ascii()))
}

impl Place {
    /// The variable has `shape` in each of the `frames`, or once for all of them.
    fn new(input: &Input, variable: &Variable, frames: Option<u64>, shape: &[u64], record_size: u64) -> Result<Self> {
        let size = shape.iter().product::<u64>() * variable.width;
        let stride = match variable.shape.strip_suffix(shape) {
            Some([]) => 0,
            Some([0]) if frames == Some(0) => record_size,
            Some(&[count]) if frames == Some(count) => size,
            _ => return Err(refusal(input, variable, format!("of the shape {:?}", variable.shape))),
        };
        Ok(Self { begin: variable.begin, stride, size })
    }
}

impl Unit {
    fn new(input: &Input, variable: &Variable, units: &[(&str, f64)]) -> Result<Self> {
        let real = variable.real.ok_or_else(|| refusal(input, variable, "that are not floating-point numbers"))?;
        let unit = match variable.units.as_deref() {
            None | Some("") => 1.0,
            Some(found) => {
                let known = units.iter().find(|(unit, _)| *unit == found.trim_end_matches('s'));
                known.ok_or_else(|| refusal(input, variable, format!("in the unit {found:?}")))?.1
            }
        };
        if !variable.scale.is_normal() {
            let name = variable.name.escape_ascii();
            return Err(input.malformed(format!("the scale_factor of \"{name}\" is zero, or is not one finite number")));
        }
        // Zero would be mistaken for an atom at the origin.
        Ok(Self { real, scale: unit * variable.scale, fill: variable.fill.filter(|&fill| fill != 0.0) })
    }

    /// Whether the last atom of these positions has not been written.
    fn ends_in_fill(self, bytes: &[u8]) -> bool {
        let last = bytes.len().checked_sub(3 * self.real.size()).map(|at| self.real.array(&bytes[at..], 1.0));
        self.fill.is_some_and(|fill| last == Some([fill; 3]))
    }
}

/// LAMMPS writes the atoms in an order that changes from frame to frame, and tells them apart by their ids.
fn sort_by_id(path: &Path, ids: &[u8], positions: &mut Vec<[f64; 3]>) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    // Big-endian numbers that are not negative are in the order of their bytes.
    let ids = ids.chunks(ids.len() / positions.len());
    let mut atoms: Vec<(&[u8], [f64; 3])> = ids.zip(positions.drain(..)).collect();
    atoms.sort_unstable_by_key(|&(id, _)| id);
    if !atoms.is_sorted_by(|one, next| one.0 < next.0) {
        return Err(Error::malformed(path, None, "the frame is damaged: two of its atoms have the same id"));
    }
    positions.extend(atoms.into_iter().map(|(_, position)| position));
    Ok(())
}

impl BinaryFormat for NetCdf {
    fn split(&mut self, file: &mut Pass, notices: &mut Vec<String>) -> Result<Split<Undecoded>> {
        let (announced, is_past_count) = match self.extent {
            Extent::Fixed { frames, .. } if self.count == frames => {
                // Reading to the end checks gzip data against its checksum.
                return file.input.skip(u64::MAX).map(|_| Split::End);
            }
            Extent::Fixed { frames, .. } => (Some(frames), false),
            Extent::Records { announced, .. } => (announced, announced.is_some_and(|count| self.count >= count)),
        };
        // A writer counts a record after writing it, so a crash can leave whole ones uncounted. Padding is no record.
        file.is_skipping &= !is_past_count;
        let has_more = matches!(self.extent, Extent::Fixed { .. }) || file.input.has(1)?;
        let is_padding = is_past_count && file.input.peek(64)?.iter().all(|&byte| byte == 0);
        let [positions, lengths, angles, ids] = match self.take(file)? {
            Some(parts) if !(is_past_count && self.is_blank(&parts[0])?) => parts,
            _ => {
                let miscount = announced.filter(|&count| count != self.count);
                notices.extend(miscount.map(|count| miscount_notice(file.input, count, self.count)));
                return Ok(if has_more && !is_padding { Split::Cut } else { Split::End });
            }
        };
        self.count += 1;
        let (path, unit, cell) = (file.path(), self.positions, self.cell);
        Ok(Split::Frame(Undecoded::new(positions.held() + ids.held(), Some(self.atoms), move |frame| {
            let bytes = positions.read(&mut frame.scratch)?;
            if unit.ends_in_fill(bytes) {
                return Err(Error::malformed(&path, None, "the frame was never written: it holds the _FillValue"));
            }
            unit.real.positions(&path, bytes, unit.scale, &mut frame.positions)?;
            sort_by_id(&path, ids.read(&mut frame.scratch)?, &mut frame.positions)?;
            let Some([length_unit, angle_unit]) = cell else { return Ok(()) };
            let mut read = |unit: Unit, bytes: Bytes| {
                bytes.read(&mut frame.scratch).map(|bytes| unit.real.array(bytes, unit.scale))
            };
            let (lengths, angles) = (read(length_unit, lengths)?, read(angle_unit, angles)?);
            set_cell(&path, frame, lengths, || Cell::from_lengths_and_angles(lengths, angles));
            Ok(())
        })))
    }

    fn is_trajectory(&self) -> bool {
        self.is_trajectory
    }
}
