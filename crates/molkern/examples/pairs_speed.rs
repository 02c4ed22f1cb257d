//! Times searches for explicit pairs, and prints a line of JSON for each. `benches/pairs.py` runs this.
//!
//! `cargo run --release --example pairs_speed -- --backend cuda water.f64 5 10,full,vectors 10,skin=1`
// The library takes positions on a device as a raw address.
#![allow(unsafe_code)]

mod on_cuda;

use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use molkern::{Boundary, Device, DeviceVectors, NeighborSettings, NeighborSystem, Stream};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

const SPELL: Duration = Duration::from_millis(200);
const WARM_UPS: usize = 3;
const LEAST_SAMPLES: usize = 5;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "cuda"])]
    backend: String,
    /// How many periodic systems of one size the file holds
    #[arg(long, default_value_t = 1)]
    systems: usize,
    /// Rows of three raw little-endian f64, in Å: each system's cell vectors, and then its positions
    file: PathBuf,
    /// A cutoff in Å, then any of `full`, `vectors` (with distances), `skin=Å` and `new_cells`, joined by commas
    #[arg(required = true, value_parser = parse_case)]
    cases: Vec<Case>,
}

#[derive(Clone)]
struct Case {
    settings: NeighborSettings,
    /// Whether each call's cells differ from the last's, so that a plan can keep nothing that follows from them.
    new_cells: bool,
}

fn parse_case(text: &str) -> Outcome<Case> {
    let mut words = text.split(',');
    let (mut settings, mut new_cells) = (NeighborSettings::new(words.next().unwrap_or_default().parse()?), false);
    for word in words {
        match (word, word.strip_prefix("skin=")) {
            ("full", _) => settings = settings.full(true),
            ("vectors", _) => settings = settings.distances(true).vectors(true),
            ("new_cells", _) => new_cells = true,
            (_, Some(skin)) => settings = settings.skin(skin.parse()?),
            _ => return Err(format!("{word:?} is not full, vectors, skin=Å or new_cells").into()),
        }
    }
    Ok(Case { settings, new_cells })
}

/// The system in a cell that is larger by one rounding.
fn nudged(system: &NeighborSystem) -> Outcome<NeighborSystem> {
    let cell = system.boundary.vectors().map(|row| row.map(|value| value * (1.0 + f64::EPSILON)));
    Ok(NeighborSystem::new(system.atoms, Boundary::new(cell, [true; 3])?))
}

fn read_systems(options: &Options) -> Outcome<(Vec<f64>, Vec<NeighborSystem>)> {
    let bytes = std::fs::read(&options.file)?;
    let values: Vec<f64> = bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
    let rows = values.len().checked_div(3 * options.systems).unwrap_or(0);
    if rows < 3 || bytes.len() != size_of::<[f64; 3]>() * rows * options.systems {
        return Err(format!("{} does not hold {} systems of one size", options.file.display(), options.systems).into());
    }
    let (mut positions, mut systems) = (Vec::new(), Vec::new());
    for system in values.as_chunks::<3>().0.chunks(rows) {
        let (cell, atoms) = system.split_at(3);
        positions.extend(atoms.as_flattened());
        systems.push(NeighborSystem::new(atoms.len(), Boundary::new(cell.try_into()?, [true; 3])?));
    }
    Ok((positions, systems))
}

fn main() -> Outcome<()> {
    let options = Options::parse();
    let (mut values, systems) = read_systems(&options)?;
    let device = Device::open(&options.backend)?;
    let copy = (options.backend == "cuda").then(|| on_cuda::copy_to_cuda(&values)).transpose()?;
    let first = copy.as_ref().map_or(values.as_mut_ptr(), |(_, address)| *address);
    // SAFETY: the rows lie on the device, outlive every call, and are not written again.
    let positions = unsafe { DeviceVectors::new(first, values.len() / 3) };

    let others: Vec<_> = systems.iter().map(nudged).collect::<Outcome<_>>()?;
    for Case { settings, new_cells } in &options.cases {
        let (mut search, mut turns) =
            (device.plan_neighbors(settings)?, [if *new_cells { &others } else { &systems }, &systems]);
        let mut find = || {
            turns.reverse();
            search.compute_on_device(positions, turns[0], Stream::DEFAULT).map(|pairs| pairs.count())
        };
        let pairs = (0..WARM_UPS).try_fold(0, |_, _| find())?;
        let (mut samples, start) = (Vec::new(), Instant::now());
        while samples.len() < LEAST_SAMPLES || start.elapsed() < SPELL {
            let begun = Instant::now();
            find()?;
            samples.push(1e6 * begun.elapsed().as_secs_f64());
        }
        samples.sort_by(f64::total_cmp);
        let micros = samples[samples.len() / 2];
        println!("{}", serde_json::json!({"pairs": pairs, "micros": micros, "searches": search.builds()}));
    }
    Ok(())
}
