//! Changes that libFuzzer's own, which work on bytes, seldom make: to whole numbers, words and lines.

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

/// The edges of the types that readers use, and characters whose bytes, width or case surprise.
const WORDS: &str = "0|1|2|3|-1|-0|9999|65535|65536|2147483647|-2147483648|4294967295|4294967296|9223372036854775807|\
    -9223372036854775808|18446744073709551615|0.0|1.0|90|180|1e8|1e-3|1e308|-1e308|5e-324|1D3|nan|inf|*****|zzzz|.|?|\
    |é|€€|ß|İ|\u{a0}|\u{2003}|\u{1d7d8}|\t|\0";

const INTEGERS: [u32; 10] = [0, 1, 3, 10, 1 << 24, 1 << 30, i32::MAX as u32, 1 << 31, u32::MAX, 0x7f7f_ffff];

/// Changes the first `size` bytes of `data`, and returns their new number.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let random = &mut SmallRng::seed_from_u64(seed.into());
    if size == 0 || random.random_bool(0.3) {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let input = &data[..size];
    let (at, elsewhere) = (random.random_range(0..size), random.random_range(0..size));
    let word = |at| around(input, at, u8::is_ascii_whitespace);
    let line = |at| {
        let text = around(input, at, |&byte| byte == b'\n');
        text.start..size.min(text.end + 1)
    };
    let edge = *WORDS.split('|').collect::<Vec<_>>().choose(random).unwrap();
    let integer = *INTEGERS.choose(random).unwrap();
    let aligned = |length| at / 4 * 4..size.min(at / 4 * 4 + length);
    let digit = (at..size).find(|&at| input[at].is_ascii_digit()).unwrap_or(at);
    let nudged = |at: usize| vec![input[at].wrapping_add_signed([-2, -1, 1, 2][seed as usize % 4])];
    let (old, new): (_, Vec<u8>) = match random.random_range(0..12) {
        0 => (word(at), edge.into()),
        // This keeps fixed columns in their places.
        1 => (word(at), format!("{edge:>0$}", word(at).len()).into()),
        2 => (at..at + 1, edge.into()),
        3 => (word(at), input[word(elsewhere)].into()),
        4 => (line(at), Vec::new()),
        5 => (line(at).start..line(at).start, input[line(elsewhere)].into()),
        6 => (digit..digit + 1, nudged(digit)),
        7 => (word(digit), edge.into()),
        8 => (at..at + 1, nudged(at)),
        9 => (aligned(8), (u64::MAX >> (seed % 3)).to_be_bytes().into()),
        10 => (aligned(4), integer.to_be_bytes().into()),
        _ => (aligned(4), integer.to_le_bytes().into()),
    };
    let changed = [&input[..old.start], &new, &input[old.end..]].concat();
    let size = changed.len().min(max_size);
    data[..size].copy_from_slice(&changed[..size]);
    size
}

/// The bytes between the separators on either side of `at`.
fn around(input: &[u8], at: usize, separates: impl Fn(&u8) -> bool + Copy) -> Range<usize> {
    let start = input[..at].iter().rposition(separates).map_or(0, |before| before + 1);
    start..input[at..].iter().position(separates).map_or(input.len(), |after| at + after)
}
