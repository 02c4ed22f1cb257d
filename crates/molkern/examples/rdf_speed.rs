//! Times the RDF of one selection in a file's first frame, and prints a line of JSON. `benches/rdf.py` runs this.
//!
//! `cargo run --release --example rdf_speed -- BACKEND FILE SELECTION R_MAX BINS`

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, Instant};

use molkern::io::{self, FrameSlice, Selection};
use molkern::{Device, RdfBins, RdfPairs};

const SPELL: Duration = Duration::from_millis(300);
const LEAST_SAMPLES: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [backend, file, selection, r_max, bins] = &arguments[..] else {
        return Err("usage: rdf_speed BACKEND FILE SELECTION R_MAX BINS".into());
    };
    let run = io::open([file])?;
    let frame = run.frames(FrameSlice::ALL, 0).next().ok_or("the file has no frame")??;
    let (positions, cell) = (&frame.positions, frame.cell.as_ref());
    let atoms = Selection::parse(selection)?.select(run.atoms(), positions, cell)?;
    let pairs = RdfPairs::new(&atoms, &atoms)?;
    let mut rdf = Device::open(backend)?.plan_rdf(&RdfBins::new(0.0, r_max.parse()?, bins.parse()?)?)?;
    rdf.add(positions, cell, &pairs)?;
    let counts = rdf.result()?.counts().to_vec();

    let (mut samples, start) = (BTreeMap::<&str, Vec<f64>>::new(), Instant::now());
    for sample in 0.. {
        let mut times = BTreeMap::<&str, f64>::new();
        for (stage, micros) in rdf.add_timed(positions, cell, &pairs)? {
            *times.entry(stage.name()).or_default() += micros;
        }
        let begun = Instant::now();
        rdf.add(positions, cell, &pairs)?;
        rdf.result()?;
        times.insert("alone", 1e6 * begun.elapsed().as_secs_f64());
        times.into_iter().for_each(|(name, micros)| samples.entry(name).or_default().push(micros));
        if sample >= LEAST_SAMPLES && start.elapsed() > SPELL {
            break;
        }
    }

    let (mut frames, start) = (0, Instant::now());
    while frames < LEAST_SAMPLES || start.elapsed() < SPELL {
        rdf.add(positions, cell, &pairs)?;
        frames += 1;
    }
    rdf.result()?;
    samples.insert("in_a_run", vec![1e6 * start.elapsed().as_secs_f64() / frames as f64]);

    let median = |(name, mut values): (&str, Vec<f64>)| {
        values.sort_by(f64::total_cmp);
        format!("{name:?}: {:.1}", values[values.len() / 2])
    };
    let micros: Vec<_> = samples.into_iter().map(median).collect();
    println!("{{\"micros\": {{{}}}, \"counts\": {counts:?}}}", micros.join(", "));
    Ok(())
}
