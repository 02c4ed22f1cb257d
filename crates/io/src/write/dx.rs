//! OpenDX. Most readers know only the lines that APBS writes, so these are the same.

use molkern_core::Grid;

use super::Sink;
use crate::error::Result;

const FOOTER: &str = r#"attribute "dep" string "positions"
object "regular positions regular connections" class field
component "positions" value 1
component "connections" value 2
component "data" value 3
"#;

pub fn write(grid: &Grid, values: &[f32], sink: &mut Sink) -> Result<()> {
    let ([nx, ny, nz], [x, y, z], step, count) = (grid.shape(), grid.origin(), grid.spacing(), values.len());
    sink.bytes(format!(
        "# molkern density, with lengths in angstroms\n\
         object 1 class gridpositions counts {nx} {ny} {nz}\n\
         origin {x:?} {y:?} {z:?}\n\
         delta {step:?} 0.0 0.0\n\
         delta 0.0 {step:?} 0.0\n\
         delta 0.0 0.0 {step:?}\n\
         object 2 class gridconnections counts {nx} {ny} {nz}\n\
         object 3 class array type double rank 0 items {count} data follows\n"
    ))?;
    // In the file, z runs fastest.
    sink.records(count, |at, piece| {
        let (column, k) = (at / nz, at % nz);
        let ends_line = at % 3 == 2 || at + 1 == count;
        piece.decimal(values[(k * ny + column % ny) * nx + column / ny]).bytes([if ends_line { b'\n' } else { b' ' }]);
    })?;
    sink.bytes(FOOTER)
}
