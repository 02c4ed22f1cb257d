//! Times a Gaussian surface, and prints a line of JSON. `benches/surface_vmd.py` runs this.
//!
//! `cargo run --release --example surface_speed -- --random 1000000 --colors`

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Parser;
use molkern::{Device, Grid, Precision, SurfaceSettings};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

type Outcome<T> = Result<T, Box<dyn Error>>;

const ATOMS_PER_CUBIC_ANGSTROM: f64 = 0.1;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "cpu")]
    backend: String,
    /// Runs on the CPU, in a pool of this size
    #[arg(long, conflicts_with = "backend")]
    threads: Option<usize>,
    /// Rows of x, y, z and radius in Å, as raw little-endian f64
    #[arg(long, required_unless_present = "random", conflicts_with = "random")]
    atoms: Option<PathBuf>,
    /// This many seeded random atoms at 0.1 per Å³, in a cube with a corner at the origin
    #[arg(long)]
    random: Option<usize>,
    /// In Å
    #[arg(long, default_value_t = 1.0)]
    spacing: f64,
    /// In radii; inf for the direct sum
    #[arg(long, default_value_t = 4.0)]
    cutoff: f64,
    #[arg(long, default_value = "fast", value_parser = ["fast", "exact"])]
    precision: String,
    /// Gives each atom a colour
    #[arg(long)]
    colors: bool,
    /// Uses a cubic grid with this many points along each axis
    #[arg(long)]
    grid: Option<usize>,
    /// Each coordinate of that grid's first point, in Å
    #[arg(long, default_value_t = 0.0, requires = "grid", allow_negative_numbers = true)]
    origin: f64,
    /// For the grid, in bytes
    #[arg(long)]
    memory_limit: Option<u64>,
    /// The samples of each time, after one call to warm up
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Writes the density here, as raw little-endian f32 with x fastest
    #[arg(long)]
    dump: Option<PathBuf>,
}

fn read_atoms(path: &Path) -> Outcome<(Vec<[f64; 3]>, Vec<f64>)> {
    let bytes = std::fs::read(path)?;
    let (rows, []) = bytes.as_chunks::<32>() else { return Err("the file does not hold whole rows".into()) };
    let number = |row: &[u8; 32], at: usize| f64::from_le_bytes(row.as_chunks().0[at]);
    Ok(rows.iter().map(|row| ([0, 1, 2].map(|at| number(row, at)), number(row, 3))).unzip())
}

/// Hydrogen, oxygen, nitrogen and carbon, in about the shares of a protein.
fn random_atoms(count: usize) -> (Vec<[f64; 3]>, Vec<f64>) {
    let (mut random, edge) = (SmallRng::seed_from_u64(1), (count as f64 / ATOMS_PER_CUBIC_ANGSTROM).cbrt());
    let atom = |_| {
        let radius = match random.random_range(0..100) {
            0..50 => 1.2,
            50..65 => 1.52,
            65..75 => 1.55,
            _ => 1.7,
        };
        ([(); 3].map(|()| edge * random.random::<f64>()), radius)
    };
    (0..count).map(atom).unzip()
}

fn micros(work: impl FnOnce() -> molkern::Result<()>) -> molkern::Result<f64> {
    let start = Instant::now();
    work().map(|()| 1e6 * start.elapsed().as_secs_f64())
}

fn medians(samples: BTreeMap<&str, Vec<f64>>) -> BTreeMap<&str, f64> {
    let median = |(name, mut values): (_, Vec<f64>)| {
        values.sort_by(f64::total_cmp);
        (name, (10.0 * values[values.len() / 2]).round() / 10.0)
    };
    samples.into_iter().map(median).collect()
}

fn main() -> Outcome<()> {
    let options = Options::parse();
    let device = options.threads.map_or_else(|| Device::open(&options.backend), Device::cpu_with_threads)?;
    let (positions, radii) = match &options.atoms {
        Some(path) => read_atoms(path)?,
        None => random_atoms(options.random.unwrap_or(0)),
    };
    let precision = if options.precision == "exact" { Precision::Exact } else { Precision::Fast };
    let mut settings =
        SurfaceSettings::new().spacing(options.spacing).gaussian_cutoff(options.cutoff).precision(precision);
    if let Some(points) = options.grid {
        settings = settings.grid(Grid::new([options.origin; 3], options.spacing, [points; 3])?);
    }
    let mut surface = device.plan_surface(&radii, &settings)?;
    surface.set_memory_limit(options.memory_limit);
    if options.colors {
        let mut random = SmallRng::seed_from_u64(2);
        surface.set_colors(Some(&radii.iter().map(|_| random.random()).collect::<Vec<[u8; 3]>>()))?;
    }

    let (mut walls, mut stages) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    walls.insert("first", vec![micros(|| surface.compute(&positions).map(drop))?]);
    for _ in 0..options.repeats {
        walls.entry("compute").or_default().push(micros(|| surface.compute(&positions).map(drop))?);
    }
    let memory = device.memory_in_use();
    let mut frame = device.frame(positions.len())?;
    frame.set(&positions, None)?;
    for _ in 0..options.repeats {
        walls.entry("compute_frame").or_default().push(micros(|| surface.compute_frame(&frame).map(drop))?);
    }
    surface.set_timed(true);
    let mut summary = serde_json::Value::Null;
    for _ in 0..options.repeats {
        let mesh = surface.compute_frame(&frame)?;
        summary = serde_json::json!({
            "device": device.description(),
            "atoms": positions.len(),
            "grid": mesh.grid().shape(),
            "origin": mesh.grid().origin(),
            "slabs": mesh.slabs(),
            "vertices": mesh.vertex_count(),
            "triangles": mesh.triangle_count(),
            "area": mesh.area(),
            "volume": mesh.volume(),
            "memory_in_use": memory,
            "memory_in_use_with_frame": device.memory_in_use(),
        });
        for (name, time) in surface.timings() {
            stages.entry(name).or_default().push(1e6 * time.as_secs_f64());
        }
    }
    summary["micros"] = serde_json::json!(medians(walls));
    summary["stage_micros"] = serde_json::json!(medians(stages));
    println!("{summary}");

    if let Some(path) = &options.dump {
        let mut file = BufWriter::new(std::fs::File::create(path)?);
        surface.density(&positions)?.values.iter().try_for_each(|value| file.write_all(&value.to_le_bytes()))?;
        file.flush()?;
    }
    Ok(())
}
