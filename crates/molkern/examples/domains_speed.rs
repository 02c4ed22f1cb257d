//! Measures a distributed evaluation: its time, each rank's memory, and the bytes that the ranks send.
//!
//! `cargo build --release --features mpi --example domains_speed`, then `mpirun -n 8 domains_speed --help`
//!
//! As in an engine, each rank hands in the atoms of its own domain. They stand still, so no step deals them out anew.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use clap::Parser;
use molkern::demo::{SaltWater, salt_water};
use molkern::domains::{Messages, Model, Traffic};
use molkern::{Device, Precision, Ranks, Settings, Want};
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "cpu")]
    backend: String,
    /// Of each rank, on the CPU
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// The least number of atoms
    #[arg(long, default_value_t = 96_000)]
    atoms: usize,
    #[arg(long, default_value_t = 9.0)]
    cutoff: f64,
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// Compare the time and the bits with those of rank 0 alone, undivided
    #[arg(long)]
    compare: bool,
    #[arg(long)]
    fast: bool,
}

/// The same in any order, so ranks can add up theirs.
fn digest(atoms: impl Iterator<Item = usize>, forces: &[[f64; 3]]) -> u64 {
    let of_atom = |(atom, force): (usize, &[f64; 3])| {
        let mut hasher = DefaultHasher::new();
        (atom, force.map(f64::to_bits)).hash(&mut hasher);
        hasher.finish()
    };
    atoms.zip(forces).map(of_atom).fold(0, u64::wrapping_add)
}

/// Linux's count for this process.
fn resident_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    1024 * kibibytes.unwrap_or(0)
}

/// The median, in ms.
fn time(steps: u32, mut step: impl FnMut() -> molkern::Result<()>) -> molkern::Result<f64> {
    let timed = (0..steps).map(|_| {
        let start = Instant::now();
        step().map(|()| 1e3 * start.elapsed().as_secs_f64())
    });
    let mut times = timed.collect::<molkern::Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

const KINDS: [&str; 5] = ["migration", "halo", "patches", "transposes", "control"];

fn by_kind(traffic: Traffic) -> [[u64; 2]; 5] {
    [traffic.migration, traffic.halo, traffic.patches, traffic.transposes, traffic.control]
}

fn measure(options: &Options, ranks: &Ranks) -> Outcome<()> {
    let device = match options.backend.as_str() {
        "cpu" => Device::cpu_with_threads(options.threads)?,
        name => Device::open(name)?,
    };
    let SaltWater { topology, positions, cell, .. } = salt_water(options.atoms)?;
    let settings =
        Settings::new(options.cutoff).precision(if options.fast { Precision::Fast } else { Precision::Exact });
    let model = Model::new(topology.clone(), &cell, &settings)?;
    let (step, resident) = (model.step(&cell, Want::FORCES)?, resident_bytes());
    let mut evaluator = device.plan_distributed(ranks, &model, None)?;

    let mut atoms: Vec<_> = (ranks.rank()..positions.len()).step_by(ranks.count()).collect();
    let rows_of = |atoms: &[usize]| atoms.iter().map(|&atom| positions[atom]).collect::<Vec<_>>();
    evaluator.compute(&atoms, &rows_of(&atoms), &step, &mut rows_of(&atoms))?;
    atoms = evaluator.home_atoms().to_vec();
    let (own, mut forces) = (rows_of(&atoms), rows_of(&atoms));
    let dealing_ms = time(1, || evaluator.compute(&atoms, &own, &step, &mut forces).map(drop))?;
    let before = by_kind(evaluator.history().1);
    let step_ms = time(options.steps, || evaluator.compute(&atoms, &own, &step, &mut forces).map(drop))?;
    let after = by_kind(evaluator.history().1);

    let sent =
        [0, 1, 2, 3, 4].map(|kind| [0, 1].map(|k| (after[kind][k] - before[kind][k]) / u64::from(options.steps)));
    let own = json!({
        "held": device.memory_in_use(),
        "resident": resident_bytes().saturating_sub(resident),
        "sent": sent,
        "digest": digest(atoms.iter().copied(), &forces),
    });
    let senders = Vec::from_iter(0..if ranks.rank() == 0 { ranks.count() } else { 0 });
    let mut inbox = Messages::default();
    ranks.exchange(&[(0, own.to_string().as_bytes())], &senders, &mut inbox)?;
    let all = inbox.iter().map(serde_json::from_slice).collect::<Result<Vec<Value>, _>>()?;
    if all.is_empty() {
        return Ok(());
    }
    let each = |path: &str| all.iter().filter_map(|rank| rank.pointer(path)?.as_u64()).collect::<Vec<_>>();
    let mut report = json!({
        "device": device.description(),
        "atoms": positions.len(),
        "cell": cell.lengths(),
        "grid": model.settings().mesh.map(|mesh| mesh.grid),
        "order": model.settings().mesh.map(|mesh| mesh.order),
        "skin": model.settings().skin,
        "domains": evaluator.domains(),
        "step_ms": step_ms,
        "step_with_dealing_ms": dealing_ms,
        "most_bytes_held": each("/held").iter().max(),
        "most_resident_growth": each("/resident").iter().max(),
    });
    for (kind, name) in KINDS.into_iter().enumerate() {
        let [bytes, messages] = [0, 1].map(|k| each(&format!("/sent/{kind}/{k}")).iter().sum::<u64>());
        report["all_ranks_send_per_step"][name] = json!({"bytes": bytes, "messages": messages});
    }
    drop(evaluator);
    if options.compare {
        let (mut alone, mut forces) = (device.plan_energy(&topology, Some(&cell), &settings)?, positions.clone());
        let mut step = || alone.compute_into(&positions, Some(&cell), Want::FORCES, &mut forces).map(drop);
        report["undivided_step_ms"] = json!(step().and_then(|()| time(options.steps, step))?);
        report["undivided_bytes_held"] = json!(device.memory_in_use());
        report["same_bits"] = json!(each("/digest").into_iter().fold(0, u64::wrapping_add) == digest(0.., &forces));
    }
    println!("{report}");
    Ok(())
}

fn main() -> Outcome<()> {
    let (options, ranks) = (Options::parse(), Ranks::world()?);
    if let Err(error) = measure(&options, &ranks) {
        eprintln!("error: rank {}: {error}", ranks.rank());
        ranks.abort(1);
    }
    Ok(())
}
