//! The items before a frame's atoms: the units, the box and the names of the columns.

use crate::error::Result;
use crate::fields::{real, starts_with};
use crate::source::Source;
use crate::text::words::Words;

/// What follows `ITEM:` and `name` on a line.
pub fn item<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let strip = |text: &'a str, prefix: &str| starts_with(text, prefix).then(|| text[prefix.len()..].trim_start());
    name.split_whitespace().try_fold(strip(line.trim_start(), "ITEM:")?, strip)
}

/// A style of units.
#[derive(Clone, Copy, PartialEq)]
pub struct Units {
    /// The unit of length, in Å.
    pub length: f64,
    /// Whether masses are in g/mol.
    pub has_molar_masses: bool,
}

impl Default for Units {
    fn default() -> Self {
        Self { length: 1.0, has_molar_masses: true }
    }
}

impl Units {
    pub const REDUCED: Self = Self { length: 1.0, has_molar_masses: false };

    pub fn named(name: &str) -> Option<Self> {
        let (length, has_molar_masses) = match name.trim().to_ascii_lowercase().as_str() {
            "real" | "metal" => (1.0, true),
            "electron" => (0.529_177_210_9, true),
            "lj" => return Some(Self::REDUCED),
            "nano" => (10.0, false),
            "micro" => (1e4, false),
            "cgs" => (1e8, false),
            "si" => (1e10, false),
            _ => return None,
        };
        Some(Self { length, has_molar_masses })
    }
}

/// A frame's box, in Å.
pub struct Bounds<'a> {
    pub line: &'a str,
    pub origin: [f64; 3],
    pub vectors: [[f64; 3]; 3],
    pub periodic: [bool; 3],
}

impl<'a> Bounds<'a> {
    /// Reads the three lines that follow the heading, of which `flags` is the part after `BOX BOUNDS`.
    pub fn read(source: &Source, flags: &'a str, words: &mut Words, units: Units) -> Result<Self> {
        let (mut width, mut periodic) = (2, Vec::new());
        for flag in flags.split_whitespace() {
            match flag.to_ascii_lowercase().as_bytes() {
                b"xy" | b"xz" | b"yz" => width = 3,
                b"abc" | b"origin" => width = 4,
                b"pp" => periodic.push(true),
                [b'f' | b's' | b'm', b'f' | b's' | b'm'] => periodic.push(false),
                _ => return Err(source.expected("a boundary such as pp or ff", flag)),
            }
        }
        let periodic = match periodic[..] {
            // Old releases do not write the boundaries.
            [] => [true; 3],
            [a, b, c] => [a, b, c],
            _ => return Err(source.expected("three boundaries", flags)),
        };
        let mut rows = [[0.0; 4]; 3];
        for row in &mut rows {
            let line = words.next_line();
            let values: Option<Vec<f64>> = line.split_whitespace().map(real).collect();
            let values = values.filter(|values| values.len() == width);
            let values = values.ok_or_else(|| source.expected(format!("{width} finite numbers for the box"), line))?;
            row.iter_mut().zip(values).for_each(|(slot, value)| *slot = value * units.length);
        }
        if width == 4 {
            let (origin, vectors) = (rows.map(|row| row[3]), rows.map(|[x, y, z, _]| [x, y, z]));
            return Ok(Self { line: flags, origin, vectors, periodic });
        }
        // The file gives the rectangular box around the tilted one.
        let [xy, xz, yz] = rows.map(|row| row[2]);
        let below = [xy.min(0.0) + xz.min(0.0), yz.min(0.0), 0.0];
        let above = [xy.max(0.0) + xz.max(0.0), yz.max(0.0), 0.0];
        let origin = [0, 1, 2].map(|axis| rows[axis][0] - below[axis]);
        let [x, y, z] = [0, 1, 2].map(|axis| rows[axis][1] - above[axis] - origin[axis]);
        if x < 0.0 || y < 0.0 || z < 0.0 {
            return Err(source.malformed_at(flags, "an upper bound of the box lies below the lower one"));
        }
        Ok(Self { line: flags, origin, vectors: [[x, 0.0, 0.0], [xy, y, 0.0], [xz, yz, z]], periodic })
    }
}

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Id,
    X,
    Y,
    Z,
    Type,
    /// An element or a type's label.
    Name,
    Molecule,
    Mass,
    Unused,
}

/// The columns of the atoms' lines.
pub struct Columns {
    /// Up to the last that is read.
    pub roles: Vec<Column>,
    pub listed: usize,
    /// Whether coordinates are fractions of the box.
    pub is_scaled: bool,
    /// Whether the names come from the `element` column.
    pub has_elements: bool,
}

impl Columns {
    /// Reads the part of a heading after `ATOMS`. There is nothing if a coordinate is missing.
    pub fn new(heading: &str, with_labels: bool) -> Option<Self> {
        let names: Vec<&str> = heading.split_whitespace().collect();
        let find = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
        let coordinates = |axes: [[&str; 2]; 3]| {
            let [x, y, z] = axes.map(|[wrapped, unwrapped]| find(wrapped).or_else(|| find(unwrapped)));
            Some([x?, y?, z?])
        };
        let plain = coordinates([["x", "xu"], ["y", "yu"], ["z", "zu"]]);
        let axes = plain.or_else(|| coordinates([["xs", "xsu"], ["ys", "ysu"], ["zs", "zsu"]]))?;
        let mut roles = vec![Column::Unused; names.len()];
        let mut assign = |column: Option<usize>, role| column.into_iter().for_each(|column| roles[column] = role);
        (0..3).for_each(|axis| assign(Some(axes[axis]), [Column::X, Column::Y, Column::Z][axis]));
        assign(find("id"), Column::Id);
        if with_labels {
            assign(find("element").or_else(|| find("typelabel")), Column::Name);
            assign(find("type").or_else(|| find("typelabel")), Column::Type);
            assign(find("mol"), Column::Molecule);
            assign(find("mass"), Column::Mass);
        }
        while roles.pop_if(|role| *role == Column::Unused).is_some() {}
        Some(Self { roles, listed: names.len(), is_scaled: plain.is_none(), has_elements: find("element").is_some() })
    }

    pub fn has(&self, role: Column) -> bool {
        self.roles.contains(&role)
    }
}
