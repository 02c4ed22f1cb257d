//! Parsers of option values.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};
use molkern::Cell;

/// The most atoms of a built-in system.
const MAX_BUILT_IN_ATOMS: usize = 50_000_000;
/// No quantity comes near these sizes, and a message would spell out all the digits of one beyond them.
const SIZES: RangeInclusive<f64> = 1e-20..=1e20;

/// A parser that takes these words among other values. Shells complete them.
#[derive(Clone)]
pub struct WithWords<P>(P, Vec<PossibleValue>);

pub fn with_words<P>(parser: P, words: impl IntoIterator<Item = impl Into<PossibleValue>>) -> WithWords<P> {
    WithWords(parser, words.into_iter().map(Into::into).collect())
}

impl<P: TypedValueParser> TypedValueParser for WithWords<P> {
    type Value = P::Value;

    fn parse_ref(
        &self,
        command: &clap::Command,
        option: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<P::Value, clap::Error> {
        self.0.parse_ref(command, option, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.1.iter().cloned()))
    }
}

fn list<T: FromStr>(text: &str) -> Option<Vec<T>> {
    text.split(',').map(|part| part.trim().parse().ok()).collect()
}

/// The value of `--cell`; `None` is an open system.
#[derive(Clone, Copy)]
pub struct CellChoice(pub Option<Cell>);

pub fn cell(text: &str) -> Result<CellChoice, String> {
    if text.eq_ignore_ascii_case("none") {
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
    let sizes = list(text).filter(|sizes| !sizes.contains(&0)).and_then(|sizes| sizes.try_into().ok());
    sizes.ok_or("expected three whole numbers above zero, such as 64,64,64")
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

pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("expected a whole number above zero")
}

pub fn count_within(range: RangeInclusive<usize>) -> impl Fn(&str) -> Result<usize, String> + Clone {
    move |text| {
        let count = text.parse().ok().filter(|count| range.contains(count));
        count.ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
    }
}

/// The library has each quantity's own range.
pub fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite());
    let number = number.ok_or("expected a finite number above zero")?;
    SIZES.contains(&number).then_some(number).ok_or(if number > 1.0 {
        "it is far too large"
    } else {
        "it is far too small"
    })
}

pub fn not_negative(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        // This also turns −0 into 0.
        Ok(0.0) => Ok(0.0),
        Ok(0.0..f64::INFINITY) => positive(text),
        _ => Err("expected a finite number, zero or more"),
    }
}

pub fn positive_or_infinite(text: &str) -> Result<f64, &'static str> {
    if text.parse() == Ok(f64::INFINITY) { Ok(f64::INFINITY) } else { positive(text) }
}

/// A cutoff that may be `none`, which is infinite.
pub fn reach() -> impl TypedValueParser<Value = f64> {
    let parse =
        |text: &str| if text.eq_ignore_ascii_case("none") { Ok(f64::INFINITY) } else { positive_or_infinite(text) };
    with_words(parse, [PossibleValue::new("none").alias("inf")])
}

pub fn temperature(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|kelvins| (1.0..=1e6).contains(kelvins)).ok_or("expected a temperature from 1 to 1e6 K")
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds)).ok_or("expected a number from 0 to 3600")
}
