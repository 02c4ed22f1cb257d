//! Parses the plain numbers that fill trajectories, eight digits at a time. Anything unusual is left to `str::parse`.
//!
//! An integer up to 2^53 and a power of ten up to 10^22 are both exact, so their quotient or product is correctly
//! rounded.

const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];
const INTEGER_POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
/// More digits than this could overflow 64 bits.
const MOST_DIGITS: usize = 19;

const fn each_byte(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The eight bytes from `at` on, the first in the lowest place. Those past the end are zero.
#[inline(always)]
pub fn load(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn padded(rest: &[u8]) -> u64 {
        rest.iter().rev().fold(0, |chunk, &byte| chunk << 8 | u64::from(byte))
    }
    let rest = bytes.get(at..).unwrap_or_default();
    rest.first_chunk().map_or_else(|| padded(rest), |&chunk| u64::from_le_bytes(chunk))
}

/// Sets the top bit of the first byte that is above nine, and of no byte before it.
#[inline(always)]
fn above_nine(values: u64) -> u64 {
    (values.wrapping_add(each_byte(0x76)) | values) & each_byte(0x80)
}

/// How many of these bytes come before the first blank or control character.
#[inline(always)]
pub fn word_length(chunk: u64) -> u32 {
    (chunk.wrapping_sub(each_byte(b' ' + 1)) & !chunk & each_byte(0x80)).trailing_zeros() / 8
}

/// The number whose eight digits, leading one first, are the bytes of `values`.
#[inline(always)]
fn combine(values: u64) -> u64 {
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Appends the run of digits at `at` to `value`, which may wrap. Returns the new value and the run's end.
#[inline(always)]
pub fn digits(bytes: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    loop {
        let values = load(bytes, at) ^ each_byte(b'0');
        let count = above_nine(values).trailing_zeros() / 8;
        let run = combine(values.unbounded_shl(64 - 8 * count));
        value = value.wrapping_mul(INTEGER_POWERS[count as usize]).wrapping_add(run);
        at += count as usize;
        if count < 8 || !bytes.get(at).is_some_and(u8::is_ascii_digit) {
            return (value, at);
        }
    }
}

#[inline(always)]
fn signed(magnitude: f64, is_negative: bool) -> f64 {
    f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63)
}

/// The number that starts at `start`, and where it ends.
#[inline(always)]
pub fn number(bytes: &[u8], start: usize) -> Option<(f64, usize)> {
    match short(bytes, start) {
        None => prefix(bytes, start, 0),
        found => found,
    }
}

/// A word of up to eight characters with a point among them, as `%g` mostly writes.
///
/// Its end is found apart from its value, so the processor can start on the next word meanwhile.
#[inline(always)]
fn short(bytes: &[u8], start: usize) -> Option<(f64, usize)> {
    let chunk = load(bytes, start);
    let length = word_length(chunk);
    let end = start + length as usize;
    if length < 3 || bytes.get(end).is_some_and(|&byte| byte > b' ') {
        return None;
    }
    let is_negative = chunk as u8 == b'-';
    let sign_to_zero = u64::from(is_negative) * u64::from(b'-' ^ b'0');
    let values = (chunk ^ each_byte(b'0') ^ sign_to_zero) << (64 - 8 * length);
    let point = (above_nine(values) | 1 << 63).trailing_zeros() & !7;
    let before = (1 << point) - 1;
    let digits = values & !(before << 8 | 0xff) | (values & before) << 8;
    let is_valid = ((values >> point) as u8 == b'.' ^ b'0') & (above_nine(digits) == 0);
    is_valid.then(|| (signed(combine(digits) as i64 as f64 / POWERS[7 - point as usize / 8], is_negative), end))
}

/// The number that starts at `start`, times 10^`shift`, and where it ends.
#[inline(always)]
pub fn prefix(bytes: &[u8], start: usize, shift: i32) -> Option<(f64, usize)> {
    let is_negative = *bytes.get(start)? == b'-';
    let first = start + usize::from(is_negative);
    let (mut mantissa, mut end) = digits(bytes, first, 0);
    let (mut count, mut exponent) = (end - first, shift);
    if bytes.get(end) == Some(&b'.') {
        let fraction = end + 1;
        (mantissa, end) = digits(bytes, fraction, mantissa);
        count += end - fraction;
        exponent -= (end - fraction).min(MOST_DIGITS) as i32;
    }
    if let Some(&[b'e' | b'E', sign @ (b'+' | b'-'), tens @ b'0'..=b'9', units @ b'0'..=b'9']) = bytes.get(end..end + 4)
    {
        let power = i32::from(10 * (tens - b'0') + (units - b'0'));
        (exponent, end) = (exponent + if sign == b'-' { -power } else { power }, end + 4);
    }
    if !(1..=MOST_DIGITS).contains(&count) || mantissa > 1 << 53 {
        return None;
    }
    let (whole, power) = (mantissa as i64 as f64, POWERS.get(exponent.unsigned_abs() as usize)?);
    Some((signed(if exponent <= 0 { whole / power } else { whole * power }, is_negative), end))
}

/// A field as `%8.3f` writes it, in thousandths.
#[inline(always)]
fn thousandths(field: [u8; 8]) -> Option<f64> {
    // Close the gap of the point by moving the four bytes before it up.
    let raw = u64::from_le_bytes(field);
    let text = raw & !0xff_ffff_ffff | (raw & 0xffff_ffff) << 8 | u64::from(b' ');
    // Bit 4 tells digits from blanks and the sign.
    let lead = ((text & each_byte(0x10)) | 1 << 36).trailing_zeros() & !7;
    let before = (1 << lead) - 1;
    let sign = (text ^ each_byte(b' ')) & before;
    let values = (text ^ each_byte(b'0')) & !before;
    let is_negative = sign == u64::from(b'-' ^ b' ') << (lead - 8);
    let is_valid = (field[4] == b'.') & (above_nine(values) == 0) & ((sign == 0) | is_negative);
    is_valid.then(|| signed(combine(values) as i64 as f64, is_negative))
}

/// Three fields of `%8.3f` from byte `start` of a line on, in thousandths over `divisor`. No digit may follow them.
#[inline(always)]
pub fn three_fields(line: &str, start: usize, divisor: f64) -> Option<[f64; 3]> {
    let (fields, after) = line.as_bytes().get(start..)?.split_first_chunk::<24>()?;
    let fields = fields.as_chunks().0;
    let values = [thousandths(fields[0])?, thousandths(fields[1])?, thousandths(fields[2])?];
    (!after.first().is_some_and(u8::is_ascii_digit)).then(|| values.map(|value| value / divisor))
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn whole(text: &str) -> Option<u64> {
        number(text.as_bytes(), 0).filter(|&(_, end)| end == text.len()).map(|(value, _)| value.to_bits())
    }

    fn standard(text: &str) -> Option<u64> {
        text.parse().ok().map(f64::to_bits)
    }

    #[test]
    fn plain_numbers_are_correctly_rounded() {
        let mut random = SmallRng::seed_from_u64(1);
        for _ in 0..50_000 {
            let value = random.random_range(-1.0..1.0) * POWERS[random.random_range(0..6)];
            let decimals = random.random_range(0..=10);
            let power = random.random_range(-6..6);
            for text in [format!("{value:.decimals$}"), format!("{value:.decimals$}e{power:+03}")] {
                assert_eq!(whole(&text), standard(&text), "{text}");
            }
            let field = format!("{:8.3}", value % 999.0);
            let parsed = three_fields(&field.repeat(3), 0, 1000.0).map(|values| values[2].to_bits());
            assert_eq!(parsed, standard(field.trim()), "{field}");
        }
    }

    #[test]
    fn whatever_is_accepted_has_the_standard_value() {
        let mut random = SmallRng::seed_from_u64(2);
        let mut text = |alphabet: &[u8], length| -> String {
            (0..length).map(|_| char::from(alphabet[random.random_range(0..alphabet.len())])).collect()
        };
        let mut accepted = [0, 0];
        for length in (0..26).cycle().take(200_000) {
            let word = text(b"00112233445566778899999.-+e:/", length);
            if let Some(bits) = whole(&word) {
                assert_eq!(Some(bits), standard(&word), "{word}");
                accepted[0] += 1;
            }
            let field = text(b"    --0199:*+", 4) + &text(b"...5", 1) + &text(b"012789 -", 3);
            if let Some([value, ..]) = three_fields(&format!("{field}   0.000   0.000"), 0, 1000.0) {
                assert_eq!(Some(value.to_bits()), standard(field.trim_start()), "{field}");
                accepted[1] += 1;
            }
        }
        assert!(accepted.iter().all(|&count| count > 1000), "{accepted:?}");
    }
}
