//! Constant-energy dynamics of salt water with multiple time steps: `cargo run --release --example water_mts -- --help`
//!
//! It prints how well the energy is conserved, and fails if it strays by more than 0.005 kT per degree of freedom.
//! `dynamics/mod.rs` has the integrator.

mod dynamics;

use clap::Parser;
use molkern::demo::salt_water;
use molkern::{Device, Precision, Settings, Switch};

use dynamics::{Dynamics, FAST_STEP_FS, THERMAL_ENERGY};

/// In kT per degree of freedom.
const MOST_STRAY: f64 = 0.005;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "auto")]
    backend: String,
    /// The least number of atoms
    #[arg(long, default_value_t = 1500)]
    atoms: usize,
    #[arg(long, default_value_t = 1.0)]
    picoseconds: f64,
    /// The steps of the fast forces, of 1 fs each, in one of the slow forces
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    slow_every: u8,
    /// Give the same forces on every backend
    #[arg(long)]
    exact: bool,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = Options::parse();
    let (device, system) = (Device::open(&options.backend)?, salt_water(options.atoms)?);
    // The switch and the tight tolerance keep pairs that cross the cutoff from jolting the energy.
    let settings = Settings::new(10.0).switch(Switch::Quintic(8.0)).ewald_tolerance(1e-5).order(6).inner_skin(0.6);
    let settings = settings.precision(if options.exact { Precision::Exact } else { Precision::Fast });
    let evaluator = device.plan_energy(&system.topology, Some(&system.cell), &settings)?;
    let mut dynamics = Dynamics::new(&system, evaluator, options.slow_every.into())?;

    let (step_fs, atoms) = (FAST_STEP_FS * f64::from(options.slow_every), system.positions.len());
    let steps = ((1e3 * options.picoseconds / step_fs) as usize).max(2);
    println!("{atoms} atoms on {}: {steps} slow steps of {step_fs} fs", device.name());
    let energies = (0..steps).map(|_| dynamics.advance()).collect::<Result<Vec<_>, _>>()?;

    let (slope, scatter) = fit_line(&energies);
    let (unit, last) = (3.0 * atoms as f64 * THERMAL_ENERGY, energies[steps - 1]);
    let stray = energies.iter().map(|energy| (energy - energies[0]).abs() / unit).fold(0.0, f64::max);
    println!("total energy: first {:.3}, last {last:.3} kcal/mol; RMS about a line {scatter:.3}", energies[0]);
    println!(
        "per degree of freedom: drift {:.2e} kT/ns, at most {stray:.1e} kT from the start",
        slope / step_fs * 1e6 / unit
    );
    let list = dynamics.evaluator.list_statistics()?;
    println!(
        "list: {} builds, {} prunings, {:.0}% in range",
        list.builds,
        list.prunings,
        100.0 * list.share_in_range()
    );
    if stray <= MOST_STRAY { Ok(()) } else { Err("the energy was not conserved".into()) }
}

/// The least-squares slope per sample, and the RMS distance from that line.
fn fit_line(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let points = || values.iter().enumerate().map(|(at, value)| (at as f64 - 0.5 * (count - 1.0), value - mean));
    let slope = points().map(|(x, y)| x * y).sum::<f64>() / points().map(|(x, _)| x * x).sum::<f64>();
    (slope, (points().map(|(x, y)| (y - slope * x).powi(2)).sum::<f64>() / count).sqrt())
}
