//! Parsers of option values.

use std::str::FromStr;

use molkern::Cell;

/// The most atoms of a built-in system.
const MAX_BUILT_IN_ATOMS: usize = 50_000_000;

fn list<T: FromStr>(text: &str) -> Option<Vec<T>> {
    text.split(',').map(|part| part.trim().parse().ok()).collect()
}

/// The value of `--cell`; `None` is an open system.
#[derive(Clone, Copy)]
pub struct CellChoice(pub Option<Cell>);

pub fn cell(text: &str) -> Result<CellChoice, String> {
    if text == "none" {
        return Ok(CellChoice(None));
    }
    let cell = match list(text).as_deref() {
        Some(&[a, b, c]) => Cell::orthorhombic([a, b, c]),
        Some(&[a, b, c, alpha, beta, gamma]) => Cell::from_lengths_and_angles([a, b, c], [alpha, beta, gamma]),
        _ => return Err("expected a,b,c or a,b,c,alpha,beta,gamma or none".into()),
    };
    cell.map(|cell| CellChoice(Some(cell))).map_err(|error| error.to_string())
}

pub fn grid(text: &str) -> Result<[usize; 3], &'static str> {
    list(text).and_then(|sizes| sizes.try_into().ok()).ok_or("expected three whole numbers, such as 64,64,64")
}

pub fn point(text: &str) -> Result<[f64; 3], &'static str> {
    finite(text).ok_or("expected three coordinates in Å, such as -20,-20,0")
}

/// Exactly `N` finite numbers, with commas between them.
pub fn finite<const N: usize>(text: &str) -> Option<[f64; N]> {
    list::<f64>(text).filter(|numbers| numbers.iter().all(|number| number.is_finite()))?.try_into().ok()
}

/// Takes 500MB or 1.5GiB. A lone K, M, G or T is a power of 1024, as it is to a batch scheduler.
pub fn bytes(text: &str) -> Result<u64, &'static str> {
    let lower = text.to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = &lower[number.len()..];
    let scaled =
        ["k", "m", "g", "t"].into_iter().zip(1..).find_map(|(prefix, power)| match unit.strip_prefix(prefix)? {
            "" | "ib" => Some(1024f64.powi(power)),
            "b" => Some(1000f64.powi(power)),
            _ => None,
        });
    let bytes = scaled.or((unit == "b").then_some(1.0)).zip(number.trim().parse::<f64>().ok());
    let bytes = bytes.map(|(factor, number)| factor * number).filter(|bytes| (1.0..u64::MAX as f64).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or("expected a size with its unit, such as 500MB or 2GiB")
}

/// Takes 96000, 96k or 1M.
pub fn atom_count(text: &str) -> Result<usize, String> {
    let scaled = |suffix: [char; 2], factor: usize| text.strip_suffix(suffix).map(|digits| (digits, factor));
    let (digits, factor) = scaled(['k', 'K'], 1_000).or(scaled(['m', 'M'], 1_000_000)).unwrap_or((text, 1));
    let count = digits.parse::<usize>().ok().and_then(|count| count.checked_mul(factor));
    count
        .filter(|count| (1..=MAX_BUILT_IN_ATOMS).contains(count))
        .ok_or_else(|| format!("expected a count from 1 to {MAX_BUILT_IN_ATOMS}, such as 5000, 96k or 1M"))
}

pub fn distance(text: &str) -> Result<f64, &'static str> {
    // The absolute value turns −0 into 0.
    let distance = text.parse().ok().filter(|distance| (0.0..f64::INFINITY).contains(distance)).map(f64::abs);
    distance.ok_or("expected a distance in Å, zero or more")
}

pub fn positive_distance(text: &str) -> Result<f64, &'static str> {
    distance(text).ok().filter(|&distance| distance > 0.0).ok_or("expected a distance in Å, above zero")
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds)).ok_or("expected a number from 0 to 3600")
}
