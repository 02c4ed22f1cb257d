//! From the density to the potential: transforms along z, y and x, the influence, then x, y and z again.
//!
//! The spectrum is [x][y][z], with z up to half its size. Along z, rows y = 2k and 2k + 1 of a plane travel as the real
//! and the imaginary part of one line.

use molkern_core::Cell;
use molkern_core::fixed::Ledger;
use molkern_core::pme::waves::Waves;

use super::fft::{Complex, Fft};

/// Returns the potential, and adds the energy and the virial to `totals` if given. `unit` is the density's, in e.
pub fn solve(
    grid: [usize; 3],
    waves: &Waves,
    cell: &Cell,
    density: &[i64],
    unit: f32,
    mut totals: Option<&mut Ledger>,
) -> Vec<f32> {
    let [nx, ny, nz] = grid;
    let half_z = nz / 2 + 1;
    let mut spectrum = rows_to_spectrum(grid, density, unit);
    transform_lines(&mut spectrum, ny, half_z);
    transform_lines(&mut spectrum, nx, ny * half_z);
    for (at, value) in spectrum.iter_mut().enumerate() {
        let index = [at / (ny * half_z), at / half_z % ny, at % half_z];
        let influence = waves.influence(cell, index);
        if let Some(ledger) = &mut totals {
            waves.add_totals(cell, index, influence, [value.re, value.im], ledger);
        }
        *value = value.scaled(influence).conjugate();
    }
    transform_lines(&mut spectrum, nx, ny * half_z);
    transform_lines(&mut spectrum, ny, half_z);
    spectrum_to_rows(grid, &spectrum)
}

/// The first row of each pair, and the second unless the plane ends before it.
fn row_pairs([nx, ny, _]: [usize; 3]) -> impl Iterator<Item = (usize, Option<usize>)> {
    (0..nx * ny)
        .filter(move |row| (row % ny).is_multiple_of(2))
        .map(move |row| (row, (row % ny + 1 < ny).then_some(row + 1)))
}

fn rows_to_spectrum(grid @ [nx, ny, nz]: [usize; 3], density: &[i64], unit: f32) -> Vec<Complex> {
    let (fft, half_z) = (Fft::new(nz), nz / 2 + 1);
    let mut spectrum = vec![Complex::default(); nx * ny * half_z];
    for (first, second) in row_pairs(grid) {
        let point = |z: usize| {
            let (re, im) = (density[first * nz + z], second.map_or(0, |row| density[row * nz + z]));
            // The half belongs to the separation of the two rows below.
            Complex { re: re as f32, im: im as f32 }.scaled(0.5 * unit)
        };
        let line = fft.transform((0..nz).map(point).collect());
        for z in 0..half_z {
            let (both, mirrored) = (line[z], line[(nz - z) % nz].conjugate());
            spectrum[first * half_z + z] = both + mirrored;
            if let Some(row) = second {
                spectrum[row * half_z + z] = (both - mirrored).times_minus_i();
            }
        }
    }
    spectrum
}

/// Transforms all lines of `length` points that lie `stride` apart.
fn transform_lines(spectrum: &mut [Complex], length: usize, stride: usize) {
    let fft = Fft::new(length);
    for block in spectrum.chunks_exact_mut(length * stride) {
        for start in 0..stride {
            let line = fft.transform((0..length).map(|point| block[start + point * stride]).collect());
            for (point, value) in line.into_iter().enumerate() {
                block[start + point * stride] = value;
            }
        }
    }
}

fn spectrum_to_rows(grid @ [nx, ny, nz]: [usize; 3], spectrum: &[Complex]) -> Vec<f32> {
    let (fft, half_z) = (Fft::new(nz), nz / 2 + 1);
    let mut potential = vec![0.0; nx * ny * nz];
    for (first, second) in row_pairs(grid) {
        let mut line = vec![Complex::default(); nz];
        for z in 0..half_z {
            let a = spectrum[first * half_z + z];
            let b = second.map_or_else(Complex::default, |row| spectrum[row * half_z + z]);
            if z == 0 || 2 * z == nz {
                // These waves are their own opposites. An imaginary part would leak into the other row.
                line[z] = Complex { re: a.re, im: b.re };
            } else {
                line[z] = a - b.times_minus_i();
                line[nz - z] = a.conjugate() - b.conjugate().times_minus_i();
            }
        }
        for (z, value) in fft.transform(line).into_iter().enumerate() {
            potential[first * nz + z] = value.re;
            if let Some(row) = second {
                potential[row * nz + z] = value.im;
            }
        }
    }
    potential
}
