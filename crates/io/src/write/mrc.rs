//! MRC2014, which is also a CCP4 map.

use molkern_core::AffineGrid;
use molkern_core::vector::{cross, dot, norm};
use rayon::prelude::*;

use super::sink::Piece;
use super::{Sink, unwritable};
use crate::error::Result;

const MODE_F32: u32 = 2;
const SPACE_GROUP_P1: u32 = 1;
const VERSION: u32 = 20140;
const LITTLE_ENDIAN_STAMP: [u8; 4] = [0x44, 0x44, 0, 0];

/// The header has only lengths and angles, which readers turn into vectors in one way.
pub fn check_orientation(grid: &AffineGrid) -> Result<()> {
    let [a, b, c] = grid.steps().map(|step| step.map(|component| component / norm(step)));
    if [a[1], a[2], b[2]].iter().all(|stray| stray.abs() < 1e-6) && [a[0], b[1], c[2]].iter().all(|&own| own > 0.0) {
        return Ok(());
    }
    Err(unwritable("MRC holds only a grid whose axis a is along x, with b in the xy plane towards y, and c towards z"))
}

pub fn write(grid: &AffineGrid, values: &[f32], title: &str, sink: &mut Sink) -> Result<()> {
    let shape = grid.shape().map(|points| points as u32);
    let (start, origin) = placement(grid);
    // Chimera and ChimeraX ignore a start of more than ten cells, so the cell of a distant grid is made larger.
    let cell = [0, 1, 2].map(|axis| shape[axis].max(start[axis].unsigned_abs().div_ceil(10)));
    let steps @ [a, b, c] = grid.steps();
    let lengths = [0, 1, 2].map(|axis| (f64::from(cell[axis]) * norm(steps[axis])) as f32);
    let angles = [(b, c), (a, c), (a, b)].map(|(u, v)| libm::atan2(norm(cross(u, v)), dot(u, v)).to_degrees() as f32);
    let [least, greatest, mean, deviation] = statistics(values);
    let mut header = Piece::default();
    header.words(shape).words([MODE_F32]).words(start.map(i32::cast_unsigned));
    header.words(cell).floats(lengths).floats(angles);
    header.words([1, 2, 3]).floats([least, greatest, mean]).words([SPACE_GROUP_P1]);
    // No extended header, and no skew.
    header.words([0; 4]).words([VERSION]).words([0; 21]);
    header.floats(origin).bytes("MAP ").bytes(LITTLE_ENDIAN_STAMP).floats([deviation]);
    header.words([u32::from(!title.trim().is_empty())]).bytes(format!("{title:800}"));
    sink.bytes(header.0)?;
    sink.records(values.len(), |at, piece| {
        piece.floats([values[at]]);
    })
}

/// NXSTART and its like, in steps, and ORIGIN, in Å.
///
/// Every reader knows the first, and only some the second. If both are set, some add them and some choose one.
fn placement(grid: &AffineGrid) -> ([i32; 3], [f32; 3]) {
    let ([a, b, c], [x, y, z]) = (grid.steps(), grid.origin());
    let along_c = z / c[2];
    let along_b = (y - along_c * c[1]) / b[1];
    let steps = [(x - along_b * b[0] - along_c * c[0]) / a[0], along_b, along_c];
    let is_whole = |steps: &f64| (steps - steps.round()).abs() < 1e-4 && steps.abs() < f64::from(1 << 30);
    if steps.iter().all(is_whole) {
        (steps.map(|steps| steps.round() as i32), [0.0; 3])
    } else {
        ([0; 3], grid.origin().map(|origin| origin as f32))
    }
}

/// The least and greatest values, the mean and the standard deviation. None depends on the number of threads.
fn statistics(values: &[f32]) -> [f32; 4] {
    let chunks = || values.par_chunks(1 << 16).map(|chunk| chunk.iter().map(|&value| f64::from(value)));
    let merge = |a: [f64; 3], b: [f64; 3]| [a[0].min(b[0]), a[1].max(b[1]), a[2] + b[2]];
    let none = [f64::INFINITY, f64::NEG_INFINITY, 0.0];
    let parts: Vec<_> = chunks().map(|chunk| chunk.map(|value| [value; 3]).fold(none, merge)).collect();
    let [least, greatest, sum] = parts.into_iter().fold(none, merge);
    let mean = sum / values.len() as f64;
    let squares: Vec<f64> = chunks().map(|chunk| chunk.map(|value| (value - mean) * (value - mean)).sum()).collect();
    [least, greatest, mean, (squares.iter().sum::<f64>() / values.len() as f64).sqrt()].map(|value| value as f32)
}
