//! Times an engine's steps on its own memory and stream: `cargo run --release --example steps_speed -- --help`
//!
//! It runs dynamics once, keeps a frame every 2 fs on the device, and plays those forwards and backwards. So the list is
//! rebuilt and pruned as often as in a real run, and the times include that.
// The library takes a stream and memory on a device as raw addresses.
#![allow(unsafe_code)]

#[allow(dead_code, reason = "another example uses the rest")]
mod dynamics;

use std::sync::Arc;
use std::time::Instant;

use clap::Parser;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr};
use molkern::demo::{SaltWater, salt_water};
use molkern::{
    Device, DeviceVectors, DeviceVectorsMut, Evaluator, Settings, Stream, TabulatedPotential, Topology, Want,
};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const ROUNDS: usize = 5;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "cuda"])]
    backend: String,
    /// The least number of atoms
    #[arg(long, default_value_t = 96_000)]
    atoms: usize,
    #[arg(long, default_value_t = 9.0)]
    cutoff: f64,
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u16).range(2..))]
    frames: u16,
    /// Any of `waits`, `fast`, `slow`, `field`, `tables`, `fixed`, `skin=Å` and `inner=Å`, joined by commas, or `plain`
    #[arg(default_value = "plain")]
    variants: Vec<String>,
}

/// The frames in f32, and then room for forces.
struct Engine {
    atoms: usize,
    frames: usize,
    host: Vec<f32>,
    cuda: Option<(Arc<CudaStream>, CudaSlice<f32>)>,
}

impl Engine {
    fn rows(&mut self, index: usize) -> *mut f32 {
        let address = self.cuda.as_ref().map(|(stream, copy)| copy.device_ptr(stream).0 as usize);
        address
            .map_or(self.host.as_mut_ptr(), std::ptr::with_exposed_provenance_mut)
            .wrapping_add(3 * self.atoms * index)
    }

    /// The mean microseconds of a step, there and back.
    fn round(&mut self, evaluator: &mut Evaluator, system: &SaltWater, want: Want, waits: bool) -> Outcome<f64> {
        // SAFETY: the stream belongs to the same device, and lives as long as the engine.
        let stream =
            self.cuda.as_ref().map_or(Stream::DEFAULT, |cuda| unsafe { Stream::from_raw(cuda.0.cu_stream().cast()) });
        // SAFETY: these rows and those below lie on the device, and the round waits for its steps.
        let forces = unsafe { DeviceVectorsMut::new(self.rows(self.frames), self.atoms) };
        let (cell, start) = (Some(&system.cell), Instant::now());
        for frame in (1..self.frames).chain((0..self.frames - 1).rev()) {
            // SAFETY: as above.
            let positions = unsafe { DeviceVectors::new(self.rows(frame), self.atoms) };
            if waits {
                evaluator.compute_on_device(positions, cell, want, forces, stream)?;
            } else {
                evaluator.enqueue(positions, cell, want, forces, stream)?;
            }
        }
        evaluator.finish()?;
        Ok(1e6 * start.elapsed().as_secs_f64() / (2 * self.frames - 2) as f64)
    }
}

/// Replaces all Lennard-Jones by tables of itself.
fn tabulated(topology: &Topology, cutoff: f64) -> Outcome<Topology> {
    let (lj, mut builder) = (topology.lj_table(), topology.clone().into_builder());
    for [a, b] in (0..lj.types()).flat_map(|a| (a..lj.types()).map(move |b| [a, b])) {
        let Some(pair) = lj.get(a, b).filter(|pair| pair.a > 0.0) else { continue };
        let distances = (0..=1000).map(|point| 1.0 + (cutoff - 1.0) * f64::from(point) / 1000.0);
        let energies: Vec<f64> = distances.map(|r| pair.a / r.powi(12) - pair.b / r.powi(6)).collect();
        builder = builder.tabulated([a, b], TabulatedPotential::from_energies(1.0, cutoff, energies)?);
    }
    Ok(builder.build()?)
}

fn time_variant(device: &Device, system: &SaltWater, engine: &mut Engine, cutoff: f64, variant: &str) -> Outcome<()> {
    let (mut topology, mut settings, mut want, mut waits) =
        (system.topology.clone(), Settings::new(cutoff), Want::FORCES, false);
    for word in variant.split(',') {
        match word.split_once('=').unwrap_or((word, "")) {
            ("plain", "") => {}
            ("waits", "") => waits = true,
            ("fast", "") => want = want | Want::FAST_PART,
            ("slow", "") => want = want | Want::SLOW_PART,
            ("field", "") => settings = settings.reaction_field(78.3),
            ("tables", "") => topology = tabulated(&topology, cutoff)?,
            // Whole tiles of the box.
            ("fixed", "") => topology = topology.into_builder().fixed(0..engine.atoms * 3 / 4).build()?,
            ("skin", skin) => settings = settings.skin(skin.parse()?),
            ("inner", skin) => settings = settings.inner_skin(skin.parse()?),
            _ => return Err(format!("{word:?} is no variant").into()),
        }
    }
    let mut evaluator = device.plan_energy(&topology, Some(&system.cell), &settings)?;
    let mut micros =
        (0..ROUNDS).map(|_| engine.round(&mut evaluator, system, want, waits)).collect::<Outcome<Vec<_>>>()?;
    micros.sort_by(f64::total_cmp);
    let (list, steps) = (evaluator.list_statistics()?, (ROUNDS * (2 * engine.frames - 2)) as f64);
    let [builds, prunings] = [list.builds, list.prunings].map(|count| 100.0 * count as f64 / steps);
    let share = 100.0 * list.share_in_range();
    println!("{variant:28}{:10.1}{builds:10.1}{prunings:10.1}{share:10.1}", micros[ROUNDS / 2]);
    Ok(())
}

fn main() -> Outcome<()> {
    let options = Options::parse();
    let (device, system) = (Device::open(&options.backend)?, salt_water(options.atoms)?);
    let evaluator = device.plan_energy(&system.topology, Some(&system.cell), &Settings::new(options.cutoff))?;
    let mut dynamics = dynamics::Dynamics::new(&system, evaluator, 2)?;
    let mut engine =
        Engine { atoms: system.positions.len(), frames: options.frames.into(), host: Vec::new(), cuda: None };
    for _ in 0..=engine.frames {
        dynamics.advance()?;
        engine.host.extend(dynamics.positions.as_flattened().iter().map(|&value| value as f32));
    }
    if options.backend == "cuda" {
        let stream = CudaContext::new(0)?.new_stream()?;
        engine.cuda = Some((stream.clone(), stream.clone_htod(&engine.host)?));
    }
    println!("{} atoms at {} Å on {}", engine.atoms, options.cutoff, device.description());
    println!("{:28}{:>10}{:>10}{:>10}{:>10}", "", "µs", "% built", "% pruned", "% in range");
    options.variants.iter().try_for_each(|variant| time_variant(&device, &system, &mut engine, options.cutoff, variant))
}
