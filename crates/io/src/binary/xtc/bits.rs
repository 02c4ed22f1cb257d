//! The stream of bits in a packed block, and the triples of integers in it.

/// One load gives at least this many bits, wherever in a byte they start.
const WINDOW: u32 = 57;

/// Bits, the highest of each byte first. Past the end they are zero, so that only the final position needs a check.
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: u64,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// How many bytes have been read, wholly or in part.
    pub fn bytes_used(&self) -> u64 {
        self.position.div_ceil(8)
    }

    /// The next bits, at the top of a word.
    #[inline(always)]
    pub fn window(&self) -> u64 {
        let at = (self.position / 8) as usize;
        let word = match self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => word,
            None => last_word(self.bytes, at),
        };
        u64::from_be_bytes(word) << (self.position % 8)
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

#[cold]
fn last_word(bytes: &[u8], at: usize) -> [u8; 8] {
    std::array::from_fn(|k| bytes.get(at + k).copied().unwrap_or(0))
}

/// Divides numbers below 2⁶³ exactly, by a multiplication.
#[derive(Clone, Copy)]
struct Divisor {
    reciprocal: u64,
    shift: u32,
}

impl Divisor {
    const fn new(divisor: u64) -> Self {
        let shift = divisor.next_power_of_two().ilog2();
        Self { reciprocal: (1_u128 << (63 + shift)).div_ceil(divisor as u128) as u64, shift }
    }

    #[inline(always)]
    fn divide(self, value: u64) -> u64 {
        ((u128::from(value << 1) * u128::from(self.reciprocal)) >> 64) as u64 >> self.shift
    }
}

/// How three integers are stored as one, (x·Y + y)·Z + z. Its bytes come lowest first, and the last may be short.
#[derive(Clone, Copy)]
pub struct Triple {
    width: u32,
    /// Y and Z, each at most 2²⁴.
    sizes: [u32; 2],
    by_z: Divisor,
    by_yz: Divisor,
    /// The places of the whole bytes and of the short one, and how many bits that one lacks.
    whole_mask: u64,
    short_mask: u64,
    lack: u32,
}

impl Triple {
    pub const fn new(width: u32, sizes: [u32; 2]) -> Self {
        let fast_width = if width <= WINDOW { width } else { 0 };
        let whole_mask = (1 << (fast_width / 8 * 8)) - 1;
        Self {
            width,
            sizes,
            by_z: Divisor::new(sizes[1] as u64),
            by_yz: Divisor::new(sizes[0] as u64 * sizes[1] as u64),
            whole_mask,
            short_mask: ((1 << fast_width) - 1) & !whole_mask,
            lack: 8 - fast_width % 8,
        }
    }

    /// Damage can make x too large, but not y or z.
    #[inline(always)]
    pub fn read(&self, bits: &mut Bits) -> [u32; 3] {
        let triple = if self.width <= WINDOW {
            let bytes = bits.window().swap_bytes();
            let value = (bytes & self.whole_mask) | ((bytes >> self.lack) & self.short_mask);
            let (x, xy) = (self.by_yz.divide(value) as u32, self.by_z.divide(value) as u32);
            let [y_size, z_size] = self.sizes;
            [x, xy.wrapping_sub(x.wrapping_mul(y_size)), (value as u32).wrapping_sub(xy.wrapping_mul(z_size))]
        } else {
            self.read_wide(Bits { ..*bits })
        };
        bits.advance(self.width);
        triple
    }

    #[cold]
    fn read_wide(&self, mut bits: Bits) -> [u32; 3] {
        let places = (0..self.width).step_by(8);
        let value: u128 = places.map(|place| u128::from(bits.read((self.width - place).min(8))) << place).sum();
        let [y_size, z_size] = self.sizes.map(u128::from);
        [value / z_size / y_size, value / z_size % y_size, value % z_size].map(|digit| digit as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_is_exact_on_both_sides_of_every_multiple_tried() {
        for divisor in [1, 2, 3, 7, 5060, 524_287, 1 << 24, (1 << 24) + 1, 0xff_ffff * 0xff_fffd, 1 << 48] {
            let most = (1 << WINDOW) / divisor;
            for multiple in [1, 2, most / 3 + 1, most - 1, most].map(|quotient| quotient * divisor) {
                for value in [multiple - 1, multiple, multiple + 1] {
                    assert_eq!(Divisor::new(divisor).divide(value), value / divisor, "{value} / {divisor}");
                }
            }
        }
    }
}
