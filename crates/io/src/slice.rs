//! Which frames of a run to read.

use std::fmt;
use std::str::FromStr;

/// Frames chosen as by a Python slice. Parse it from `START:STOP:STEP`, or from one index for just that frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameSlice {
    start: Option<i64>,
    stop: Option<i64>,
    step: i64,
}

/// The indices that a slice chooses: every `step`th from `first`, below `end`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Chosen {
    pub first: usize,
    pub end: usize,
    pub step: usize,
    /// Whether they are wanted from the last to the first.
    pub backward: bool,
}

impl FrameSlice {
    /// Every frame, in order.
    pub const ALL: Self = Self { start: None, stop: None, step: 1 };

    /// The indices chosen from `count` frames, in order.
    pub fn indices(self, count: usize) -> impl ExactSizeIterator<Item = usize> {
        let chosen = self.choose(count);
        let len = chosen.len();
        (0..len).map(move |k| chosen.first + chosen.step * if chosen.backward { len - 1 - k } else { k })
    }

    /// Whether the choice depends on where the run ends.
    pub(crate) fn needs_count(self) -> bool {
        [self.start, self.stop, Some(self.step)].into_iter().flatten().any(i64::is_negative)
    }

    pub(crate) fn choose(self, count: usize) -> Chosen {
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        let (low, high) = if self.step > 0 { (0, count) } else { (-1, count - 1) };
        let place = |index: i64| (if index < 0 { index + count } else { index }).clamp(low, high);
        let size = |value: u64| usize::try_from(value).unwrap_or(usize::MAX);
        let (start, stop, step) = (self.start.map(place), self.stop.map(place), size(self.step.unsigned_abs()));
        if self.step > 0 {
            let [first, end] = [start.unwrap_or(low), stop.unwrap_or(high)].map(|index| size(index as u64));
            return Chosen { first, end, step, backward: false };
        }
        let [least, end] = [stop.unwrap_or(low), start.unwrap_or(high)].map(|index| size((index + 1) as u64));
        let first = if least < end { least + (end - 1 - least) % step } else { end };
        Chosen { first, end, step, backward: true }
    }
}

impl Chosen {
    pub fn len(self) -> usize {
        self.end.saturating_sub(self.first).div_ceil(self.step)
    }

    /// The least chosen index that is not below `index`.
    pub fn at_or_after(self, index: usize) -> Option<usize> {
        let steps = index.saturating_sub(self.first).div_ceil(self.step);
        steps.checked_mul(self.step)?.checked_add(self.first).filter(|&index| index < self.end)
    }
}

impl FromStr for FrameSlice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected START:STOP:STEP, where each is a whole number or left out, or one index";
        let parse = |part: &str| (!part.is_empty()).then(|| part.parse::<i64>()).transpose();
        let parts: Vec<_> = text.split(':').map(parse).collect::<Result<_, _>>().map_err(|_| EXPECTED)?;
        match parts[..] {
            [Some(index)] => Ok(Self { start: Some(index), stop: index.checked_add(1).filter(|&n| n != 0), step: 1 }),
            [_, _, Some(0)] => Err("the step cannot be zero"),
            [start, stop] => Ok(Self { start, stop, step: 1 }),
            [start, stop, step] => Ok(Self { start, stop, step: step.unwrap_or(1) }),
            _ => Err(EXPECTED),
        }
    }
}

impl fmt::Display for FrameSlice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, stop] = [self.start, self.stop].map(|end| end.map(|end| end.to_string()).unwrap_or_default());
        write!(formatter, "{start}:{stop}:{}", self.step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_choose_what_python_would() {
        let cases: [(&str, &[usize]); 12] = [
            (":", &[0, 1, 2, 3, 4]),
            ("1:4:2", &[1, 3]),
            ("-2:", &[3, 4]),
            (":-3", &[0, 1]),
            ("-99:99:3", &[0, 3]),
            ("::-2", &[4, 2, 0]),
            ("99:1:-1", &[4, 3, 2]),
            ("1:-99:-1", &[1, 0]),
            ("3:1", &[]),
            ("2", &[2]),
            ("-1", &[4]),
            ("-6", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(text.parse::<FrameSlice>().unwrap().indices(5).collect::<Vec<_>>(), expected, "{text}");
        }
    }

    #[test]
    fn malformed_slices_are_refused() {
        for text in ["", "::0", "1:2:3:4", "a:b", "1.5"] {
            assert!(text.parse::<FrameSlice>().is_err(), "{text}");
        }
    }
}
