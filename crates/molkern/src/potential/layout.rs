//! Where the mesh and the result's grid lie, and how many points they have.

use std::array::from_fn;

use molkern_core::bounds::Bounds;
use molkern_core::lattice::Images;
use molkern_core::pme::accuracy::{MAX_GRID_POINTS, MAX_GRID_SIZE, next_valid_size};
use molkern_core::vector::{Vector, combine};

use super::PotentialSettings;
use super::open::Region;
use super::table::ORDER;
use crate::plans::check_periodicity;
use crate::{AffineGrid, Cell, Error, Grid, Result};

/// The mesh's spacing times α. The interpolation then errs by about as much as f32 does.
const MESH_SPACING: f64 = 0.3;
/// What a growing cell may stretch that to.
const COARSEST_MESH_SPACING: f64 = 0.45;

#[derive(Clone, Copy)]
pub struct Layout {
    /// The planned cell, or the box of an open system.
    pub cell: Cell,
    /// The middle of the grid in that cell, and the mesh's origin.
    centre: Vector,
    pub mesh: [usize; 3],
    /// That of the result's grid.
    pub shape: [usize; 3],
    /// Only an open system has one.
    pub region: Option<Region>,
}

impl Layout {
    pub fn new(around: &[Vector], cell: Option<&Cell>, settings: &PotentialSettings) -> Result<Self> {
        let PotentialSettings { alpha, spacing, padding, .. } = *settings;
        if around.is_empty() {
            return Err(Error::invalid("positions", "there are none to place the grid around"));
        }
        let (cell, centre, shape, region) = if let Some(cell) = cell {
            // Rounding must not add a point to a length that is a whole number of steps.
            let shape = cell.lengths().map(|length| (length / spacing * (1.0 - 1e-6)).ceil());
            (*cell, middle_of(around, cell), checked_shape(shape, spacing)?, None)
        } else {
            let bounds = around.iter().copied().map(Bounds::point).fold(Bounds::EMPTY, Bounds::union);
            let first = bounds.low.map(|low| ((low - padding) / spacing).floor());
            let shape = from_fn(|axis| (((bounds.high[axis] + padding) / spacing).ceil() - first[axis]).max(1.0) + 1.0);
            let shape = checked_shape(shape, spacing)?;
            let region = Region::new(Grid::new(first.map(|steps| steps * spacing), spacing, shape)?.into());
            (region.cell()?, region.centre(), shape, Some(region))
        };
        Ok(Self { cell, centre, mesh: mesh_for(&cell, alpha)?, shape, region })
    }

    /// The point with the centre's fractional coordinates.
    pub fn centre_in(&self, cell: &Cell) -> Vector {
        if *cell == self.cell { self.centre } else { cell.cartesian(self.cell.fractional(self.centre)) }
    }

    /// The cell to solve a frame in.
    pub fn cell_of_frame(&self, cell: Option<&Cell>, alpha: f64) -> Result<Cell> {
        check_periodicity(self.region.is_none(), &Images::new(cell))?;
        let cell = *cell.unwrap_or(&self.cell);
        let (lengths, planned) = (cell.lengths(), self.cell.lengths());
        if (0..3).any(|axis| alpha * lengths[axis] > COARSEST_MESH_SPACING * self.mesh[axis] as f64) {
            let reason = format!("its lengths have grown from {planned:.1?} to {lengths:.1?} Å, too much for one grid");
            return Err(Error::invalid("cell", reason));
        }
        Ok(cell)
    }

    /// The grid over one `cell`. Its origin is a whole number of steps from zero, which every reader of MRC can place.
    pub fn grid(&self, cell: &Cell) -> AffineGrid {
        if let Some(region) = &self.region {
            return region.grid;
        }
        let (counts, centre) = (self.shape.map(|count| count as f64), self.cell.fractional(self.centre));
        let steps = from_fn(|axis| cell.vectors()[axis].map(|component| component / counts[axis]));
        let first = from_fn(|axis| (centre[axis] * counts[axis] - 0.5 * (counts[axis] - 1.0)).round());
        // Adding zero turns −0 into 0.
        AffineGrid::new(combine(first, &steps).map(|at| at + 0.0), steps, self.shape)
    }
}

/// Along each vector, halfway between the outermost points if one cell can cover them. Otherwise it is their median,
/// which solvent that was never wrapped does not move.
fn middle_of(points: &[Vector], cell: &Cell) -> Vector {
    cell.cartesian(from_fn(|axis| {
        let mut places: Vec<_> = points.iter().map(|&point| cell.fractional(point)[axis]).collect();
        places.sort_unstable_by(f64::total_cmp);
        let (low, high) = (places[0], places[places.len() - 1]);
        if high - low <= 1.0 { 0.5 * (low + high) } else { places[places.len() / 2] }
    }))
}

fn checked_shape(shape: [f64; 3], spacing: f64) -> Result<[usize; 3]> {
    if shape.iter().product::<f64>() > MAX_GRID_POINTS as f64 {
        let reason = format!("at {spacing} Å the grid has {shape:.0?} points, above the limit of {MAX_GRID_POINTS}");
        return Err(Error::invalid("spacing", reason));
    }
    Ok(shape.map(|count| count as usize))
}

fn mesh_for(cell: &Cell, alpha: f64) -> Result<[usize; 3]> {
    let lengths = cell.lengths();
    let needed = lengths.map(|length| ((length * alpha / MESH_SPACING).ceil() as usize).max(ORDER));
    let mesh = needed.map(next_valid_size);
    if needed.iter().any(|&size| size > MAX_GRID_SIZE) || mesh.iter().product::<usize>() > MAX_GRID_POINTS {
        let reason = format!(
            "at {alpha} per Å, a box of {lengths:.0?} Å needs a mesh of {needed:?} points, but the limits are \
             {MAX_GRID_SIZE} along an axis and {MAX_GRID_POINTS} in all; use a smaller alpha"
        );
        return Err(Error::invalid("alpha", reason));
    }
    Ok(mesh)
}
