use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;

/// Step widths that are three times the bits of one axis, whose sizes need no table. Others have irregular sizes.
fn step_size(width: u32) -> Option<i64> {
    (width.is_multiple_of(3) && ![57, 69].contains(&width)).then(|| 1 << (width / 3))
}

#[derive(Default)]
struct Bits(Vec<bool>);

impl Bits {
    fn push(&mut self, value: u128, width: u32) {
        self.0.extend((0..width).rev().map(|bit| value >> bit & 1 == 1));
    }

    fn push_triple(&mut self, digits: [i64; 3], sizes: [i64; 3], width: u32) {
        let value = (0..3).fold(0, |value, axis| value * sizes[axis] as u128 + digits[axis] as u128);
        (0..width).step_by(8).for_each(|place| self.push(value >> place, (width - place).min(8)));
    }

    fn bytes(&self) -> Vec<u8> {
        let byte = |bits: &[bool]| bits.iter().enumerate().map(|(at, &bit)| u8::from(bit) << (7 - at)).sum();
        self.0.chunks(8).map(byte).collect()
    }
}

pub struct Xtc {
    magic: u32,
    cell: [f64; 9],
    precision: f32,
    step_width: u32,
}

impl Default for Xtc {
    fn default() -> Self {
        Self { magic: 1995, cell: CUBE, precision: 8.0, step_width: 12 }
    }
}

impl Xtc {
    fn frame(&self, atoms: &[[i64; 3]]) -> Vec<u8> {
        let count = atoms.len() as u32;
        let header = [words([self.magic, count, 7, 0]), reals(self.cell, 4), words([count])].concat();
        if count <= 9 {
            return [header, reals(atoms.as_flattened().iter().map(|&n| n as f64 / f64::from(self.precision)), 4)]
                .concat();
        }
        let least = [0, 1, 2].map(|axis| atoms.iter().map(|atom| atom[axis]).min().unwrap());
        let most = [0, 1, 2].map(|axis| atoms.iter().map(|atom| atom[axis]).max().unwrap());
        let mut packed = self.pack(atoms, least, [0, 1, 2].map(|axis| most[axis] - least[axis] + 1)).bytes();
        let length = if self.magic == 2023 { words([0, packed.len() as u32]) } else { words([packed.len() as u32]) };
        packed.resize(packed.len().next_multiple_of(4), 0);
        let bounds = words([least, most].as_flattened().iter().map(|&bound| bound as u32));
        [header, words([self.precision.to_bits()]), bounds, words([self.step_width]), length, packed].concat()
    }

    /// Takes the longest runs that it can. Every seventh group starts to move the width of a step by three, or back.
    fn pack(&self, mut atoms: &[[i64; 3]], least: [i64; 3], sizes: [i64; 3]) -> Bits {
        let (mut bits, mut width, mut previous_run) = (Bits::default(), self.step_width, None);
        for change in [0, 0, 0, 0, -1, -1, -1, 0, 0, 0, 0, 1, 1, 1].into_iter().cycle() {
            if atoms.is_empty() {
                break;
            }
            let size = step_size(width).unwrap_or(0);
            let mut group = atoms[..atoms.len().min(9)].to_vec();
            let second = 1 % group.len();
            group.swap(0, second);
            let steps = group.windows(2).map(|pair| [0, 1, 2].map(|axis| pair[1][axis] - pair[0][axis] + size / 2));
            let steps: Vec<_> = steps.take_while(|step| step.iter().all(|digit| (0..size).contains(digit))).collect();
            let first = if steps.is_empty() { atoms[0] } else { group[0] };
            let digits = [0, 1, 2].map(|axis| first[axis] - least[axis]);
            if sizes.iter().any(|&size| size > 0xff_ffff) {
                (0..3).for_each(|axis| bits.push(digits[axis] as u128, sizes[axis].ilog2() + 1));
            } else {
                bits.push_triple(digits, sizes, sizes.iter().map(|&size| size as u128).product::<u128>().ilog2() + 1);
            }
            if previous_run.replace(steps.len()) == Some(steps.len()) && change == 0 {
                bits.push(0, 1);
            } else {
                bits.push((32 + 3 * steps.len() as i32 + change + 1) as u128, 6);
            }
            steps.iter().for_each(|&step| bits.push_triple(step, [size; 3], width));
            (atoms, width) = (&atoms[1 + steps.len()..], width.wrapping_add_signed(change));
        }
        bits
    }

    pub fn file(&self, frames: &[Positions]) -> Vec<u8> {
        let on_grid = |atom: &[f64; 3]| atom.map(|value| (value / 10.0 * f64::from(self.precision)) as i64);
        frames.iter().flat_map(|frame| self.frame(&frame.iter().map(on_grid).collect::<Vec<_>>())).collect()
    }
}

pub fn file(frames: &[Positions]) -> Vec<u8> {
    Xtc::default().file(frames)
}

/// The value that GROMACS reads, in Å.
fn value(integer: i64, precision: f32) -> f64 {
    f64::from(integer as f32 * (1.0 / precision)) * 10.0
}

#[test]
fn a_frame_packed_by_the_xdrfile_library_is_read() {
    const HEX: &str = "000007cb0000000e00000000000000004040000000000000000000000000000040400000000000000000000000000000\
        404000000000000e447a0000fffffe0cffffffc40000053300000956000006e0000005dc000000160000003a812800021dc21a9062e56a52\
        0e251fb933a487bc2654443d422cc667f6e3c46a7164d7943b126b235d11e53538912b452a8b53cd5f58f41a9c400000";
    let file: Vec<u8> = (0..HEX.len()).step_by(2).map(|at| u8::from_str_radix(&HEX[at..at + 2], 16).unwrap()).collect();
    let atom =
        |i: i64| [i / 3 * 700 + i % 3 * 90 - 500, (i / 3).pow(2) * 110 - i64::from(i % 3 == 1) * 60, 1500 - i * i];
    let expected: Positions = (0..14).map(|i| atom(i).map(|integer| value(integer, 1000.0))).collect();
    assert_eq!(read(&file).clean().positions(), [expected]);
}

#[test]
fn any_number_of_atoms_is_read_with_either_magic_number() {
    for magic in [1995, 2023] {
        for atoms in [1, 2, 9, 10, 11, 239, 240, 241, 1000] {
            let frames = frames(3, atoms);
            let outcome = read(&Xtc { magic, cell: SKEWED, ..Xtc::default() }.file(&frames)).clean();
            assert_eq!(outcome.positions(), frames);
            assert_eq!(outcome.frames[2].cell.unwrap().vectors(), SKEWED_VECTORS);
        }
    }
}

#[test]
fn ranges_and_steps_of_every_width_are_read() {
    let mut random = SmallRng::seed_from_u64(1);
    for range_bits in 0..=30 {
        let step_width = 12 + 3 * (range_bits * 13 % 21);
        let ranges = [0, 1, 2].map(|_| random.random_range(1_i64 << range_bits >> 1..=1 << range_bits));
        let mut atoms = vec![[0; 3]; 300];
        for at in 1..atoms.len() {
            let reach = if random.random_bool(0.8) { 1 << (step_width / 3 - 2) } else { 1 << 31 };
            for axis in 0..3 {
                let near = atoms[at - 1][axis];
                atoms[at][axis] =
                    random.random_range((near - reach).max(-ranges[axis])..=(near + reach).min(ranges[axis] / 2));
            }
        }
        let file = Xtc { precision: 1000.0, step_width, ..Xtc::default() }.frame(&atoms);
        let expected: Positions = atoms.iter().map(|atom| atom.map(|integer| value(integer, 1000.0))).collect();
        assert_eq!(read(&file).clean().positions(), [expected], "{range_bits} bits");
    }
}

#[test]
fn atoms_on_one_point_or_too_far_apart_for_any_step_are_read() {
    for (positions, step_width) in [(vec![[2.5; 3]; 100], 12), (frames(1, 10).remove(0), 73)] {
        let positions = [positions.iter().map(|atom| atom.map(|value| value * 1024.0)).collect::<Positions>()];
        let file = Xtc { step_width, precision: 512.0, ..Xtc::default() }.file(&positions);
        assert_eq!(read(&file).clean().positions(), positions);
    }
}

#[test]
fn a_zero_box_is_no_cell_and_a_flat_one_is_an_error() {
    let with = |cell| read(&Xtc { cell, ..Xtc::default() }.file(&frames(2, 20)));
    assert!(with([0.0; 9]).clean().frames.iter().all(|frame| frame.cell.is_none()));
    with([1.0; 9]).fails_after(0, "span no volume");
}

#[test]
fn a_damaged_frame_is_named_after_the_good_ones() {
    let frames = frames(4, 50);
    let (whole, at) = (file(&frames), file(&frames[..2]).len());
    let length = file(&frames[2..3]).len() as u32 - 92;
    let cases: [(usize, Vec<u8>, &str); 12] = [
        (0, words([0]), "does not start as an XTC frame does"),
        (4, words([51]), "its atom counts are 51 and 50"),
        (16, reals([f64::NAN], 4), "cell"),
        (56, words([0]), "precision"),
        (56, reals([1e-20], 4), "impossibly far"),
        (60, words([1000]), "wrong order"),
        (84, words([200]), "steps of a size"),
        (88, words([1 << 30]), "cannot be the packed positions"),
        (88, words([length - 8]), "its packed positions"),
        (88, words([length + 8]), "go on after its last atom"),
        (88, words([600]), "the next one starts inside it"),
        (100, vec![0xff; 16], "its packed positions"),
    ];
    for (offset, bytes, cause) in cases {
        let outcome = read(&patched(&whole, at + offset, bytes));
        assert!(outcome.error.as_ref().unwrap().contains("0, frame 2: "), "{:?}", outcome.error);
        outcome.fails_after(2, cause);
    }
    let damaged = patched(&whole, 4, words([51]));
    read_slice(&[&damaged, &whole], ":").fails_after(0, "0, frame 0: the frame is damaged");
    read_slice(&[&whole, &damaged], ":").fails_after(0, "1: in the file's first frame, ");
}

#[test]
fn a_count_that_the_file_cannot_hold_is_refused() {
    let huge = words([i32::MAX as u32]);
    let file = patched(&patched(&file(&frames(1, 50)), 4, &huge), 52, &huge);
    read(&file).fails_after(0, "cannot be the packed positions of 2147483647 atoms");
    read(&patched(&file, 88, words([u32::MAX]))).fails_after(0, "more atoms than it holds");
}
