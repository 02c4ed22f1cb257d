//! The packed positions of one frame.
//!
//! Positions are integers on a grid. They come in groups: one atom in full, then a run of atoms that are each a small
//! step from the one before. A flag after the full atom says whether the run's length, or the width of a step, changes.

use super::bits::{Bits, Triple};
use crate::binary::numbers::{ANGSTROMS_PER_NM, is_coordinate};

/// What is wrong with a frame.
type Damage = &'static str;

const LEAST_STEP_WIDTH: u32 = 9;
/// How many values a step can take along each axis, for each width of the three together. These are about 2^(width/3),
/// but the format fixes them, irregular ones included.
const STEP_SIZES: [u32; 64] = [
    8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 101, 128, 161, 203, 256, 322, 406, 512, 645, 812, 1024, 1290, 1625,
    2048, 2580, 3250, 4096, 5060, 6501, 8192, 10321, 13003, 16384, 20642, 26007, 32768, 41285, 52015, 65536, 82570,
    104031, 131072, 165140, 208063, 262144, 330280, 416127, 524287, 660561, 832255, 1048576, 1321122, 1664510, 2097152,
    2642245, 3329021, 4194304, 5284491, 6658042, 8388607, 10568983, 13316085, 16777216,
];
static STEPS: [Triple; 64] = {
    let mut steps = [Triple::new(1, [1; 2]); 64];
    let mut at = 0;
    while at < steps.len() {
        steps[at] = Triple::new(LEAST_STEP_WIDTH + at as u32, [STEP_SIZES[at]; 2]);
        at += 1;
    }
    steps
};

/// Atoms are unpacked a block at a time, and then checked and converted together, which the compiler vectorises.
const BLOCK: usize = 240;
/// Room for a last group, which has at most 11 atoms. As a power of two, it lets a mask stand in for a bounds check.
const BLOCK_ROOM: usize = 256;

/// How the first atom of a group is stored.
enum Full {
    Together(Triple),
    /// The width of each coordinate, where the range is too wide to multiply them.
    Apart([u32; 3]),
}

/// The grid of a frame, from its header.
pub struct Grid {
    /// In nm. Single precision here gives the very numbers that GROMACS reads.
    spacing: f32,
    least: [i32; 3],
    most: [i32; 3],
    full: Full,
    first_step_width: u32,
}

impl Grid {
    pub fn new([precision, bounds @ .., first_step_width]: [u32; 8]) -> Result<Self, Damage> {
        let spacing = 1.0 / f32::from_bits(precision);
        if !(spacing > 0.0 && spacing.is_finite()) {
            return Err("its precision is not a positive number");
        }
        let [least, most] = [0, 3].map(|at| [0, 1, 2].map(|axis| bounds[at + axis] as i32));
        let sizes = [0, 1, 2].map(|axis| (most[axis].wrapping_sub(least[axis]) as u32).wrapping_add(1));
        if (0..3).any(|axis| least[axis] > most[axis] || sizes[axis] == 0) {
            return Err("the bounds of its coordinates are in the wrong order");
        }
        if !bounds.iter().all(|&bound| is_coordinate(to_angstroms(bound as i32, spacing))) {
            return Err("the bounds of its coordinates are impossibly far out");
        }
        // Writers go one past the table where no two atoms are near each other, and then take no steps.
        if !(0..=STEPS.len() as u32).contains(&first_step_width.wrapping_sub(LEAST_STEP_WIDTH)) {
            return Err(NO_SUCH_WIDTH);
        }
        let full = if sizes.iter().any(|&size| size >= 1 << 24) {
            Full::Apart(sizes.map(|size| size.ilog2() + 1))
        } else {
            let product: u128 = sizes.into_iter().map(u128::from).product();
            Full::Together(Triple::new(product.ilog2() + 1, [sizes[1], sizes[2]]))
        };
        Ok(Self { spacing, least, most, full, first_step_width })
    }

    /// The format has no checksum. Damage shows as an atom out of bounds, or as bits and atoms that do not end together.
    pub fn unpack(&self, bytes: &[u8], atoms: usize, positions: &mut Vec<[f64; 3]>) -> Result<(), Damage> {
        let mut groups = Groups { bits: Bits::new(bytes), run: 0, step_width: self.first_step_width };
        let mut block = [[0; 3]; BLOCK_ROOM];
        positions.reserve_exact(atoms);
        while positions.len() < atoms {
            let left = atoms - positions.len();
            let count = groups.fill(self, left.min(BLOCK), &mut block)?;
            if count > left {
                return Err("its packed positions hold more atoms than it has");
            } else if groups.bits.bytes_used() > bytes.len() as u64 {
                return Err("its packed positions end before its last atom");
            } else if !self.contains(block[..count].as_flattened()) {
                return Err("its packed positions lie outside the bounds in its header");
            }
            positions.extend(block[..count].iter().map(|atom| atom.map(|integer| to_angstroms(integer, self.spacing))));
        }
        match &bytes[groups.bits.bytes_used() as usize..] {
            [] | [0] | [0, 0] | [0, 0, 0] => Ok(()),
            _ => Err("its packed positions go on after its last atom"),
        }
    }

    fn contains(&self, coordinates: &[i32]) -> bool {
        /// A multiple of three and of a vector's lanes.
        const WIDTH: usize = 12;
        let [least, most] = [self.least, self.most].map(|bound| std::array::from_fn::<_, WIDTH, _>(|k| bound[k % 3]));
        let (rows, rest) = coordinates.as_chunks::<WIDTH>();
        let mut outside = [0; WIDTH];
        for row in rows {
            for k in 0..WIDTH {
                outside[k] |= -i32::from(row[k] < least[k]) | -i32::from(row[k] > most[k]);
            }
        }
        outside == [0; WIDTH] && rest.iter().enumerate().all(|(k, value)| (least[k]..=most[k]).contains(value))
    }
}

const NO_SUCH_WIDTH: Damage = "its packed positions take steps of a size that the format lacks";

#[inline(always)]
fn to_angstroms(integer: i32, spacing: f32) -> f64 {
    f64::from(integer as f32 * spacing) * ANGSTROMS_PER_NM
}

/// What carries over from one group to the next.
struct Groups<'a> {
    bits: Bits<'a>,
    run: u32,
    step_width: u32,
}

impl Groups<'_> {
    /// Unpacks whole groups until there are at least `least` atoms, and returns how many there are.
    #[inline(never)]
    fn fill(&mut self, grid: &Grid, least: usize, block: &mut [[i32; 3]; BLOCK_ROOM]) -> Result<usize, Damage> {
        let moved = |from: [i32; 3], by: [u32; 3], less: u32| {
            [0, 1, 2].map(|axis| from[axis].wrapping_add(by[axis].wrapping_sub(less) as i32))
        };
        // Copies stay in registers.
        let Self { mut bits, mut run, mut step_width } = *self;
        let mut count = 0;
        while count < least {
            let offset = match &grid.full {
                Full::Together(triple) => triple.read(&mut bits),
                Full::Apart([x, y, z]) => [bits.read(*x), bits.read(*y), bits.read(*z)],
            };
            let first = moved(grid.least, offset, 0);

            // A set flag is followed by five bits: three times the run, plus one more than the change of width.
            let window = bits.window();
            let (is_set, code) = (window >> 63 == 1, (window >> 58) as u32 & 31);
            let code = std::hint::select_unpredictable(is_set, code, 3 * run + 1);
            bits.advance(1 + 5 * u32::from(is_set));
            run = code / 3;

            if run == 0 {
                block[count % BLOCK_ROOM] = first;
            } else {
                let at = step_width.wrapping_sub(LEAST_STEP_WIDTH) as usize;
                let (step, half) = (STEPS.get(at).ok_or(NO_SUCH_WIDTH)?, STEP_SIZES[at] / 2);
                // The first two are stored swapped, so that in water both steps are along a bond.
                let mut last = moved(first, step.read(&mut bits), half);
                block[count % BLOCK_ROOM] = last;
                block[(count + 1) % BLOCK_ROOM] = first;
                for k in 2..run as usize + 1 {
                    last = moved(last, step.read(&mut bits), half);
                    block[(count + k) % BLOCK_ROOM] = last;
                }
            }
            count += 1 + run as usize;
            step_width = step_width.wrapping_add(code - 3 * run).wrapping_sub(1);
        }
        *self = Self { bits, run, step_width };
        Ok(count)
    }
}
