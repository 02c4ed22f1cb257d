//! Between atoms and the grid: spreading in integers, and gathering atom by atom.

use std::sync::Arc;

use molkern_core::alchemy::totals::tally_grid;
use molkern_core::alchemy::{Partitions, State};
use molkern_core::backend::{ForcePlan, FrameStore, SumStore, downcast};
use molkern_core::fixed::Ledger;
use molkern_core::pme::waves::Waves;
use molkern_core::pme::{Grids, PmePlan, PmeSpec, first_point, grid_fractions, units_per_charge};
use molkern_core::vector::{Vector, combine};
use molkern_core::{Cell, Error, Result};

use super::solve::solve;
use super::{Frame, Sums};

const MAX_ORDER: usize = 8;

/// The force on an atom, from the potential's derivatives by its three grid coordinates.
#[inline(always)]
pub fn mesh_force(cell: &Cell, grid: [usize; 3], charge: f64, gradient: [f32; 3]) -> Vector {
    let by_fraction = [0, 1, 2].map(|axis| f64::from(gradient[axis] * grid[axis] as f32));
    combine(by_fraction, cell.reciprocal()).map(|v| -charge * v)
}

/// The points that an atom touches along one axis.
struct Spline {
    points: [usize; MAX_ORDER],
    weights: [f32; MAX_ORDER],
    /// The weights' derivatives by the grid coordinate.
    slopes: [f32; MAX_ORDER],
}

fn spline_at(fraction: u32, size: usize, order: usize) -> Spline {
    let (first, t) = first_point(fraction, size);
    let (mut w, mut slopes) = ([0.0f32; MAX_ORDER], [0.0; MAX_ORDER]);
    (w[0], w[1]) = (1.0 - t, t);
    // Each round raises the weights from order n − 1 to n.
    for n in 3..=order {
        for k in 0..n {
            slopes[k] = if k > 0 { w[k - 1] } else { 0.0 } - w[k];
        }
        let share = 1.0 / (n - 1) as f32;
        w[n - 1] = share * t * w[n - 2];
        for k in (1..n - 1).rev() {
            w[k] = share * (t + (n - 1 - k) as f32).mul_add(w[k - 1], ((k + 1) as f32 - t) * w[k]);
        }
        w[0] *= share * (1.0 - t);
    }
    Spline { points: std::array::from_fn(|k| (first + k) % size), weights: w, slopes }
}

pub(super) struct Mesh {
    grid: [usize; 3],
    order: usize,
    waves: Waves,
    charges: Vec<f32>,
    partitions: Option<Arc<Partitions>>,
    state: State,
    /// Those of the last evaluation.
    grids: Grids,
}

impl Mesh {
    pub fn new(spec: &PmeSpec, charges: &[f64], partitions: Option<&Arc<Partitions>>) -> Self {
        Self {
            grid: spec.mesh.grid,
            order: spec.mesh.order,
            waves: Waves::new(spec),
            charges: charges.iter().map(|&charge| charge as f32).collect(),
            partitions: partitions.cloned(),
            state: State::default(),
            grids: Grids { density: Vec::new(), potential: Vec::new() },
        }
    }

    fn stencil(&self, cell: &Cell, position: Vector) -> [Spline; 3] {
        let fractions = grid_fractions(cell, position);
        [0, 1, 2].map(|axis| spline_at(fractions[axis], self.grid[axis], self.order))
    }

    fn index(&self, [x, y, z]: &[Spline; 3], [i, j, k]: [usize; 3]) -> usize {
        (x.points[i] * self.grid[1] + y.points[j]) * self.grid[2] + z.points[k]
    }

    /// `charge` is in the density's units.
    fn spread_atom(&self, stencil @ [x, y, z]: &[Spline; 3], charge: f32, density: &mut [i64]) {
        for i in 0..self.order {
            for j in 0..self.order {
                for k in 0..self.order {
                    let amount = charge * x.weights[i] * y.weights[j] * z.weights[k];
                    density[self.index(stencil, [i, j, k])] += amount.round_ties_even() as i64;
                }
            }
        }
    }

    /// The grids of the `chosen` atoms. The density's unit is that of all atoms.
    fn solve(
        &self,
        positions: &[Vector],
        cell: &Cell,
        chosen: impl Fn(usize) -> bool,
        totals: Option<&mut Ledger>,
    ) -> Grids {
        let units = units_per_charge(&self.charges);
        let mut density = vec![0; self.grid.iter().product()];
        for atom in (0..positions.len()).filter(|&atom| chosen(atom)) {
            self.spread_atom(&self.stencil(cell, positions[atom]), self.charges[atom] * units, &mut density);
        }
        let potential = solve(self.grid, &self.waves, cell, &density, 1.0 / units, totals);
        Grids { density: density.iter().map(|&sum| sum as f64 / f64::from(units)).collect(), potential }
    }

    /// The potential of the `chosen` atoms at every atom.
    pub fn potentials(&self, positions: &[Vector], cell: &Cell, chosen: impl Fn(usize) -> bool) -> Vec<f32> {
        let Grids { potential, .. } = self.solve(positions, cell, chosen, None);
        positions.iter().map(|&position| self.gather_atom(&self.stencil(cell, position), &potential).1).collect()
    }

    /// The potential's gradient and its value. The sums run over y, then x, then z. With z last, a processor can keep a
    /// row of the grid in one vector.
    fn gather_atom(&self, stencil @ [x, y, z]: &[Spline; 3], potential: &[f32]) -> ([f32; 3], f32) {
        let (mut gradient, mut value) = ([0.0; 3], 0.0);
        for k in 0..self.order {
            let (mut plane, mut plane_x, mut plane_y) = (0.0, 0.0, 0.0);
            for i in 0..self.order {
                let (mut row, mut row_y) = (0.0, 0.0);
                for j in 0..self.order {
                    let value = potential[self.index(stencil, [i, j, k])];
                    row = y.weights[j].mul_add(value, row);
                    row_y = y.slopes[j].mul_add(value, row_y);
                }
                plane = x.weights[i].mul_add(row, plane);
                plane_x = x.slopes[i].mul_add(row, plane_x);
                plane_y = x.weights[i].mul_add(row_y, plane_y);
            }
            gradient[0] = z.weights[k].mul_add(plane_x, gradient[0]);
            gradient[1] = z.weights[k].mul_add(plane_y, gradient[1]);
            gradient[2] = z.slopes[k].mul_add(plane, gradient[2]);
            value = z.weights[k].mul_add(plane, value);
        }
        (gradient, value)
    }
}

impl ForcePlan for Mesh {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges = charges.iter().map(|&charge| charge as f32).collect();
        Ok(())
    }

    fn set_states(&mut self, states: &Arc<[State]>) {
        self.state = states[0];
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (Frame { positions, cell }, Sums { forces, ledger, tallies, want }) = downcast(frame, sums)?;
        let cell = cell.as_ref().ok_or_else(|| Error::invalid("cell", "PME needs one"))?;
        let partitions = self.partitions.as_ref();
        let layers = partitions.map_or(vec![(1, 1.0)], |partitions| partitions.layers(&self.state, want.has_totals()));

        for (layer, (members, weight)) in layers.into_iter().enumerate() {
            let is_member = |atom: usize| members >> partitions.map_or(0, |all| all.labels[atom]) & 1 != 0;
            let mut solved = Ledger::default();
            self.grids = self.solve(positions, cell, is_member, want.has_totals().then_some(&mut solved));
            match partitions {
                Some(_) => tally_grid(layer, &solved, ledger, tallies),
                None => ledger.merge(&solved),
            }

            for (atom, (&position, &charge)) in positions.iter().zip(&self.charges).enumerate() {
                if charge != 0.0 && weight != 0.0 && is_member(atom) {
                    let (gradient, _) = self.gather_atom(&self.stencil(cell, position), &self.grids.potential);
                    let force = mesh_force(cell, self.grid, weight * f64::from(charge), gradient);
                    ledger.add_force(&mut forces[atom], atom, force);
                }
            }
        }
        Ok(())
    }
}

impl PmePlan for Mesh {
    fn potential(&self) -> Result<Vec<f32>> {
        Ok(self.grids.potential.clone())
    }

    fn grids(&mut self, _frame: &dyn FrameStore, _sums: &mut dyn SumStore) -> Result<Grids> {
        Ok(self.grids.clone())
    }
}
