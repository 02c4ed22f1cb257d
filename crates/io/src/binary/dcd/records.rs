//! Fortran's unformatted records: the length, the content, and the length again.

/// How a machine and a compiler wrote their numbers and lengths.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub is_big_endian: bool,
    /// The size of a length: 4 or 8 bytes.
    pub marker: usize,
}

impl Dialect {
    pub const ALL: [Self; 4] = [
        Self { is_big_endian: false, marker: 4 },
        Self { is_big_endian: true, marker: 4 },
        Self { is_big_endian: false, marker: 8 },
        Self { is_big_endian: true, marker: 8 },
    ];

    /// The unsigned integer that fills `bytes`.
    pub fn integer(self, bytes: &[u8]) -> u64 {
        let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
    }

    /// The length that a marker at the start of `bytes` gives.
    pub fn length(self, bytes: &[u8]) -> Option<u64> {
        bytes.get(..self.marker).map(|marker| self.integer(marker))
    }

    /// The size of a record with its markers.
    pub fn framed(self, length: usize) -> usize {
        length.saturating_add(2 * self.marker)
    }

    /// Splits a record from the start of `bytes`, if both of its markers give this length.
    pub fn record<'a>(self, bytes: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
        let record = bytes.split_off(..self.framed(length))?;
        let (content, end) = record[self.marker..].split_at(length);
        ([self.length(record), self.length(end)] == [Some(length as u64); 2]).then_some(content)
    }
}
