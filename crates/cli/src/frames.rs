//! The value of `--frames`.

use std::fmt;
use std::str::FromStr;

/// A Python slice. A lone index is the slice that holds just that frame.
#[derive(Debug, Clone, Copy)]
pub struct FrameSlice {
    start: Option<i64>,
    stop: Option<i64>,
    step: i64,
}

impl FrameSlice {
    pub const ALL: Self = Self { start: None, stop: None, step: 1 };

    /// The indices chosen from `count` frames, in order.
    pub fn indices(self, count: usize) -> Vec<usize> {
        let count = count as i64;
        let (low, high) = if self.step > 0 { (0, count) } else { (-1, count - 1) };
        let place = |index: i64| (if index < 0 { index + count } else { index }).clamp(low, high);
        let (start, stop) = (self.start.map(place), self.stop.map(place));
        let stride = self.step.unsigned_abs() as usize;
        if self.step > 0 {
            (start.unwrap_or(low)..stop.unwrap_or(high)).step_by(stride).map(|index| index as usize).collect()
        } else {
            let ascending = stop.unwrap_or(low) + 1..=start.unwrap_or(high);
            ascending.rev().step_by(stride).map(|index| index as usize).collect()
        }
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
            assert_eq!(text.parse::<FrameSlice>().unwrap().indices(5), expected, "{text}");
        }
    }

    #[test]
    fn malformed_slices_are_refused() {
        for text in ["", "::0", "1:2:3:4", "a:b", "1.5"] {
            assert!(text.parse::<FrameSlice>().is_err(), "{text}");
        }
    }
}
