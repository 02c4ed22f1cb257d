//! MRC2014, which is also a CCP4 map.

use molkern_core::Grid;
use rayon::prelude::*;

use super::Sink;
use super::sink::Piece;
use crate::error::Result;

const MODE_F32: u32 = 2;
const SPACE_GROUP_P1: u32 = 1;
const VERSION: u32 = 20140;
const LITTLE_ENDIAN_STAMP: [u8; 4] = [0x44, 0x44, 0, 0];

pub fn write(grid: &Grid, values: &[f32], sink: &mut Sink) -> Result<()> {
    let shape = grid.shape().map(|points| points as u32);
    let (start, origin) = placement(grid);
    // Chimera and ChimeraX ignore a start of more than ten cells, so the cell of a distant grid is made larger.
    let cell = [0, 1, 2].map(|axis| shape[axis].max(start[axis].unsigned_abs().div_ceil(10)));
    let [least, greatest, mean, deviation] = statistics(values);
    let mut header = Piece::default();
    header.words(shape).words([MODE_F32]).words(start.map(i32::cast_unsigned));
    header.words(cell).floats(cell.map(|steps| (f64::from(steps) * grid.spacing()) as f32)).floats([90.0; 3]);
    header.words([1, 2, 3]).floats([least, greatest, mean]).words([SPACE_GROUP_P1]);
    // No extended header, and no skew.
    header.words([0; 4]).words([VERSION]).words([0; 21]);
    header.floats(origin).bytes("MAP ").bytes(LITTLE_ENDIAN_STAMP).floats([deviation]);
    header.words([1]).bytes(format!("{:800}", "molkern density"));
    sink.bytes(header.0)?;
    sink.records(values.len(), |at, piece| {
        piece.floats([values[at]]);
    })
}

/// NXSTART and its like, in steps, and ORIGIN, in Å.
///
/// Every reader knows the first, and only some the second. If both are set, some add them and some choose one.
fn placement(grid: &Grid) -> ([i32; 3], [f32; 3]) {
    let steps = grid.origin().map(|origin| origin / grid.spacing());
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
