//! Parses any text as a slice of frames, and compares the frames that it streams with Python's rule.

#![no_main]

use std::sync::LazyLock;

use molkern_io::{FrameSlice, Run};

const COUNT: i128 = 9;

/// Three files, in which a frame's atom lies at the frame's index.
static RUN: LazyLock<Run> = LazyLock::new(|| {
    let files = [0..4, 4..6, 6..COUNT].map(|frames| frames.map(|x| format!("1\n\nAr {x} 0 0\n")).collect::<String>());
    molkern_io::open(molkern_fuzz::write(&files)).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(slice) = text.parse::<FrameSlice>() else { return };
    assert_eq!(slice.to_string().parse(), Ok(slice));
    let expected = as_python_does(text);
    assert!(slice.indices(COUNT as usize).eq(expected.iter().copied()));
    let frames = RUN.frames(slice, 0).map(Result::unwrap).map(|frame| (frame.index, frame.positions[0][0]));
    assert!(frames.eq(expected.iter().map(|&index| (index, index as f64))));
    assert!(slice.indices(usize::MAX).take(3).all(|index| index < usize::MAX));
});

fn as_python_does(text: &str) -> Vec<usize> {
    let parts: Vec<Option<i128>> = text.split(':').map(|part| part.parse().ok()).collect();
    let from_start = |index: i128| if index < 0 { index + COUNT } else { index };
    if let [Some(index)] = parts[..] {
        return (0..COUNT).filter(|&at| at == from_start(index)).map(|at| at as usize).collect();
    }
    let step = parts.get(2).copied().flatten().unwrap_or(1);
    let (first, last, low, high) = if step > 0 { (0, COUNT, 0, COUNT) } else { (COUNT - 1, -1, -1, COUNT - 1) };
    let place = |part: Option<i128>, default| part.map_or(default, |index| from_start(index).clamp(low, high));
    let (start, stop) = (place(parts[0], first), place(parts[1], last));
    let indices = (0..).map(|k| start + k * step).take_while(|&at| if step > 0 { at < stop } else { at > stop });
    indices.map(|at| at as usize).collect()
}
