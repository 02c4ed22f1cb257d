//! The reciprocal part of an Ewald sum: wave by wave, and by smooth PME (Essmann et al. 1995).

use std::f64::consts::{PI, TAU};

use molkern_core::vector::{Vector, combine, dot, norm, project};
use molkern_core::{Cell, ResolvedSettings};
use rustfft::num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use super::{Answer, Lattice};

/// Every index of a three-dimensional array, the last running fastest.
fn indices([a, b, c]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..a * b * c).map(move |at| [at / (b * c), at / c % b, at % c])
}

/// The cardinal B-spline, which is not zero on (0, order).
fn spline(order: usize, x: f64) -> f64 {
    match order {
        _ if !(0.0..order as f64).contains(&x) => 0.0,
        1 => 1.0,
        _ => (x * spline(order - 1, x) + (order as f64 - x) * spline(order - 1, x - 1.0)) / (order - 1) as f64,
    }
}

/// The squared modulus of the spline's transform. A zero is replaced by the mean of its neighbours.
fn squared_moduli(order: usize, size: usize) -> Vec<f64> {
    let modulus = |m: usize| {
        let term = |k: usize| Complex64::from_polar(spline(order, k as f64), TAU * (m * k) as f64 / size as f64);
        (1..order).map(term).sum::<Complex64>().norm_sqr()
    };
    (0..size).map(|m| if modulus(m) < 1e-7 { 0.5 * (modulus(m - 1) + modulus(m + 1)) } else { modulus(m) }).collect()
}

fn transform(values: &mut [Complex64], grid: [usize; 3], direction: FftDirection) {
    for axis in 0..3 {
        let (size, stride) = (grid[axis], grid[axis + 1..].iter().product::<usize>());
        let plan = FftPlanner::new().plan_fft(size, direction);
        for start in (0..values.len()).filter(|at| at / stride % size == 0) {
            let mut line: Vec<_> = (0..size).map(|k| values[start + k * stride]).collect();
            plan.process(&mut line);
            line.into_iter().enumerate().for_each(|(k, value)| values[start + k * stride] = value);
        }
    }
}

struct Splitting {
    lattice: Lattice,
    alpha: f64,
    coulomb_constant: f64,
}

/// The derivative of the mesh energy by a density, through rustfft. The last axis runs fastest.
pub fn potential_of(density: &[f64], cell: &Cell, settings: &ResolvedSettings) -> Vec<f64> {
    let (mut unused, mesh) = (Answer::default(), settings.mesh.expect("the settings of a periodic system"));
    let splitting = unused.add_charge_terms(&[], cell, settings);
    let mut values: Vec<_> = density.iter().map(Complex64::from).collect();
    unused.convolve(&splitting, mesh.grid, mesh.order, &mut values);
    values.iter().map(|value| value.re).collect()
}

impl Answer {
    /// Adds the reciprocal sum over all wave vectors, with the self energy and the background.
    pub fn add_ewald_terms(&mut self, charges: &[f64], positions: &[Vector], cell: &Cell, settings: &ResolvedSettings) {
        let splitting = self.add_charge_terms(charges, cell, settings);
        // Beyond this, the Gaussian is under 1e-13.
        let longest = 5.5 * splitting.alpha / PI;
        let most = splitting.lattice.rows.map(|row| (longest * norm(row)) as usize);
        for index in indices(most.map(|most| 2 * most + 1)) {
            let multiples = [0, 1, 2].map(|axis| index[axis] as f64 - most[axis] as f64);
            let wave = combine(multiples, &splitting.lattice.reciprocal);
            if index == most || norm(wave) > longest {
                continue;
            }
            let phased = |(&charge, &position)| Complex64::from_polar(charge, TAU * dot(wave, position));
            let terms: Vec<Complex64> = charges.iter().zip(positions).map(phased).collect();
            let structure: Complex64 = terms.iter().sum();
            let weight = self.add_wave(&splitting, wave, structure.norm_sqr());
            for (atom, term) in terms.iter().enumerate() {
                self.add_force(atom, wave, 2.0 * TAU * weight * (term * structure.conj()).im);
            }
        }
    }

    /// Adds all that a `Pme` plan computes, with the same interpolation error.
    ///
    /// An even grid has waves that could point either way. In a skewed cell, programs may differ by their weight.
    pub fn add_mesh_terms(&mut self, charges: &[f64], positions: &[Vector], cell: &Cell, settings: &ResolvedSettings) {
        self.add_mesh(charges, positions, cell, settings);
    }

    /// The same, and returns the mesh's potential at each position.
    pub(super) fn add_mesh(
        &mut self,
        charges: &[f64],
        positions: &[Vector],
        cell: &Cell,
        settings: &ResolvedSettings,
    ) -> Vec<f64> {
        let splitting = self.add_charge_terms(charges, cell, settings);
        let (grid, order) = settings.mesh.map(|mesh| (mesh.grid, mesh.order)).unwrap();
        let reciprocal = splitting.lattice.reciprocal;
        // Each grid point near a position, with its weight and that weight's derivatives by fractional coordinates.
        let stencil = |position: Vector| {
            let fractional = project(&reciprocal, position);
            let axes = [0, 1, 2].map(|axis| {
                let u = fractional[axis] * grid[axis] as f64;
                let tap = |back: usize| {
                    let x = u - u.floor() + back as f64;
                    let point = (u.floor() as i64 - back as i64).rem_euclid(grid[axis] as i64) as usize;
                    (point, spline(order, x), (spline(order - 1, x) - spline(order - 1, x - 1.0)) * grid[axis] as f64)
                };
                (0..order).map(tap).collect::<Vec<_>>()
            });
            indices([order; 3]).map(move |taps| {
                let [(a, u, du), (b, v, dv), (c, w, dw)] = [0, 1, 2].map(|axis| axes[axis][taps[axis]]);
                ((a * grid[1] + b) * grid[2] + c, u * v * w, [du * v * w, u * dv * w, u * v * dw])
            })
        };
        let mut values = vec![Complex64::ZERO; grid.iter().product()];
        for (charge, &position) in charges.iter().zip(positions).filter(|(charge, _)| **charge != 0.0) {
            stencil(position).for_each(|(at, weight, _)| values[at] += charge * weight);
        }
        self.convolve(&splitting, grid, order, &mut values);
        let mut potentials = vec![0.0; charges.len()];
        for (atom, (charge, &position)) in charges.iter().zip(positions).enumerate() {
            for (at, weight, slopes) in stencil(position) {
                self.add_force(atom, combine(slopes, &reciprocal), -charge * values[at].re);
                potentials[atom] += weight * values[at].re;
            }
        }
        potentials
    }

    /// Turns a density into its potential, and adds its energy and virial.
    fn convolve(&mut self, splitting: &Splitting, grid: [usize; 3], order: usize, values: &mut [Complex64]) {
        transform(values, grid, FftDirection::Forward);
        let moduli = grid.map(|size| squared_moduli(order, size));
        values[0] = Complex64::ZERO;
        for (index, value) in indices(grid).zip(&mut *values).skip(1) {
            let signed = |axis: usize| index[axis] as f64 - (2 * index[axis] / grid[axis] * grid[axis]) as f64;
            let modulus: f64 = (0..3).map(|axis| moduli[axis][index[axis]]).product();
            let wave = combine([0, 1, 2].map(signed), &splitting.lattice.reciprocal);
            *value *= 2.0 * self.add_wave(splitting, wave, value.norm_sqr() / modulus) / modulus;
        }
        transform(values, grid, FftDirection::Inverse);
    }

    /// Adds the energy and the virial of one wave, and returns its energy per squared structure factor.
    fn add_wave(&mut self, splitting: &Splitting, wave: Vector, squared_structure: f64) -> f64 {
        let (m2, decay) = (dot(wave, wave), (PI / splitting.alpha).powi(2));
        let weight = splitting.coulomb_constant / (TAU * splitting.lattice.volume) * (-decay * m2).exp() / m2;
        let energy = weight * squared_structure;
        self.energy.reciprocal += energy;
        self.add_virial(wave, -2.0 * energy * (decay + 1.0 / m2), energy);
        weight
    }

    fn add_charge_terms(&mut self, charges: &[f64], cell: &Cell, settings: &ResolvedSettings) -> Splitting {
        let lattice = Lattice::new(Some(cell));
        let (alpha, k) = (settings.mesh.expect("the settings of a periodic system").alpha, settings.coulomb_constant);
        let background = -k * PI * charges.iter().sum::<f64>().powi(2) / (2.0 * lattice.volume * alpha * alpha);
        self.energy.background += background;
        self.add_virial([0.0; 3], 0.0, background);
        for charge in charges {
            // A charge with its own screening cloud: the energy, and the size of the force that cancels by symmetry.
            let own = k * charge * charge * alpha / PI.sqrt();
            self.energy.self_energy -= own;
            self.squares.coulomb += own * own;
            self.squares.force += (0.5 * alpha * own).powi(2);
        }
        Splitting { lattice, alpha, coulomb_constant: k }
    }
}
