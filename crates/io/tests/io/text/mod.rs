//! The text trajectories, and the labels of every format.

mod cif;
mod damage;
mod dump;
mod gro;
mod labels;
mod pdb;
mod pqr;
mod saved;
mod structures;
mod xyz;

use std::path::PathBuf;

use molkern_core::Cell;
use molkern_io::{Atom, Element, Error, Frame, FrameSlice};

use crate::fixtures::write;

/// All that a run holds.
#[derive(Debug)]
struct Contents {
    atoms: Vec<Atom>,
    frames: Vec<Frame>,
    notices: Vec<String>,
    radii: Option<Vec<f64>>,
    b_factors: Option<Vec<f64>>,
}

fn read_with(files: &[impl AsRef<[u8]>], threads: usize, cell: Option<Cell>) -> Result<Contents, Error> {
    read_paths(&write(&tempfile::tempdir().unwrap(), files), threads, cell)
}

fn read_paths(paths: &[PathBuf], threads: usize, cell: Option<Cell>) -> Result<Contents, Error> {
    let mut run = molkern_io::open(paths)?;
    if cell.is_some() {
        run.set_cell(cell);
    }
    let mut stream = run.frames(FrameSlice::ALL, threads);
    let frames = stream.by_ref().collect::<Result<_, _>>()?;
    let notices = [run.notices(), &stream.take_notices()].concat();
    let [radii, b_factors] = [run.radii(), run.b_factors()].map(|values| values.map(<[f64]>::to_vec));
    Ok(Contents { atoms: run.atoms().to_vec(), frames, notices, radii, b_factors })
}

#[track_caller]
fn read(text: &str) -> Contents {
    read_with(&[text], 0, None).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn assert_error(text: &str, cause: &str) {
    let message = read_with(&[text], 0, None).expect_err(cause).to_string();
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

impl Contents {
    #[track_caller]
    fn assert_notice(&self, text: &str) {
        let found = self.notices.iter().filter(|notice| notice.contains(text)).count();
        assert_eq!(found, 1, "{text:?} in {:?}", self.notices);
    }

    fn each<'a, T>(&'a self, label: impl Fn(&'a Atom) -> T) -> Vec<T> {
        self.atoms.iter().map(label).collect()
    }

    fn molecules(&self) -> Vec<usize> {
        self.each(|atom| atom.molecule_index.unwrap())
    }

    fn vectors(&self, frame: usize) -> [[f64; 3]; 3] {
        self.frames[frame].cell.unwrap().vectors()
    }
}

/// The symbols, with blanks between them and a dash for none.
fn elements(atoms: &[Atom]) -> String {
    atoms.iter().map(|atom| atom.element.map_or("-", Element::symbol)).collect::<Vec<_>>().join(" ")
}
