//! Neighbour lists of explicit pairs: the trait, and the rules that every backend follows.
//!
//! A pair is (i, j, S), and it counts if [`in_range`] says so of its [`displacement`]. Pairs are in ascending order of
//! i, then j, then S as an array. A half list keeps those that [`in_half_list`] names, and a full one their mirror
//! images (j, i, −S) too. An excluded pair of atoms is left out in its nearest image alone: see [`nearest_image`].

mod boundary;
mod images;
mod results;
mod settings;

pub use boundary::{Basis, Boundary, NeighborSystem};
pub use images::{Home, MAX_IMAGES, MAX_MULTIPLE};
pub use results::{PairAddresses, Pairs};
pub use settings::NeighborSettings;

use crate::exclusions::Exclusions;
use crate::vector::{Matrix, Vector, combine, dot, sub};
use crate::{DeviceVectors, Result, Stream};

/// The positions of all systems of a batch, one after another.
#[derive(Debug, Clone, Copy)]
pub enum Positions<'a> {
    /// Their values have been checked.
    Host(&'a [Vector]),
    /// Their values have not. They are ready once the stream's work so far is done.
    Device(DeviceVectors, Stream),
}

/// A search for explicit pairs, with the settings that it was planned for. It keeps its last result.
pub trait NeighborPlan: Send + Sync {
    /// Replaces the exclusions, which have a row for each atom of the batches to come.
    fn set_exclusions(&mut self, exclusions: Option<&Exclusions>) -> Result<()>;
    /// Finds the pairs, and returns where those of each system start, and their total. The atom counts agree.
    ///
    /// The result is complete when it returns. After an error the plan holds no result, and stays usable.
    fn find(&mut self, positions: Positions<'_>, systems: &[NeighborSystem]) -> Result<Vec<usize>>;
    /// Where the last result lies.
    fn addresses(&self) -> PairAddresses;
    /// Copies the last result into those arrays of `pairs` that were asked for, which have the right lengths.
    fn download(&self, pairs: &mut Pairs) -> Result<()>;
    /// The last result, if it lies in host memory.
    fn on_host(&self) -> Option<&Pairs> {
        None
    }
    /// How many calls of `find` searched anew, and did not reuse the candidates that a skin keeps.
    fn searches(&self) -> u64;
}

/// xⱼ − xᵢ + S·cell, in this order of operations and with none fused. The mirror image has exactly the opposite value.
#[inline(always)]
pub fn displacement(x_i: Vector, x_j: Vector, [a, b, c]: [i32; 3], cell: &Matrix) -> Vector {
    let (d, shift) = (sub(x_j, x_i), combine([a.into(), b.into(), c.into()], cell));
    [d[0] + shift[0], d[1] + shift[1], d[2] + shift[2]]
}

/// The one cutoff test. A pair's distance is the square root of the same dot product.
#[inline(always)]
pub fn in_range(d: Vector, cutoff: f64) -> bool {
    dot(d, d) < cutoff * cutoff
}

/// Whether a half list holds this one of a pair's two directions.
#[inline(always)]
pub fn in_half_list(i: usize, j: usize, [a, b, c]: [i32; 3]) -> bool {
    i < j || (i == j && (a + b + c, c, b) > (0, 0, 0))
}

/// The shift of the nearest of a pair's images, given each one's shift and squared distance.
///
/// The shifts are those from the lower index to the higher. Of equally near images, the one that is listed first wins.
pub fn nearest_image(images: impl IntoIterator<Item = ([i32; 3], f64)>) -> Option<[i32; 3]> {
    images.into_iter().min_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0))).map(|(shift, _)| shift)
}
