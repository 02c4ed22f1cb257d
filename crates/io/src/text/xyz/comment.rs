//! The second line of a frame, in which extended XYZ lists `key=value` pairs.

use crate::fields::real;

/// What a comment says. The values are slices of it, without their quotes.
#[derive(Default)]
pub struct Comment<'a> {
    pub lattice: Option<&'a str>,
    pub pbc: Option<&'a str>,
    pub properties: Option<&'a str>,
    /// Whether LAMMPS wrote it, whose numbers in the first column are types and not atomic numbers.
    pub has_types: bool,
}

impl<'a> Comment<'a> {
    pub fn parse(line: &'a str) -> Self {
        let has_types = ["Atoms. Timestep", "Timestep="].iter().any(|start| line.trim_start().starts_with(start));
        let mut comment = Self { has_types, ..Self::default() };
        let mut rest = line;
        while let Some((before, after)) = rest.split_once('=') {
            let key = before.trim_end().rsplit([' ', '\t', ',', ';']).next().unwrap_or_default().trim_matches('"');
            let value;
            (value, rest) = split_value(after.trim_start());
            if key.eq_ignore_ascii_case("Lattice") {
                comment.lattice = Some(value);
            } else if key.eq_ignore_ascii_case("pbc") {
                comment.pbc = Some(value);
            } else if key.eq_ignore_ascii_case("Properties") {
                comment.properties = Some(value);
            }
        }
        comment
    }
}

/// Splits off a value, which is one word unless quotes or brackets enclose it.
fn split_value(text: &str) -> (&str, &str) {
    let bytes = text.as_bytes();
    let close = match bytes.first() {
        Some(&quote @ (b'"' | b'\'')) => {
            let mut is_escaped = true;
            bytes.iter().position(|&byte| {
                let closes = byte == quote && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                closes
            })
        }
        Some(b'[' | b'{') => {
            let mut depth = 0;
            bytes.iter().take_while(|&&byte| byte != b'=').position(|byte| {
                depth += i32::from(matches!(byte, b'[' | b'{')) - i32::from(matches!(byte, b']' | b'}'));
                depth == 0
            })
        }
        _ => None,
    };
    match close {
        Some(at) => (&text[1..at], &text[at + 1..]),
        None => {
            let (word, rest) = text.split_at(text.find(|c: char| c.is_whitespace() || c == '=').unwrap_or(text.len()));
            // Where a value is missing, or no blank follows it, the word holds the next key.
            if rest.starts_with('=') { text.split_at(0) } else { (word, rest) }
        }
    }
}

fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split([' ', '\t', ',', '[', ']']).filter(|item| !item.is_empty())
}

/// The vectors a, b and c, one after the other.
pub fn lattice(value: &str) -> Option<[[f64; 3]; 3]> {
    let numbers: [f64; 9] = items(value).map(real).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    numbers.as_chunks().0.try_into().ok()
}

/// A flag for each vector, or one for all.
pub fn periodicity(value: &str) -> Option<[bool; 3]> {
    let flag = |item: &str| match item.to_ascii_lowercase().as_str() {
        "t" | "true" | "1" => Some(true),
        "f" | "false" | "0" => Some(false),
        _ => None,
    };
    match items(value).map(flag).collect::<Option<Vec<_>>>()?[..] {
        [all] => Some([all; 3]),
        [a, b, c] => Some([a, b, c]),
        _ => None,
    }
}

/// Where the words that are read stand on an atom's line.
#[derive(Clone, Copy)]
pub struct Columns {
    pub species: Option<usize>,
    /// The first of x, y and z.
    pub position: usize,
    /// How many columns the comment lists.
    pub listed: Option<usize>,
    /// Whether a number in the species column is an atomic number.
    pub has_atomic_numbers: bool,
}

impl Columns {
    /// Reads the properties, each of the form `name:type:count`. The error is what they should have been.
    pub fn new(comment: &Comment) -> Result<Self, &'static str> {
        let Some(properties) = comment.properties else {
            return Ok(Self { species: Some(0), position: 1, listed: None, has_atomic_numbers: !comment.has_types });
        };
        const FORM: &str = "Properties of the form name:type:count";
        let parts: Vec<&str> = properties.split(':').collect();
        let (triples, []) = parts.as_chunks() else { return Err(FORM) };
        let (mut starts, mut listed) = (Vec::new(), 0);
        for &[name, _, count] in triples {
            let count = usize::from(count.parse::<u16>().map_err(|_| FORM)?);
            starts.push((name, count, listed));
            listed += count;
        }
        let find = |wanted: &str, width| {
            let found = starts.iter().find(|&&(name, count, _)| name.eq_ignore_ascii_case(wanted) && count == width);
            found.map(|&(.., start)| start)
        };
        let position = ["pos", "positions"].iter().find_map(|name| find(name, 3));
        let species = ["species", "element", "symbols", "Z", "numbers"].iter().find_map(|name| find(name, 1));
        Ok(Self {
            species: species.or_else(|| find("type", 1)),
            position: position.ok_or("Properties that include pos:R:3")?,
            listed: Some(listed),
            has_atomic_numbers: species.is_some() && !comment.has_types,
        })
    }

    /// How many words must be read.
    pub fn used(&self) -> usize {
        (self.position + 3).max(self.species.map_or(0, |column| column + 1))
    }
}
