//! Times evaluations of one frame.

use std::time::Instant;

use molkern::{
    Device, DeviceFrame, Nonbonded, Pme, RdfBins, RdfPairs, ResolvedSettings, Result, Settings, Sums, SurfaceSettings,
    Want,
};

use crate::input::{self, Input};

const MIN_SAMPLES: usize = 5;
/// The stages that run only when the list is built.
const BUILD_STAGES: [&str; 2] = ["sort", "search"];

/// Benchmarks have no elements, so every atom gets this radius, in Å.
pub const SURFACE_RADIUS: f64 = 1.5;

/// A name and its median microseconds.
type Timing = (&'static str, f64);

/// Plans, with the first frame of an input already on the device.
pub struct Workload<'a> {
    source: &'a input::FirstFrame,
    frame: DeviceFrame,
    sums: Sums,
    pairs: Nonbonded,
    pme: Option<Pme>,
}

impl<'a> Workload<'a> {
    /// Plans, and evaluates once to build the list and load the kernels.
    pub fn new(device: &Device, input: &'a Input, settings: &Settings) -> Result<Self> {
        let (topology, source) = (&input.topology, &input.first);
        let pairs = device.plan_nonbonded(topology, source.cell.as_ref(), settings)?;
        let meshed = source.cell.filter(|_| pairs.settings().mesh.is_some());
        let mut workload = Self {
            source,
            frame: device.frame(topology.atoms())?,
            sums: device.sums(topology.atoms())?,
            pairs,
            pme: meshed.map(|cell| device.plan_pme(topology.charges(), &cell, settings)).transpose()?,
        };
        workload.upload()?;
        workload.evaluate(Want::FORCES)?;
        Ok(workload)
    }

    pub fn settings(&self) -> &ResolvedSettings {
        self.pairs.settings()
    }

    /// The forces of the evaluation that [`Self::time_whole`] times.
    pub fn forces(&mut self) -> Result<Vec<[f64; 3]>> {
        let mut forces = vec![[0.0; 3]; self.source.positions.len()];
        self.evaluate(Want::FORCES)?;
        self.sums.read_forces(&mut forces)?;
        Ok(forces)
    }

    /// Microseconds for forces alone, with the list reused.
    pub fn time_whole(&mut self, seconds: f64) -> Result<f64> {
        median_micros(seconds, || self.evaluate(Want::FORCES))
    }

    /// Times each kind of whole evaluation, and then the stages.
    pub fn time_all(&mut self, seconds: f64) -> Result<Vec<Timing>> {
        let mut forces = self.forces()?;
        let mut timings = vec![
            ("whole", self.time_whole(0.3 * seconds)?),
            ("whole_rebuilt", median_micros(0.2 * seconds, || self.rebuild_and_evaluate())?),
            ("whole_energy_virial", median_micros(0.15 * seconds, || self.evaluate(Want::ENERGY | Want::VIRIAL))?),
            ("whole_with_copies", median_micros(0.15 * seconds, || self.evaluate_with_copies(&mut forces))?),
        ];
        let rebuilt = self.time_stages(0.1 * seconds, Self::rebuild_and_evaluate)?;
        let reused = self.time_stages(0.1 * seconds, |workload| workload.evaluate(Want::FORCES))?;
        timings.extend(rebuilt.into_iter().filter(|(stage, _)| BUILD_STAGES.contains(stage)));
        timings.extend(reused.into_iter().filter(|(stage, _)| !BUILD_STAGES.contains(stage)));
        Ok(timings)
    }

    fn time_stages(&mut self, seconds: f64, evaluate: fn(&mut Self) -> Result<()>) -> Result<Vec<Timing>> {
        self.sums.time_stages(true);
        let samples = sample(seconds, || evaluate(self).map(|()| self.sums.stage_times().to_vec()));
        self.sums.time_stages(false);
        Ok(median_of_each(&samples?))
    }

    fn upload(&mut self) -> Result<()> {
        self.frame.set(&self.source.positions, self.source.cell.as_ref())
    }

    fn evaluate(&mut self, want: Want) -> Result<()> {
        match &mut self.pme {
            Some(pme) => self.sums.enqueue(&self.frame, [&mut self.pairs, pme], want)?.finish()?,
            None => self.sums.enqueue(&self.frame, [&mut self.pairs], want)?.finish()?,
        };
        Ok(())
    }

    fn rebuild_and_evaluate(&mut self) -> Result<()> {
        self.pairs.list_mut().invalidate();
        self.evaluate(Want::FORCES)
    }

    fn evaluate_with_copies(&mut self, forces: &mut [[f64; 3]]) -> Result<()> {
        self.upload()?;
        self.evaluate(Want::FORCES)?;
        self.sums.read_forces(forces)
    }
}

/// Microseconds for the RDF of all atoms in one frame, with positions copied in and the result copied out.
pub fn time_rdf(device: &Device, frame: &input::FirstFrame, bins: &RdfBins, seconds: f64) -> Result<f64> {
    let all: Vec<_> = (0..frame.positions.len()).collect();
    let (pairs, mut rdf) = (RdfPairs::new(&all, &all)?, device.plan_rdf(bins)?);
    median_micros(seconds, || {
        rdf.add(&frame.positions, frame.cell.as_ref(), &pairs)?;
        rdf.result().map(drop)
    })
}

/// Times the surface of all atoms in one frame, whole and then by stage.
pub fn time_surface(
    device: &Device,
    source: &input::FirstFrame,
    settings: &SurfaceSettings,
    seconds: f64,
) -> Result<Vec<(String, f64)>> {
    let positions = &source.positions;
    let mut surface = device.plan_surface(&vec![SURFACE_RADIUS; positions.len()], settings)?;
    let mut frame = device.frame(positions.len())?;
    frame.set(positions, None)?;
    let whole = median_micros(0.4 * seconds, || surface.compute_frame(&frame).map(drop))?;
    let with_copies = median_micros(0.3 * seconds, || surface.compute(positions)?.download().map(drop))?;
    surface.set_timed(true);
    let samples = sample(0.3 * seconds, || {
        surface.compute_frame(&frame)?;
        Ok(surface.timings().into_iter().map(|(stage, time)| (stage, 1e6 * time.as_secs_f64())).collect())
    })?;
    let stages = median_of_each(&samples).into_iter().map(|(stage, micros)| (format!("surface_{stage}"), micros));
    Ok([("surface".into(), whole), ("surface_with_copies".into(), with_copies)].into_iter().chain(stages).collect())
}

/// Takes samples for about `seconds`. One more goes first and is dropped, as it may compile a kernel.
fn sample<T>(seconds: f64, mut take: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    take()?;
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < MIN_SAMPLES || start.elapsed().as_secs_f64() < seconds {
        samples.push(take()?);
    }
    Ok(samples)
}

fn median_micros(seconds: f64, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let samples = sample(seconds, || {
        let start = Instant::now();
        work().map(|()| 1e6 * start.elapsed().as_secs_f64())
    });
    samples.map(median)
}

fn median_of_each(samples: &[Vec<Timing>]) -> Vec<Timing> {
    let of_stage = |stage| samples.iter().flatten().filter(|timing| timing.0 == stage).map(|timing| timing.1).collect();
    samples[0].iter().map(|&(stage, _)| (stage, median(of_stage(stage)))).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    0.5 * (values[(values.len() - 1) / 2] + values[values.len() / 2])
}
