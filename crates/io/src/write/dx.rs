//! OpenDX. Most readers know only the lines that APBS writes, so these are the same.

use molkern_core::AffineGrid;

use super::Sink;
use crate::error::Result;

const FOOTER: &str = r#"attribute "dep" string "positions"
object "regular positions regular connections" class field
component "positions" value 1
component "connections" value 2
component "data" value 3
"#;

pub fn write(grid: &AffineGrid, values: &[f32], title: &str, sink: &mut Sink) -> Result<()> {
    let ([nx, ny, nz], count) = (grid.shape(), values.len());
    let vector = |[x, y, z]: [f64; 3]| format!("{x:?} {y:?} {z:?}");
    let (origin, [a, b, c]) = (vector(grid.origin()), grid.steps().map(vector));
    sink.bytes(format!(
        "# {title}, with lengths in angstroms\n\
         object 1 class gridpositions counts {nx} {ny} {nz}\n\
         origin {origin}\n\
         delta {a}\n\
         delta {b}\n\
         delta {c}\n\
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
