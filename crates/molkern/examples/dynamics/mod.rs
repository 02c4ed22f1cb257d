//! Dynamics of flexible salt water with three time steps (r-RESPA; Tuckerman, Berne and Martyna 1992).
//!
//! molkern gives the fast and the slow nonbonded forces. The bonds, the angles and the integrator are written here.

use std::array::from_fn;

use molkern::demo::SaltWater;
use molkern::{Evaluator, Result, Want};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

type Vector = [f64; 3];

/// The unit of time that goes with Å, g/mol and kcal/mol, in fs.
const TIME_UNIT_FS: f64 = 48.888_213;
/// kT at 300 K, in kcal/mol.
pub const THERMAL_ENERGY: f64 = 0.596_16;
/// The k and x₀ of U = k(x − x₀)², in kcal/mol, Å and radians.
const BOND: (f64, f64) = (450.0, 0.9572);
const ANGLE: (f64, f64) = (55.0, 104.52_f64.to_radians());

/// The forces from the fastest to the slowest: the bonded ones, and then molkern's two parts.
const PARTS: [Option<Want>; 3] = [None, Some(Want::FAST_PART), Some(Want::SLOW_PART)];
/// The steps of the fastest forces, in fs.
const BONDED_STEP_FS: f64 = 0.25;
const BONDED_PER_FAST: usize = 4;
pub const FAST_STEP_FS: f64 = BONDED_STEP_FS * BONDED_PER_FAST as f64;
const EQUILIBRATION_FS: f64 = 200.0;
const COLLISION_TIME_FS: f64 = 15.0;

pub struct Dynamics<'a> {
    system: &'a SaltWater,
    pub evaluator: Evaluator,
    pub positions: Vec<Vector>,
    velocities: Vec<Vector>,
    /// For each of `PARTS`: how many steps of the one before make up its own, its forces and its energy.
    substeps: [usize; 3],
    forces: [Vec<Vector>; 3],
    energies: [f64; 3],
}

impl<'a> Dynamics<'a> {
    pub fn new(system: &'a SaltWater, evaluator: Evaluator, fast_per_slow: usize) -> Result<Self> {
        let mut dynamics = Self {
            system,
            evaluator,
            positions: system.positions.clone(),
            velocities: vec![[0.0; 3]; system.masses.len()],
            substeps: [1, BONDED_PER_FAST, fast_per_slow],
            forces: from_fn(|_| system.positions.clone()),
            energies: [0.0; 3],
        };
        (0..PARTS.len()).try_for_each(|level| dynamics.compute(level))?;
        dynamics.equilibrate(fast_per_slow as f64 * FAST_STEP_FS)?;
        Ok(dynamics)
    }

    /// The box was made with rigid waters, whose bonds would now all vibrate in step. Andersen's thermostat ends that.
    fn equilibrate(&mut self, step_fs: f64) -> Result<()> {
        let mut random = SmallRng::seed_from_u64(1);
        for step in 0..(EQUILIBRATION_FS / step_fs) as usize {
            for (velocity, mass) in self.velocities.iter_mut().zip(&self.system.masses) {
                if step == 0 || random.random::<f64>() < step_fs / COLLISION_TIME_FS {
                    // A uniform number, with a mean kinetic energy of kT/2.
                    *velocity = from_fn(|_| random.random_range(-1.0..1.0) * (3.0 * THERMAL_ENERGY / mass).sqrt());
                }
            }
            self.advance()?;
        }
        Ok(())
    }

    /// Advances by one step of the slow forces, and returns the total energy.
    pub fn advance(&mut self) -> Result<f64> {
        self.step(PARTS.len() - 1)?;
        let kinetic = self.velocities.iter().zip(&self.system.masses).map(|(&v, mass)| 0.5 * mass * dot(v, v));
        Ok(kinetic.chain(self.energies).sum())
    }

    /// Velocity Verlet for one level's forces, whose drift is the steps of the level below.
    fn step(&mut self, level: usize) -> Result<()> {
        let step = BONDED_STEP_FS / TIME_UNIT_FS * self.substeps[..=level].iter().product::<usize>() as f64;
        self.kick(level, 0.5 * step);
        if level == 0 {
            self.positions.iter_mut().zip(&self.velocities).for_each(|(at, &velocity)| add_scaled(at, step, velocity));
        } else {
            (0..self.substeps[level]).try_for_each(|_| self.step(level - 1))?;
        }
        self.compute(level)?;
        self.kick(level, 0.5 * step);
        Ok(())
    }

    fn kick(&mut self, level: usize, time: f64) {
        for ((velocity, &force), mass) in self.velocities.iter_mut().zip(&self.forces[level]).zip(&self.system.masses) {
            add_scaled(velocity, time / mass, force);
        }
    }

    fn compute(&mut self, level: usize) -> Result<()> {
        let (positions, forces) = (&self.positions, &mut self.forces[level]);
        self.energies[level] = if let Some(part) = PARTS[level] {
            let totals =
                self.evaluator.compute_into(positions, Some(&self.system.cell), part | Want::ENERGY, forces)?;
            totals.energy.expect("it was asked for").total()
        } else {
            forces.fill([0.0; 3]);
            self.system.waters.iter().map(|&water| add_bonded_forces(water, positions, forces)).sum()
        };
        Ok(())
    }
}

/// Adds the forces of one water's two bonds and its angle, and returns their energy.
fn add_bonded_forces([oxygen, first, second]: [usize; 3], positions: &[Vector], forces: &mut [Vector]) -> f64 {
    let arms: [Vector; 2] = [first, second].map(|atom| from_fn(|axis| positions[atom][axis] - positions[oxygen][axis]));
    let lengths = arms.map(|arm| dot(arm, arm).sqrt());
    let directions: [Vector; 2] = from_fn(|arm| arms[arm].map(|value| value / lengths[arm]));
    let angle = dot(directions[0], directions[1]).acos();
    let mut energy = ANGLE.0 * (angle - ANGLE.1).powi(2);
    for (arm, hydrogen) in [first, second].into_iter().enumerate() {
        let stretch = lengths[arm] - BOND.1;
        energy += BOND.0 * stretch * stretch;
        let bend = 2.0 * ANGLE.0 * (angle - ANGLE.1) / (lengths[arm] * angle.sin());
        let along = -2.0 * BOND.0 * stretch - bend * angle.cos();
        let force = from_fn(|axis| along * directions[arm][axis] + bend * directions[1 - arm][axis]);
        add_scaled(&mut forces[hydrogen], 1.0, force);
        add_scaled(&mut forces[oxygen], -1.0, force);
    }
    energy
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn add_scaled(target: &mut Vector, factor: f64, addend: Vector) {
    *target = from_fn(|axis| target[axis] + factor * addend[axis]);
}
