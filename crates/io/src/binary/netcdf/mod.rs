//! Amber's NetCDF trajectories and restarts.

mod header;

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
    /// The positions, and perhaps the cell's lengths and angles.
    fields: Vec<Field>,
    /// The order in which the fields lie in the file.
    order: Vec<usize>,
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

/// Where a variable's values for each frame lie, and how to read them.
#[derive(Clone, Copy)]
struct Field {
    begin: u64,
    stride: u64,
    size: u64,
    real: Real,
    scale: f64,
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

        let field = |variable, shape: &[u64], units| Field::new(input, variable, frames, shape, record_size, units);
        let mut fields = vec![field(positions, &[atoms, 3], LENGTH_UNITS)?];
        match (find("cell_lengths"), find("cell_angles")) {
            (Some(lengths), Some(angles)) => {
                fields.extend([field(lengths, &[3], LENGTH_UNITS)?, field(angles, &[3], ANGLE_UNITS)?]);
            }
            (None, None) => {}
            _ => return Err(input.malformed("the file has only one of \"cell_lengths\" and \"cell_angles\"")),
        }
        let mut order: Vec<usize> = (0..fields.len()).collect();
        order.sort_by_key(|&at| fields[at].begin);
        let extent = match frames {
            Some(0) => Extent::Records { begin: first_record, size: record_size, announced: records },
            frames => {
                let ends = variables.iter().filter(|variable| !variable.is_in_records());
                let end = ends.map(|variable| variable.begin + variable.size).max().unwrap_or(0);
                Extent::Fixed { frames: frames.unwrap_or(1), end }
            }
        };
        let atoms = usize::try_from(atoms).unwrap_or(usize::MAX);
        Ok(Self { atoms, fields, order, extent, is_trajectory: frames.is_some(), count: 0 })
    }

    /// The bytes of each field, unless the file ends before the frame does.
    fn take(&self, file: &mut Pass) -> Result<Option<[Bytes; 3]>> {
        let place = |begin: u64, stride: u64, frame: u64| begin.saturating_add(stride.saturating_mul(frame));
        let mut parts: [Bytes; 3] = Default::default();
        for &at in &self.order {
            let Field { begin, stride, size, .. } = self.fields[at];
            let is_reached = file.input.seek(place(begin, stride, self.count))?;
            let Some(bytes) = file.take(size)?.filter(|_| is_reached) else { return Ok(None) };
            parts[at] = bytes;
        }
        let is_whole = match self.extent {
            Extent::Records { begin, size, .. } => file.input.seek(place(begin, size, self.count + 1))?,
            Extent::Fixed { end, .. } => self.is_trajectory || file.input.seek(end)?,
        };
        Ok(is_whole.then_some(parts))
    }

    /// Whether positions are what a library puts where nothing has been written yet: zeros, or a huge number.
    fn is_blank(&self, positions: &Bytes) -> Result<bool> {
        let (real, mut scratch) = (self.fields[0].real, Vec::new());
        let bytes = positions.read(&mut scratch)?;
        let [last] = real.array(&bytes[bytes.len() - real.size()..], 1.0);
        Ok(!is_coordinate(last) || bytes.iter().all(|&byte| byte == 0))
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

impl Field {
    /// The variable has `shape` in each of the `frames`, or once for all of them.
    fn new(
        input: &Input,
        variable: &Variable,
        frames: Option<u64>,
        shape: &[u64],
        record_size: u64,
        units: &[(&str, f64)],
    ) -> Result<Self> {
        let name = String::from_utf8_lossy(&variable.name);
        let refuse = |what: String| Error::unsupported(input.path(), None, format!("NetCDF \"{name}\" {what}"));
        let real = variable.real.ok_or_else(|| refuse("that are not floating-point numbers".to_owned()))?;
        let size = shape.iter().product::<u64>() * real.size() as u64;
        let stride = match variable.shape.strip_suffix(shape) {
            Some([]) => 0,
            Some([0]) if frames == Some(0) => record_size,
            Some(&[count]) if frames == Some(count) => size,
            _ => return Err(refuse(format!("of the shape {:?}", variable.shape))),
        };
        let unit = match variable.units.as_deref() {
            None | Some("") => 1.0,
            Some(found) => {
                let known = units.iter().find(|(unit, _)| *unit == found.trim_end_matches('s'));
                known.ok_or_else(|| refuse(format!("in the unit {found:?}")))?.1
            }
        };
        if !variable.scale.is_normal() {
            return Err(input.malformed(format!("the scale_factor of \"{name}\" is zero, or is not one finite number")));
        }
        Ok(Self { begin: variable.begin, stride, size, real, scale: unit * variable.scale })
    }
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
        let [positions, lengths, angles] = match self.take(file)? {
            Some(parts) if !(is_past_count && self.is_blank(&parts[0])?) => parts,
            _ => {
                let miscount = announced.filter(|&count| count != self.count);
                notices.extend(miscount.map(|count| miscount_notice(file.input, count, self.count)));
                return Ok(if has_more && !is_padding { Split::Cut } else { Split::End });
            }
        };
        self.count += 1;
        let (path, field) = (file.path(), self.fields[0]);
        let cell = self.fields[1..].first_chunk::<2>().copied();
        Ok(Split::Frame(Undecoded::new(positions.held(), Some(self.atoms), move |frame| {
            field.real.positions(&path, positions.read(&mut frame.scratch)?, field.scale, &mut frame.positions)?;
            let Some([length_field, angle_field]) = cell else { return Ok(()) };
            let mut read = |field: Field, bytes: Bytes| {
                bytes.read(&mut frame.scratch).map(|bytes| field.real.array(bytes, field.scale))
            };
            let (lengths, angles) = (read(length_field, lengths)?, read(angle_field, angles)?);
            set_cell(&path, frame, lengths, || Cell::from_lengths_and_angles(lengths, angles));
            Ok(())
        })))
    }

    fn is_trajectory(&self) -> bool {
        self.is_trajectory
    }
}
