//! The header of a NetCDF file in the classic, 64-bit offset or 64-bit data format: where each variable lies.

use crate::binary::numbers::Real;
use crate::error::{Error, Result};
use crate::stream::Input;

const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;
/// The size of each type, from type 1.
const TYPE_SIZES: [u64; 11] = [1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8];
const TEXT: u64 = 2;
/// No name is longer, and no list, in a file that is not damaged.
const MOST: u64 = 1 << 16;

pub struct Header {
    /// `None` if the writer has left it open.
    pub records: Option<u64>,
    pub variables: Vec<Variable>,
}

pub struct Variable {
    pub name: Vec<u8>,
    /// The length of each dimension. Zero, which can only come first, is the one that counts records.
    pub shape: Vec<u64>,
    pub real: Option<Real>,
    /// The size of one value.
    pub width: u64,
    /// The size of the whole, or of its part of one record, without padding.
    pub size: u64,
    pub begin: u64,
    pub units: Option<String>,
    pub scale: f64,
    /// What the writer chose to stand where nothing has been written.
    pub fill: Option<f64>,
}

impl Variable {
    pub fn is_in_records(&self) -> bool {
        self.shape.first() == Some(&0)
    }
}

impl Header {
    pub fn read(input: &mut Input) -> Result<Self> {
        let mut parser = Parser { input, count_size: 4, offset_size: 4 };
        match parser.integer(4)? & 0xff {
            1 => {}
            2 => parser.offset_size = 8,
            _ => (parser.count_size, parser.offset_size) = (8, 8),
        }
        let records = Some(parser.count()?).filter(|&count| count != u64::MAX >> (64 - 8 * parser.count_size));
        let dimensions = parser.list(DIMENSIONS, |parser| parser.name().and_then(|_| parser.count()))?;
        parser.list(ATTRIBUTES, |parser| parser.attribute().map(drop))?;
        let variables = parser.list(VARIABLES, |parser| parser.variable(&dimensions))?;
        if variables.iter().any(|variable| variable.begin < parser.input.position()) {
            return Err(parser.damaged("a variable starts inside it"));
        }
        Ok(Self { records, variables })
    }
}

fn real(kind: u64) -> Option<Real> {
    match kind {
        5 => Some(Real::Single),
        6 => Some(Real::Double),
        _ => None,
    }
}

struct Attribute {
    name: Vec<u8>,
    kind: u64,
    /// Its first bytes.
    value: Vec<u8>,
}

impl Attribute {
    fn number(&self) -> Option<f64> {
        match (real(self.kind), self.kind) {
            (Some(real), _) => (self.value.len() == real.size()).then(|| real.array::<1>(&self.value, 1.0)[0]),
            (_, 4) => self.value[..].try_into().ok().map(|bytes| i32::from_be_bytes(bytes).into()),
            (_, 10) => self.value[..].try_into().ok().map(|bytes| i64::from_be_bytes(bytes) as f64),
            _ => None,
        }
    }
}

struct Parser<'a> {
    input: &'a mut Input,
    count_size: usize,
    offset_size: usize,
}

impl Parser<'_> {
    fn damaged(&self, how: &str) -> Error {
        self.input.malformed(format!("the NetCDF header is damaged: {how}"))
    }

    /// Passes `size` bytes and their padding, and gives at most `most` of them.
    fn bytes(&mut self, size: u64, most: u64) -> Result<Vec<u8>> {
        let bytes = self.input.peek(size.min(most) as usize)?.to_vec();
        if !self.input.skip(size.checked_next_multiple_of(4).unwrap_or(u64::MAX))? {
            return Err(self.input.malformed("the NetCDF header is cut short, or announces more than the file holds"));
        }
        Ok(bytes)
    }

    fn integer(&mut self, size: usize) -> Result<u64> {
        Ok(self.bytes(size as u64, 8)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> Result<u64> {
        self.integer(self.count_size)
    }

    fn small_count(&mut self) -> Result<u64> {
        Some(self.count()?).filter(|&count| count <= MOST).ok_or_else(|| self.damaged("a count is far too large"))
    }

    fn name(&mut self) -> Result<Vec<u8>> {
        let length = self.small_count()?;
        self.bytes(length, MOST)
    }

    /// A type, and its size.
    fn kind(&mut self) -> Result<(u64, u64)> {
        let kind = self.integer(4)?;
        let size = TYPE_SIZES.get((kind as usize).wrapping_sub(1)).ok_or_else(|| self.damaged("a type is unknown"))?;
        Ok((kind, *size))
    }

    fn list<T>(&mut self, tag: u64, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        match (self.integer(4)?, self.small_count()?) {
            (0, 0) => Ok(Vec::new()),
            (found, count) if found == tag => (0..count).map(|_| item(self)).collect(),
            _ => Err(self.damaged("a list is out of place")),
        }
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let (name, (kind, size), count) = (self.name()?, self.kind()?, self.count()?);
        Ok(Attribute { name, kind, value: self.bytes(count.saturating_mul(size), 64)? })
    }

    fn variable(&mut self, dimensions: &[u64]) -> Result<Variable> {
        let name = self.name()?;
        let mut shape = Vec::new();
        for _ in 0..self.small_count()? {
            let length = usize::try_from(self.count()?).ok().and_then(|id| dimensions.get(id));
            let length = length.filter(|&&length| length > 0 || shape.is_empty());
            shape.push(*length.ok_or_else(|| self.damaged("a variable has a dimension that is missing or empty"))?);
        }
        let attributes = self.list(ATTRIBUTES, Self::attribute)?;
        let ((kind, type_size), stated_size, begin) = (self.kind()?, self.count()?, self.integer(self.offset_size)?);
        let size = shape.iter().try_fold(type_size, |size, &length| size.checked_mul(length.max(1)));
        // A size that does not fit in 32 bits is stated as all ones. Some writers leave out the padding.
        let agrees = |&size: &u64| {
            size < 1 << 56 && (size > u64::from(u32::MAX) - 3 || size.div_ceil(4) == stated_size.div_ceil(4))
        };
        let size = size.filter(agrees).filter(|_| begin < 1 << 62);
        let size = size.ok_or_else(|| self.damaged("a variable's size does not fit its dimensions"))?;

        let find = |name: &[u8]| attributes.iter().find(|attribute| attribute.name == name);
        let text = |units: &Attribute| String::from_utf8_lossy(&units.value).trim_matches([' ', '\0']).to_lowercase();
        let units = find(b"units").filter(|units| units.kind == TEXT).map(text);
        let scale = find(b"scale_factor").map_or(1.0, |scale| scale.number().unwrap_or(f64::NAN));
        let fill = find(b"_FillValue").and_then(Attribute::number);
        Ok(Variable { name, shape, real: real(kind), width: type_size, size, begin, units, scale, fill })
    }
}
