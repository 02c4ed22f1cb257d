//! The tables that alchemlyb and pymbar read.

use std::io::{self, Write};

use anyhow::Result;
use npyz::WriterBuilder;

use super::lambdas::States;
use super::options::Options;
use super::record::Record;
use crate::output::{self, Outputs};
use crate::units::{GAS_CONSTANT, KJ_PER_KCAL};
use crate::{console, usage};

pub const FORMATS: &[&str] = &["xvg", "npy"];

/// Grace's escapes for λ and Δ, by which readers find the columns.
const LAMBDA: &str = r"\xl\f{}";
const DELTA: &str = r"\xD\f{}";

/// Says before the run what would make a table useless after it.
pub fn check(outputs: &Outputs, options: &Options, states: &States) -> Result<()> {
    let named = |format: &str| outputs.own.iter().find(|path| output::extension(path) == format);
    if !states.lists_own() {
        let missing = format!("--lambda {} is not among --foreign-lambdas", states.own);
        if let Some(path) = named("npy") {
            let reason = "pymbar needs the same rows from every window, and the window's own among them";
            return Err(usage(format!("-o {}: {missing}; {reason}", path.display())));
        }
        if named("xvg").is_some() && !states.foreign.is_empty() {
            console::notice(format_args!("{missing}, so the .xvg file adds it; MBAR needs one list for all windows"));
        }
    }
    if options.temperature.is_none() && !outputs.own.is_empty() {
        console::notice(format_args!("the tables are for {} K; --temperature gives another", options.kelvin()));
    }
    if options.frame_time.is_none() && named("xvg").is_some() {
        console::notice("the .xvg file takes frames to be 1 ps apart; --frame-time gives another time");
    }
    Ok(())
}

pub fn stage(outputs: &mut Outputs, options: &Options, states: &States, records: &[Record]) -> Result<()> {
    for path in std::mem::take(&mut outputs.own) {
        outputs.stage(&path, |file| {
            let write = if output::extension(&path) == "xvg" { write_xvg } else { write_npy };
            Ok(write(file, options.kelvin(), states, records)?)
        })?;
    }
    Ok(())
}

/// The layout of GROMACS's dhdl.xvg. alchemlyb's MBAR sorts the windows by λ and takes the columns to be in that order.
/// It matches the two by equality, so each λ has all its digits.
fn write_xvg(file: &mut impl Write, kelvin: f64, states: &States, records: &[Record]) -> io::Result<()> {
    let (own, columns) = (states.own, states.sorted());
    let state = columns.partition_point(|column| column.0 < own);
    writeln!(file, "# Written by molkern {}. The energies are nonbonded only.", env!("CARGO_PKG_VERSION"))?;
    writeln!(file, "@    title \"dH/d{LAMBDA} and {DELTA}H\"\n@    xaxis  label \"Time (ps)\"")?;
    writeln!(file, "@    yaxis  label \"dH/d{LAMBDA} and {DELTA}H (kJ/mol)\"\n@TYPE xy")?;
    writeln!(file, "@ subtitle \"T = {kelvin} (K) {LAMBDA} state {state}: fep-lambda = {own:?}\"\n@ legend on")?;
    writeln!(file, "@ s0 legend \"Potential Energy (kJ/mol)\"\n@ s1 legend \"dH/d{LAMBDA} fep-lambda = {own:?}\"")?;
    for ((lambda, _), set) in columns.iter().zip(2..) {
        writeln!(file, "@ s{set} legend \"{DELTA}H {LAMBDA} to {lambda:?}\"")?;
    }
    for record in records {
        let total = record.total();
        write!(file, "{:?} {:?} {:?}", record.time, KJ_PER_KCAL * total, KJ_PER_KCAL * record.du_dlambda.total())?;
        for (_, place) in &columns {
            let difference = place.map_or(0.0, |place| record.foreign[place] - total);
            write!(file, " {:?}", KJ_PER_KCAL * difference)?;
        }
        writeln!(file)?;
    }
    Ok(())
}

/// U/kT as float64, of shape (foreign λ, frames).
fn write_npy(file: &mut impl Write, kelvin: f64, states: &States, records: &[Record]) -> io::Result<()> {
    let shape = [states.foreign.len(), records.len()].map(|size| size as u64);
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    let beta = KJ_PER_KCAL / (GAS_CONSTANT / 1e3 * kelvin);
    for place in 0..states.foreign.len() {
        writer.extend(records.iter().map(|record| beta * record.foreign[place]))?;
    }
    writer.finish()
}
