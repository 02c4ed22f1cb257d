//! Reads a system from a NumPy archive, as `benches/prepare.py` writes it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use molkern::{Cell, LennardJones, LjTable, OneFour, Topology};
use npyz::{Deserialize, NpyFile, Order};
use zip::ZipArchive;

use crate::input::Input;

/// Looks only at regular files, because reading would use up the start of a pipe.
pub fn is_archive(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && &magic == b"PK\x03\x04"
}

pub fn read(path: &Path) -> Result<Input> {
    let mut archive = Archive(ZipArchive::new(BufReader::new(File::open(path)?))?);
    let charges = archive.values("charges", None)?;
    let positions = archive.rows("positions", Some(charges.len()))?;
    let cell = archive.rows("cell", Some(3))?;

    let sigma = archive.values("lj_sigma", None)?;
    let epsilon = archive.values("lj_epsilon", Some(sigma.len()))?;
    let table = LjTable::lorentz_berthelot(&sigma.into_iter().zip(epsilon).collect::<Vec<_>>())?;

    let pairs = archive.indices("one_four")?;
    let mut per_pair = |name| archive.values(name, Some(pairs.len()));
    let (scale, sigma) = (per_pair("one_four_coulomb_scale")?, per_pair("one_four_sigma")?);
    let epsilon = per_pair("one_four_epsilon")?;
    let one_four = (0..pairs.len())
        .map(|n| OneFour::new(pairs[n], scale[n], LennardJones::from_sigma_epsilon(sigma[n], epsilon[n])));

    let topology = Topology::builder(charges)
        .lennard_jones(archive.indices::<1>("lj_types")?.into_flattened(), table)
        .exclusions(archive.indices("exclusions")?)
        .one_four(one_four)
        .build()?;
    Ok(Input::plain(topology, positions, Cell::new([cell[0], cell[1], cell[2]])?))
}

struct Archive(ZipArchive<BufReader<File>>);

impl Archive {
    fn values(&mut self, name: &str, length: Option<usize>) -> Result<Vec<f64>> {
        Ok(self.rows::<f64, 1>(name, length)?.into_flattened())
    }

    fn indices<const N: usize>(&mut self, name: &str) -> Result<Vec<[usize; N]>> {
        let rows = self.rows::<i64, N>(name, None)?;
        ensure!(rows.as_flattened().iter().all(|&index| index >= 0), "the array `{name}` holds a negative index");
        Ok(rows.into_iter().map(|row| row.map(|index| index as usize)).collect())
    }

    /// Reads an array of shape (rows, N), or (rows) if N is 1.
    fn rows<T: Deserialize + Copy, const N: usize>(&mut self, name: &str, rows: Option<usize>) -> Result<Vec<[T; N]>> {
        let mut read = || -> Result<_> {
            let array = NpyFile::new(BufReader::new(self.0.by_name(&format!("{name}.npy"))?))?;
            let shape = array.shape();
            let rows = rows.map_or(shape.first().copied().unwrap_or(0), |rows| rows as u64);
            let expected = &[rows, N as u64][..N.min(2)];
            ensure!(shape == expected, "its shape is {shape:?}, but must be {expected:?}");
            ensure!(N == 1 || array.order() == Order::C, "it is in Fortran order, but must be in C order");
            // Growing as the values come keeps a false header from taking all memory.
            let mut values = Vec::new();
            for value in array.data::<T>()? {
                values.push(value?);
            }
            Ok(values.as_chunks().0.to_vec())
        };
        read().with_context(|| format!("cannot read the array `{name}`"))
    }
}
