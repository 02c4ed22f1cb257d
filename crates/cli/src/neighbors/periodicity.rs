//! Along which vectors a frame repeats.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use molkern::io::Frame;
use molkern::{Boundary, Cell};
use molkern_core::vector::{Matrix, Vector, dot, norm};

const LETTERS: [char; 3] = ['a', 'b', 'c'];

/// The value of `--periodic`.
#[derive(Clone, Copy)]
pub struct Axes([bool; 3]);

impl FromStr for Axes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let letters = text.replace(',', "");
        let named = LETTERS.map(|letter| letters.contains(letter));
        if text == "none" || (!letters.is_empty() && letters.len() == named.iter().filter(|&&named| named).count()) {
            return Ok(Self(named));
        }
        Err("expected any of the cell vectors a, b and c, such as ab, or none")
    }
}

/// What the frame states, narrowed to `axes`.
pub fn boundary_of(frame: &Frame, axes: Option<Axes>) -> Result<Boundary> {
    let in_frame = || format!("frame {}", frame.index);
    let stated =
        frame.partial_cell.map_or_else(|| Boundary::of_cell(frame.cell.as_ref()), Ok).with_context(in_frame)?;
    let Some(Axes(periodic)) = axes else { return Ok(stated) };
    if let Some(axis) = (0..3).find(|&axis| periodic[axis] && !stated.periodic()[axis]) {
        bail!(
            "--periodic names {}, but {} does not repeat along it; --cell supplies a cell",
            LETTERS[axis],
            in_frame()
        );
    }
    Boundary::new(*stated.vectors(), periodic).with_context(in_frame)
}

/// A cell in which these atoms have the boundary's nearest images, for selections by distance.
pub fn cell_for_selections(frame: &Frame, boundary: &Boundary) -> Result<Option<Cell>> {
    if boundary.periodic() == [true; 3] {
        return Ok(frame.cell);
    }
    let Some(mut rows) = vectors_if_any(boundary) else { return Ok(None) };
    for axis in (0..3).filter(|&axis| !boundary.periodic()[axis]) {
        let normal = boundary.basis().vectors[axis];
        let farthest = frame.positions.iter().map(|&at: &Vector| dot(at, normal).abs()).fold(0.0, f64::max);
        // With more vacuum than the atoms are apart, no image across it is the nearest.
        rows[axis] = normal.map(|component| component * (4.0 * farthest + 10.0));
    }
    Cell::new(rows).map(Some).with_context(|| format!("frame {}, --select", frame.index))
}

pub fn vectors_if_any(boundary: &Boundary) -> Option<Matrix> {
    boundary.periodic().contains(&true).then_some(*boundary.vectors())
}

pub fn describe(boundary: &Boundary) -> String {
    let axes = (0..3).filter(|&axis| boundary.periodic()[axis]);
    let lengths: Vec<_> =
        axes.map(|axis| format!("{} = {:.3} Å", LETTERS[axis], norm(boundary.vectors()[axis]))).collect();
    if lengths.is_empty() { "no".into() } else { format!("along {}", lengths.join(", ")) }
}
