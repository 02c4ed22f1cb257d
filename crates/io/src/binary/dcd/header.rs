//! The records before a DCD file's first frame.

use super::cell::Writer;
use super::records::Dialect;
use crate::error::{Error, Result};
use crate::stream::Input;

/// A word for the kind of file, and twenty integers.
const CONTROL: usize = 84;
const TITLE_LINE: u64 = 80;

pub struct Header {
    pub dialect: Dialect,
    /// Zero if the writer never filled it in.
    pub announced_frames: u64,
    pub atoms: usize,
    /// If some atoms are fixed: the others, which are all that later frames hold.
    pub free: Option<Vec<u32>>,
    pub has_cell: bool,
    pub writer: Writer,
    pub has_fourth_dimension: bool,
    pub has_charges: bool,
}

/// The dialect in which the bytes start a DCD file. The length tells the word from a title's letters.
pub fn dialect(head: &[u8]) -> Option<Dialect> {
    Dialect::ALL.into_iter().find(|dialect| {
        let kind = head.get(dialect.marker..dialect.marker + 4);
        matches!(kind, Some(b"CORD" | b"VELD")) && dialect.length(head).is_some_and(|length| length < 256)
    })
}

impl Header {
    pub fn read(input: &mut Input) -> Result<Self> {
        let dialect = dialect(input.peek(12)?).ok_or_else(|| damaged(input, "its start"))?;
        if dialect.length(input.peek(8)?) > Some(2 * 80) {
            return Err(Error::unsupported(input.path(), None, "DCD files with 64-bit integers"));
        }
        let control = read_record(input, dialect, CONTROL, "its first record")?;
        if control.starts_with(b"VELD") {
            return Err(Error::unsupported(input.path(), None, "DCD files of velocities: give the one of positions"));
        }
        let number = |at: usize| dialect.integer(&control[4 + 4 * at..][..4]);
        let (announced_frames, fixed, version) = (number(0), number(8), number(19));
        // X-PLOR has no version and no flags: half of its time step lies where the first of them would.
        let [has_cell, has_fourth_dimension, has_charges] = [10, 11, 12].map(|at| version != 0 && number(at) != 0);

        let has_charmm_title = input.peek(dialect.marker + 5)?.get(dialect.marker + 4) == Some(&b'*');
        skip_title(input, dialect)?;
        let atoms = dialect.integer(&read_record(input, dialect, 4, "its atom count")?);
        if !(1..=i32::MAX as u64).contains(&atoms) || fixed > atoms {
            return Err(
                input.malformed(format!("the header is damaged: it announces {atoms} atoms, {fixed} of them fixed"))
            );
        }
        let atoms = atoms as usize;
        let free = (fixed > 0).then(|| read_free_atoms(input, dialect, atoms, atoms - fixed as usize)).transpose()?;
        let writer = Writer { version, has_charmm_title };
        Ok(Self { dialect, announced_frames, atoms, free, has_cell, writer, has_fourth_dimension, has_charges })
    }
}

fn damaged(input: &Input, part: &str) -> Error {
    input.malformed(format!("the DCD header is cut short or damaged at {part}"))
}

fn read_record(input: &mut Input, dialect: Dialect, length: usize, part: &str) -> Result<Vec<u8>> {
    let size = dialect.framed(length);
    let record = if input.has(size as u64)? { dialect.record(&mut input.peek(size)?, length) } else { None };
    let content = record.map(<[u8]>::to_vec).ok_or_else(|| damaged(input, part))?;
    input.consume(size);
    Ok(content)
}

/// Some writers get the title's length wrong and others its number of lines, so the one that leads to its end is used.
fn skip_title(input: &mut Input, dialect: Dialect) -> Result<()> {
    const MOST_BYTES: u64 = 1 << 20;
    let start = input.peek(dialect.marker + 4)?;
    let length = dialect.length(start);
    let by_lines = start.get(dialect.marker..).map(|lines| 4 + TITLE_LINE * dialect.integer(lines));
    for candidate in [length, by_lines].into_iter().flatten().filter(|&candidate| candidate <= MOST_BYTES) {
        let size = dialect.framed(candidate as usize);
        let bytes = input.peek(size + dialect.marker)?;
        let marker_at = |at: usize| dialect.length(bytes.get(at..)?);
        if marker_at(size - dialect.marker) == length && marker_at(size) == Some(4) {
            input.consume(size);
            return Ok(());
        }
    }
    Err(damaged(input, "its title"))
}

fn read_free_atoms(input: &mut Input, dialect: Dialect, atoms: usize, count: usize) -> Result<Vec<u32>> {
    const PART: &str = "its list of free atoms";
    let record = read_record(input, dialect, count.saturating_mul(4), PART)?;
    let free: Vec<u32> = record.chunks(4).map(|number| (dialect.integer(number) as u32).wrapping_sub(1)).collect();
    let mut sorted = free.clone();
    sorted.sort_unstable();
    let is_sound = sorted.is_sorted_by(|a, b| a < b) && sorted.last().is_none_or(|&last| (last as usize) < atoms);
    if is_sound { Ok(free) } else { Err(damaged(input, PART)) }
}
