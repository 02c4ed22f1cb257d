//! Constant-energy dynamics of flexible salt water: `cargo run --release --example water_nve -- [BACKEND]`
//!
//! molkern gives the nonbonded forces; the bonds, the angles and velocity Verlet are written here. Verlet's energy
//! error goes as the square of the step, so halving the step should cut the fluctuation about fourfold. It does so only
//! if the forces are the gradient of the energy, and the program fails unless the ratio is from 3 to 5.

use std::array::from_fn;

use molkern::demo::SaltWater;
use molkern::{Device, Settings, Switch, Want};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

type Vector = [f64; 3];
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const DURATION_FS: f64 = 200.0;
/// The unit of time that goes with Å, g/mol and kcal/mol, in fs.
const TIME_UNIT_FS: f64 = 48.888_213;
/// kT at 300 K, in kcal/mol.
const THERMAL_ENERGY: f64 = 0.596_16;
/// The k and x₀ of U = k(x − x₀)², in kcal/mol, Å and radians.
const BOND: (f64, f64) = (450.0, 0.9572);
const ANGLE: (f64, f64) = (55.0, 104.52_f64.to_radians());

fn main() -> Result<()> {
    let device = Device::open(&std::env::args().nth(1).unwrap_or("auto".into()))?;
    let system = SaltWater::tiled(1500)?;
    println!("{} atoms for {DURATION_FS} fs on {}", system.positions.len(), device.name());
    let mut fluctuations = Vec::new();
    for step_fs in [0.5, 0.25] {
        let (mean, rms) = mean_and_deviation(&simulate(&device, &system, step_fs)?);
        println!("step {step_fs:4} fs: total energy {mean:.3} kcal/mol, RMS fluctuation {rms:.4}");
        fluctuations.push(rms);
    }
    let ratio = fluctuations[0] / fluctuations[1];
    println!("ratio {ratio:.2}");
    if (3.0..=5.0).contains(&ratio) { Ok(()) } else { Err("the ratio should be from 3 to 5".into()) }
}

/// Returns the total energy after each step.
fn simulate(device: &Device, system: &SaltWater, step_fs: f64) -> Result<Vec<f64>> {
    // The switch and the tight tolerance keep pairs that cross the cutoff from jolting the energy.
    let settings = Settings::new(10.0).switch(Switch::Quintic(8.0)).ewald_tolerance(1e-6).order(6);
    let mut evaluator = device.plan(&system.topology, Some(&system.cell), &settings)?;
    let mut potential = |positions: &[Vector], forces: &mut [Vector]| -> Result<f64> {
        let totals = evaluator.compute_into(positions, Some(&system.cell), Want::ENERGY, forces)?;
        let bonded: f64 = system.waters.iter().map(|&water| add_bonded_forces(water, positions, forces)).sum();
        Ok(totals.energy.expect("it was asked for").total() + bonded)
    };

    let step = step_fs / TIME_UNIT_FS;
    let half_kick = |velocities: &mut [Vector], forces: &[Vector]| {
        for ((velocity, &force), mass) in velocities.iter_mut().zip(forces).zip(&system.masses) {
            add_scaled(velocity, 0.5 * step / mass, force);
        }
    };
    let mut positions = system.positions.clone();
    let mut velocities = thermal_velocities(&system.masses);
    let mut forces = vec![[0.0; 3]; positions.len()];
    potential(&positions, &mut forces)?;

    let mut energies = Vec::new();
    for _ in 0..(DURATION_FS / step_fs) as usize {
        half_kick(&mut velocities, &forces);
        positions.iter_mut().zip(&velocities).for_each(|(position, &velocity)| add_scaled(position, step, velocity));
        let potential = potential(&positions, &mut forces)?;
        half_kick(&mut velocities, &forces);
        let kinetic: f64 = velocities.iter().zip(&system.masses).map(|(&v, mass)| 0.5 * mass * dot(v, v)).sum();
        energies.push(potential + kinetic);
    }
    Ok(energies)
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

/// Uniform random velocities with a mean kinetic energy of kT/2 per component; the same at each call.
fn thermal_velocities(masses: &[f64]) -> Vec<Vector> {
    let mut random = SmallRng::seed_from_u64(1);
    masses
        .iter()
        .map(|mass| from_fn(|_| random.random_range(-1.0..1.0) * (3.0 * THERMAL_ENERGY / mass).sqrt()))
        .collect()
}

fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn add_scaled(target: &mut Vector, factor: f64, addend: Vector) {
    *target = from_fn(|axis| target[axis] + factor * addend[axis]);
}
