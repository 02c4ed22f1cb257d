//! The points at which the potential is written.

use anyhow::{Result, ensure};
use molkern::{AffineGrid, Cell, Grid, PotentialMap, PotentialSettings};
use molkern_core::bounds::Bounds;
use molkern_core::pme::accuracy::MAX_GRID_POINTS;
use molkern_core::vector::norm;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::backend::blame_options;
use crate::{console, parse, usage};

/// Past this spacing times α, the waves that a grid cannot hold keep over 1% of their unsmoothed strength.
const COARSE_SPACING: f64 = 0.73;
/// One cell with its padding stays below this many.
const MANY_CELLS: f64 = 8.0;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Grid")]
pub struct Options {
    /// The grid's spacing, in Å; along a cell's vectors, the most that it may be
    #[arg(long, value_name = "DISTANCE", default_value_t = PotentialSettings::DEFAULT_SPACING, value_parser = parse::positive)]
    spacing: f64,
    /// Write a cubic grid along x, y and z around the selected atoms, which every program reads, in place of one cell
    #[arg(long, conflicts_with = "grid")]
    cubic: bool,
    /// How far the grid reaches past the first frame's selected atoms, in Å, with --cubic or without a cell [default: 10]
    #[arg(long, value_name = "DISTANCE", value_parser = parse::not_negative)]
    padding: Option<f64>,
    /// The points of a cubic grid of your own, with --origin [default: one cell, or around the selected atoms]
    #[arg(long, value_name = "nx,ny,nz", value_parser = parse::grid, requires = "origin")]
    grid: Option<[usize; 3]>,
    /// The position of that grid's first point, in Å
    #[arg(long, value_name = "x,y,z", value_parser = parse::point, requires = "grid")]
    origin: Option<[f64; 3]>,
}

impl Options {
    /// Checks the options, and warns of a grid that misses detail.
    pub fn apply(&self, settings: PotentialSettings, alpha: f64) -> Result<PotentialSettings> {
        let settings = settings.spacing(self.spacing).padding(self.padding());
        settings.check().map_err(blame_options)?;
        if self.spacing * alpha > COARSE_SPACING {
            console::notice(format_args!(
                "a spacing of {} Å is too coarse for an alpha of {alpha} per Å: the values are right, but a viewer will \
                 miss what lies between them; use --spacing {} or a smaller --alpha",
                self.spacing,
                super::quantity::rounded(0.5 / alpha, 2)
            ));
        }
        Ok(settings)
    }

    /// The cubic grid that replaces the plan's own, if there is one.
    pub fn cubic_grid(&self, atoms: &[[f64; 3]], cell: Option<Cell>) -> Result<Option<AffineGrid>> {
        let is_periodic = cell.is_some();
        if self.padding.is_some() && is_periodic && self.grid.is_some() {
            return Err(usage("--padding has no effect on a --grid of your own, since the system has a cell"));
        }
        if self.padding.is_some() && !self.uses_padding(is_periodic) {
            return Err(usage("--padding needs --cubic or --cell none, since the system has a cell"));
        }
        // An open system's own grid is cubic.
        let automatic = (self.cubic && is_periodic).then(|| self.around(atoms));
        let Some((origin, shape)) = self.origin.zip(self.grid).or(automatic) else { return Ok(None) };
        let grid = Grid::new(origin, self.spacing, shape).map_err(blame_options)?;
        if grid.points() > MAX_GRID_POINTS {
            return Err(usage(format!("the grid has {shape:?} points, above the limit of {MAX_GRID_POINTS}")));
        }
        let cells = cell.map_or(0.0, |cell| grid.points() as f64 * self.spacing.powi(3) / cell.volume());
        if automatic.is_some() && cells > MANY_CELLS {
            console::notice(format_args!(
                "the grid is as large as {cells:.0} cells; if the atoms are not wrapped, place it with --grid and --origin"
            ));
        }
        Ok(Some(grid.into()))
    }

    fn around(&self, atoms: &[[f64; 3]]) -> ([f64; 3], [usize; 3]) {
        let Bounds { low, high } = atoms.iter().copied().map(Bounds::point).fold(Bounds::EMPTY, Bounds::union);
        let first = low.map(|low| ((low - self.padding()) / self.spacing).floor());
        let last = high.map(|high| ((high + self.padding()) / self.spacing).ceil());
        (first.map(|steps| steps * self.spacing), [0, 1, 2].map(|axis| (last[axis] - first[axis] + 1.0) as usize))
    }

    fn padding(&self) -> f64 {
        self.padding.unwrap_or(PotentialSettings::DEFAULT_PADDING)
    }

    fn uses_padding(&self, is_periodic: bool) -> bool {
        self.cubic || !is_periodic
    }

    pub fn record(&self, used: &mut Value, is_periodic: bool) {
        used["spacing"] = json!(self.spacing);
        used["cubic"] = json!(self.cubic);
        used["padding"] = json!(self.uses_padding(is_periodic).then(|| self.padding()));
        used["grid"] = json!(self.grid);
        used["origin"] = json!(self.origin);
    }
}

/// Whether the grid's axes are not x, y and z.
pub fn is_skewed(grid: &AffineGrid) -> bool {
    grid.steps().into_iter().enumerate().any(|(axis, step)| step[axis] < (1.0 - 1e-12) * norm(step))
}

/// The potential at the points of a grid that is not the map's own.
pub fn sample(map: &PotentialMap, grid: &AffineGrid) -> Result<Vec<f32>> {
    let at = |index| map.at(grid.position(index)).map_or(f32::NAN, |value| value as f32);
    let values: Vec<_> = (0..grid.points()).into_par_iter().map(at).collect();
    ensure!(!values.iter().any(|value| value.is_nan()), "the grid reaches too far from the origin");
    Ok(values)
}
