//! Times energies by group, by atom and along an alchemical path against a plain energy evaluation, on a protein in water.
//!
//! `cargo run --release --example energies_speed -- BACKEND fast|exact FILE...`
//!
//! `resident` has the positions on the device and reuses the list. `new frame` copies them in and builds the list, as a
//! trajectory does. No forces are copied out.

use std::error::Error;
use std::time::{Duration, Instant};

use molkern::io::{self, Selection};
use molkern::{Alchemy, Device, Precision, Settings, Sums, Want};

const SPELL: Duration = Duration::from_millis(250);
/// In Å along each axis: more than any skin.
const JUMP: f64 = 2.0;

type Failure = Box<dyn Error>;
type Groups<'a> = &'a [&'a [usize]];
type Positions = Vec<[f64; 3]>;

/// The medians of a plain evaluation, which the other rows are divided by.
struct Table {
    frames: [Positions; 2],
    base: Option<[f64; 2]>,
}

impl Table {
    /// `work` gets new positions, or none to evaluate those that it has.
    fn row<P>(
        &mut self,
        name: &str,
        plan: &mut P,
        sums: Option<fn(&mut P) -> &mut Sums>,
        mut work: impl FnMut(&mut P, Option<&Positions>) -> molkern::Result<()>,
    ) -> Result<[f64; 2], Failure> {
        let mut frames = self.frames.iter().cycle();
        let new_frame = median_micros(|| work(plan, frames.next()))?;
        work(plan, Some(&self.frames[0]))?;
        let micros = [median_micros(|| work(plan, None))?, new_frame];
        let base = *self.base.get_or_insert(micros);
        print!("{name:44}");
        (0..2).for_each(|k| print!("{:10.1} {:5.2}x", micros[k], micros[k] / base[k]));
        if let Some(sums) = sums {
            sums(plan).time_stages(true);
            median_micros(|| work(plan, None))?;
            sums(plan).stage_times().iter().for_each(|(stage, micros)| print!("  {stage} {micros:.0}"));
            sums(plan).time_stages(false);
        }
        println!();
        Ok(micros)
    }
}

fn median_micros(mut work: impl FnMut() -> molkern::Result<()>) -> Result<f64, Failure> {
    work()?;
    let (mut samples, start) = (Vec::new(), Instant::now());
    while samples.len() < 5 || start.elapsed() < SPELL {
        let begun = Instant::now();
        work()?;
        samples.push(1e6 * begun.elapsed().as_secs_f64());
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[samples.len() / 2])
}

fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [backend, precision, files @ ..] = &arguments[..] else {
        return Err("usage: energies_speed BACKEND fast|exact FILE...".into());
    };
    let precision = match precision.as_str() {
        "fast" => Precision::Fast,
        "exact" => Precision::Exact,
        other => return Err(format!("{other:?} is not fast or exact").into()),
    };
    let (device, system) = (Device::open(backend)?, io::load(files)?);
    let (topology, positions, cell) = (&system.topology, &system.frames[0].positions, system.frames[0].cell.as_ref());
    let (settings, atoms): (Settings, _) =
        (system.force_field.default_settings(system.frames[0].cell.as_ref()).precision(precision), positions.len());
    let select = |text: &str| Ok::<_, Failure>(Selection::parse(text)?.select(&system.atoms, positions, cell)?);
    let (protein, water, all) = (select("protein")?, select("water")?, Vec::from_iter(0..atoms));
    let residues: Vec<_> =
        all.chunk_by(|&a, &b| system.atoms[a].residue_index == system.atoms[b].residue_index).collect();

    let moved = positions.iter().map(|position| position.map(|v| v + JUMP)).collect();
    let (mut table, mut frame) = (Table { frames: [positions.clone(), moved], base: None }, device.frame(atoms)?);
    println!("{}, {atoms} atoms, {} residues", device.description(), residues.len());
    println!("{:44}{:>17}{:>17}  stages, one after another", "µs", "resident", "new frame");

    let mut pairs = device.plan_nonbonded(topology, cell, &settings)?;
    let mut pme = device.plan_pme(topology.charges(), cell.ok_or("the system has no cell")?, &settings)?;
    table.row("plain energy", &mut device.sums(atoms)?, Some(|sums| sums), |sums, positions| {
        positions.map_or(Ok(()), |positions| frame.set(positions, cell))?;
        sums.enqueue(&frame, [&mut pairs, &mut pme], Want::ENERGY)?.finish().map(drop)
    })?;

    let (both, largest) =
        ([&protein[..], &water[..]], *residues.iter().max_by_key(|atoms| atoms.len()).ok_or("no atoms")?);
    let groups: [(&str, Groups, Groups); 4] = [
        ("protein and water, the whole matrix", &both, &both),
        ("protein against every residue", &both[..1], &residues),
        ("water against every residue", &both[1..], &residues),
        ("one residue against every residue", &[largest], &residues),
    ];
    for (name, rows, columns) in groups {
        let mut plan = device.plan_group_energies(topology, cell, &settings, rows, columns)?;
        table.row(name, &mut plan, Some(|plan| plan.sums_mut()), |plan, positions| {
            positions.map_or(Ok(()), |positions| frame.set(positions, cell))?;
            plan.compute_frame(&frame).map(drop)
        })?;
    }
    table.row("every atom", &mut device.plan_atom_energies(topology, cell, &settings)?, None, |plan, positions| {
        positions.map_or(Ok(()), |positions| frame.set(positions, cell))?;
        plan.compute_frame(&frame).map(drop)
    })?;

    let one = Alchemy::new().appearing(largest.iter().copied());
    let paths = [
        ("one residue", one.clone()),
        ("two, decoupled", one.vanishing(residues[residues.len() - 1].iter().copied()).decouple(true)),
        ("the protein", Alchemy::new().appearing(protein.iter().copied())),
    ];
    for (name, alchemy) in paths {
        let mut evaluator = device.plan_alchemy(topology, cell, &settings, &alchemy)?;
        let mut micros = Vec::new();
        for foreign in [0, 20] {
            evaluator.set_foreign_lambdas(&Vec::from_iter((0..foreign).map(|step| f64::from(step) / 19.0)))?;
            let name = format!("alchemy, {name}, {foreign} foreign λ");
            micros.push(table.row(&name, &mut evaluator, Some(|plan| plan.sums_mut()), |plan, positions| {
                match positions {
                    Some(positions) => plan.compute(positions, cell, 0.75, Want::ENERGY).map(drop),
                    None => plan.repeat(0.75, Want::ENERGY).map(drop),
                }
            })?);
        }
        println!("{:44}{:16.2}x{:16.2}x", "  20 over 0", micros[1][0] / micros[0][0], micros[1][1] / micros[0][1]);
    }
    Ok(())
}
