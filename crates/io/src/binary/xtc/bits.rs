//! The stream of bits in a packed block, and the triples of integers in it.

/// One load gives at least this many bits, wherever in a byte they start.
const WINDOW: u32 = 57;

/// Bits, the highest of each byte first. Past the end they are arbitrary, so that only the last position needs a check.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    /// The last eight bytes, for loads that would pass the end.
    tail: u64,
    position: u64,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let tail = bytes[bytes.len().saturating_sub(8)..].iter().fold(0, |tail, &byte| tail << 8 | u64::from(byte));
        Self { bytes, tail, position: 0 }
    }

    /// How many bytes have been read, wholly or in part.
    pub fn bytes_used(&self) -> u64 {
        self.position.div_ceil(8)
    }

    /// The next bits, at the top of a word.
    #[inline(always)]
    pub fn window(&self) -> u64 {
        let at = (self.position / 8) as usize;
        match self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => u64::from_be_bytes(word) << (self.position % 8),
            None => self.tail.wrapping_shl((self.position + 64 - 8 * self.bytes.len() as u64) as u32),
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, count: u32) {
        self.position += u64::from(count);
    }

    /// Reads from 1 to 32 bits.
    #[inline(always)]
    pub fn read(&mut self, count: u32) -> u32 {
        let value = self.window() >> (64 - count);
        self.advance(count);
        value as u32
    }
}

/// The whole and the fractional part of a product with a fraction of 2⁶⁴.
#[inline(always)]
fn multiply(fraction: u64, factor: u64) -> (u64, u64) {
    let product = u128::from(fraction) * u128::from(factor);
    ((product >> 64) as u64, product as u64)
}

/// Division by a multiplication.
#[derive(Clone, Copy)]
struct Divisor {
    divisor: u64,
    /// 2⁶⁴ / divisor, rounded up.
    reciprocal: u64,
}

impl Divisor {
    const fn new(divisor: u64) -> Self {
        Self { divisor, reciprocal: (u64::MAX / divisor).wrapping_add(1) }
    }

    /// The reciprocal's error, times a value of `width` bits, must not add up to one part in `divisor`.
    const fn is_exact_for(self, width: u32) -> bool {
        self.divisor > 1 && width + self.divisor.next_power_of_two().ilog2() <= 64
    }

    /// The quotient and the remainder.
    #[inline(always)]
    fn divide(self, value: u64) -> (u64, u64) {
        let (quotient, fraction) = multiply(self.reciprocal, value);
        (quotient, multiply(fraction, self.divisor).0)
    }
}

/// How three integers are stored as one, (x·Y + y)·Z + z. Its bytes come lowest first, and the last may be short.
#[derive(Clone, Copy)]
pub struct Triple {
    width: u32,
    /// Whether one load and multiplications will do, as they do up to 65 nm at the usual precision.
    is_narrow: bool,
    y: Divisor,
    z: Divisor,
    /// The places of the whole bytes and of the short one, and how many bits that one lacks.
    whole_mask: u64,
    short_mask: u64,
    lack: u32,
}

impl Triple {
    /// The sizes are Y and Z.
    pub const fn new(width: u32, sizes: [u32; 2]) -> Self {
        let (y, z) = (Divisor::new(sizes[0] as u64), Divisor::new(sizes[1] as u64));
        let is_narrow = width <= WINDOW && z.is_exact_for(width) && y.is_exact_for(width - sizes[1].ilog2());
        let loaded = if width <= WINDOW { width } else { 0 };
        let whole_mask = (1 << (loaded / 8 * 8)) - 1;
        let short_mask = ((1 << loaded) - 1) & !whole_mask;
        Self { width, is_narrow, y, z, whole_mask, short_mask, lack: 8 - loaded % 8 }
    }

    /// Damage can make x too large, but not y or z.
    #[inline(always)]
    pub fn read(&self, bits: &mut Bits) -> [u32; 3] {
        let (x, y, z) = if self.is_narrow {
            let (xy, z) = self.z.divide(self.load(bits));
            let (x, y) = self.y.divide(xy);
            (x as u32, y as u32, z as u32)
        } else {
            self.read_wide(*bits).into()
        };
        bits.advance(self.width);
        [x, y, z]
    }

    #[inline(always)]
    fn load(&self, bits: &Bits) -> u64 {
        let bytes = bits.window().swap_bytes();
        (bytes & self.whole_mask) | ((bytes >> self.lack) & self.short_mask)
    }

    #[cold]
    fn read_wide(&self, mut bits: Bits) -> [u32; 3] {
        let (y_size, z_size) = (self.y.divisor, self.z.divisor);
        let (xy, z) = if self.width <= WINDOW {
            let value = self.load(&bits);
            (value / z_size, value % z_size)
        } else {
            let places = (0..self.width).step_by(8);
            let value: u128 = places.map(|place| u128::from(bits.read((self.width - place).min(8))) << place).sum();
            ((value / u128::from(z_size)) as u64, (value % u128::from(z_size)) as u64)
        };
        [xy / y_size, xy % y_size, z].map(|digit| digit as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_is_exact_up_to_the_widest_value_that_it_claims() {
        for size in [2, 3, 7, 5060, 65_535, 65_537, 524_287, 0xff_fffd, 1 << 24] {
            let divisor = Divisor::new(size);
            let width = (1..64).rev().find(|&width| divisor.is_exact_for(width)).unwrap();
            let most = (1 << width) / size - 1;
            for multiple in [1, 2, most / 3, most - 1, most].map(|quotient| quotient * size) {
                for value in [multiple - 1, multiple, multiple + size - 1] {
                    assert_eq!(divisor.divide(value), (value / size, value % size), "{value} / {size}");
                }
            }
        }
    }
}
