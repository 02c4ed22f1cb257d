//! Times calls on positions that lie on the device, and prints their median microseconds as JSON.
//! `benches/python_calls.py` runs this, and makes the same calls from Python.
//!
//! `cargo run --release --example calls_speed -- --backend cuda --atoms 24000`
// The library takes positions on a device as a raw address.
#![allow(unsafe_code)]

mod on_cuda;

use std::error::Error;
use std::time::{Duration, Instant};

use clap::Parser;
use molkern::demo::salt_water;
use molkern::{
    Boundary, Device, DeviceVectors, DeviceVectorsMut, NeighborSettings, NeighborSystem, RdfBins, RdfPairs, Settings,
    Stream, SurfaceSettings, Want,
};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

const SPELL: Duration = Duration::from_millis(200);
/// The calls between two waits, which are not timed.
const BURST: usize = 10;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "cuda"])]
    backend: String,
    #[arg(long, default_value_t = 1)]
    atoms: usize,
}

/// The median time of `call`. The first burst warms up.
fn time<P>(mut plan: P, mut call: impl FnMut(&mut P) -> molkern::Result<()>, wait: impl Fn(&mut P)) -> Outcome<f64> {
    let mut burst = || {
        let mut timed = || {
            let begun = Instant::now();
            call(&mut plan).map(|()| 1e6 * begun.elapsed().as_secs_f64())
        };
        let times: molkern::Result<Vec<_>> = (0..BURST).map(|_| timed()).collect();
        wait(&mut plan);
        times
    };
    burst()?;
    let (mut samples, start) = (Vec::new(), Instant::now());
    while start.elapsed() < SPELL {
        samples.extend(burst()?);
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[samples.len() / 2])
}

fn main() -> Outcome<()> {
    let options = Options::parse();
    let (device, system) = (Device::open(&options.backend)?, salt_water(options.atoms)?);
    let (atoms, cell, stream) = (system.positions.len(), Some(&system.cell), Stream::DEFAULT);
    let mut values = system.positions.concat().repeat(2);
    let copy = (options.backend == "cuda").then(|| on_cuda::copy_to_cuda(&values)).transpose()?;
    let first = copy.as_ref().map_or(values.as_mut_ptr(), |(_, address)| *address);
    // SAFETY: both halves lie on the device, and outlive every call.
    let (positions, forces) =
        unsafe { (DeviceVectors::new(first, atoms), DeviceVectorsMut::new(first.wrapping_add(3 * atoms), atoms)) };

    let evaluator = || device.plan_energy(&system.topology, cell, &Settings::new(9.0));
    let compute = time(
        evaluator()?,
        |plan| plan.compute_on_device(positions, cell, Want::ENERGY, forces, stream).map(drop),
        |_| {},
    )?;
    let enqueue = time(
        evaluator()?,
        |plan| plan.enqueue(positions, cell, Want::FORCES, forces, stream),
        |plan| drop(plan.finish()),
    )?;

    let (search, systems) =
        (device.plan_neighbors(&NeighborSettings::new(5.0))?, [NeighborSystem::new(atoms, Boundary::of_cell(cell)?)]);
    let pairs = time(search, |plan| plan.compute_on_device(positions, &systems, stream).map(drop), |_| {})?;

    let all: Vec<_> = (0..atoms).collect();
    let (histogram, selection) = (device.plan_rdf(&RdfBins::new(0.0, 10.0, 200)?)?, RdfPairs::new(&all, &all)?);
    let add = |plan: &mut molkern::Rdf| plan.add_on_device(positions, cell, &selection, stream);
    let rdf = time(histogram, |plan| add(plan).and_then(|()| plan.result().map(drop)), |_| {})?;

    let plan = device.plan_surface(&vec![1.5; atoms], &SurfaceSettings::new())?;
    let surface = time(plan, |plan| plan.compute_on_device(positions, stream).map(drop), |_| {})?;
    let times =
        serde_json::json!({"compute": compute, "enqueue": enqueue, "pairs": pairs, "rdf": rdf, "surface": surface});
    println!("{times}");
    Ok(())
}
