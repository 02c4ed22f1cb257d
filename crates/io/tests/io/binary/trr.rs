use super::*;

/// A frame with the given blocks of positions, velocities and forces, in numbers of `size` bytes.
pub fn frame(positions: &Positions, size: usize, cell: Option<[f64; 9]>, blocks: [bool; 3]) -> Vec<u8> {
    let cell = cell.map_or(Vec::new(), |cell| reals(cell, size));
    let virial = reals([7.0; 9], size);
    let block = |at: usize| {
        let values = positions.as_flattened().iter().map(|value| value / 10.0 + at as f64);
        if blocks[at] { reals(values, size) } else { Vec::new() }
    };
    let [x, v, f] = [0, 1, 2].map(block);
    let sizes = [0, 0, cell.len(), virial.len(), 0, 0, 0, x.len(), v.len(), f.len(), positions.len(), 5, 0];
    let start = [words([1993, 13, 12]), b"GMX_trn_file".to_vec(), words(sizes.map(|size| size as u32))].concat();
    [start, reals([0.5, 0.0], size), cell, virial, x, v, f].concat()
}

pub fn file(frames: &[Positions]) -> Vec<u8> {
    frames.iter().flat_map(|positions| frame(positions, 4, Some(CUBE), [true, true, false])).collect()
}

#[test]
fn single_and_double_precision_are_read_with_or_without_a_box() {
    let frames = frames(2, 700);
    for size in [4, 8] {
        let file =
            [frame(&frames[0], size, Some(SKEWED), [true; 3]), frame(&frames[1], size, None, [true, false, false])];
        let outcome = read(&file.concat()).clean();
        assert_eq!(outcome.positions(), frames);
        let cells: Vec<_> = outcome.frames.iter().map(|frame| frame.cell.map(|cell| cell.vectors())).collect();
        assert_eq!(cells, [Some(SKEWED_VECTORS), None]);
    }
    let fine = vec![[1.25 + 5.0 * 0.5_f64.powi(40); 3]];
    assert_eq!(read(&frame(&fine, 8, None, [true; 3])).clean().positions(), [fine]);
}

#[test]
fn frames_without_positions_are_skipped_with_one_notice_and_are_not_numbered() {
    let frames = frames(3, 5);
    let with = |at: usize, blocks| frame(&frames[at], 4, Some(CUBE), blocks);
    let others = [with(0, [false, true, false]), with(0, [false, false, true])].concat();
    let file = [0, 1, 2].map(|at| [others.clone(), with(at, [true; 3])].concat()).concat();
    assert_eq!(read(&file).noting(&["no positions are skipped"]).positions(), frames);
    assert_eq!(read_slice(&[&file], "-2").noting(&["no positions are skipped"]).positions(), frames[1..2]);
    read(&others).fails_after(0, "no frames with positions");
}

#[test]
fn a_damaged_frame_is_named_after_the_good_ones() {
    let whole = file(&frames(3, 5));
    let cases: [(usize, Vec<u8>, &str); 5] = [
        (0, words([1995]), "frame 1: the frame is damaged: it does not start"),
        (52, words([1 << 30]), "frame 1: the frame is damaged: the sizes"),
        (64, words([6]), "frame 1: the frame is damaged: the sizes"),
        (156 + 16, reals([f64::NAN], 4), "frame 1: a coordinate of atom 2 is NaN"),
        (156 + 56, reals([1e30], 4), "frame 1: a coordinate of atom 5 is 1"),
    ];
    for (offset, bytes, cause) in cases {
        read(&patched(&whole, whole.len() / 3 + offset, bytes)).fails_after(1, cause);
    }
}

#[test]
fn a_count_that_the_file_cannot_hold_is_refused() {
    let file = patched(&file(&frames(1, 5)), 52, words([12 << 27, 0, 0, 1 << 27]));
    read(&file).fails_after(0, "more atoms than it holds");
}
