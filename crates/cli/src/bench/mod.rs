//! `molkern bench`.

mod arrays;
mod workload;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use molkern::{Error, SurfaceSettings};
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::input::Input;
use crate::output::Outputs;
use crate::report::Report;
use crate::stream::Readers;
use crate::{Job, console, parse, plain, rdf, room, surface, usage};
pub use workload::Workload;

const OUTPUTS: &str = "\
Outputs, by the extension of -o:
  .csv     the times
  .json    the times, the memory and all settings";

#[derive(clap::Args)]
#[command(after_help = OUTPUTS)]
pub struct Options {
    /// The files of one system, as for `energy`, or one .npz file of arrays [default: built-in salt water]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The least number of atoms of each built-in system, such as 24k,96k,1M
    #[arg(long, value_name = "N,...", default_value = "24k,96k", value_delimiter = ',')]
    #[arg(value_parser = parse::atom_count, conflicts_with_all = ["files", "cell", "frames"])]
    atoms: Vec<usize>,
    /// The time to spend on each system; every timing still takes at least five samples
    #[arg(long, default_value_t = 1.0, value_parser = parse::seconds)]
    seconds: f64,
    #[command(flatten)]
    job: Job,
}

pub fn run(options: &Options) -> Result<()> {
    if options.job.forces.is_some() && options.files.is_empty() && options.atoms.len() > 1 {
        return Err(usage("--forces needs a single system: give files, or one size with --atoms"));
    }
    let mut outputs = options.job.check_outputs(&options.files, &[])?;
    let backend = options.job.common.backend.open_one()?;
    let mut report = Report::new(&backend, json!({"seconds": options.seconds}));
    report.labelled("Backend", backend.describe());
    let mut systems = Vec::new();
    if let Some(first) = options.files.first() {
        systems.push(measure(options, &backend, &stem(first), &load(options)?, &mut report, &mut outputs)?);
    } else {
        // Smallest first, so that the process's peak memory is that of the latest system.
        let mut sizes = options.atoms.clone();
        sizes.sort_unstable();
        for atoms in sizes {
            let input = Input::from(room::salt_water(atoms)?);
            let name = format!("salt_water_{}", input.topology.atoms());
            systems.push(measure(options, &backend, &name, &input, &mut report, &mut outputs)?);
        }
    }
    // A value that differs between systems, as a derived grid does, is found under each.
    for (key, value) in systems[0]["settings"].as_object().into_iter().flatten() {
        if systems.iter().all(|system| system["settings"][key] == *value) {
            report.json["settings"][key] = value.clone();
        }
    }
    report.json["systems"] = json!(systems);
    report.json["rows"] = json!(report.rows);
    outputs.deliver(&report)
}

fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').find(|part| !part.is_empty()).unwrap_or_default().to_owned()
}

fn load(options: &Options) -> Result<Input> {
    match options.files.iter().find(|path| arrays::is_archive(path)) {
        None => Ok(options.job.input.open_with_force_field(&options.files, Readers::ONE)?.0),
        Some(path) if options.files.len() == 1 => {
            options.job.input.apply(arrays::read(path).with_context(|| path.display().to_string())?)
        }
        Some(path) => Err(usage(format!("{} holds a whole system, so it must be the only file", path.display()))),
    }
}

/// Adds one system's timings to the report, and returns its entry of `systems`.
fn measure(
    options: &Options,
    backend: &Backend,
    name: &str,
    input: &Input,
    report: &mut Report,
    outputs: &mut Outputs,
) -> Result<Value> {
    let settings = options.job.settings.settings_for(input)?.precision(backend.precision.into());
    let locate = |error| input.locate(input.first.index, error);
    let mut workload = Workload::new(backend.device(), input, &settings).map_err(locate)?;
    let mut timings = workload.time_all(0.75 * options.seconds).map_err(locate)?;
    let (source, bytes) = match backend.device().memory_in_use() {
        Some(bytes) => ("device", Some(bytes)),
        None => ("peak_rss", peak_resident_bytes()),
    };
    let atoms = input.topology.atoms();
    let bytes_per_atom = bytes.filter(|_| atoms > 0).map(|bytes| bytes as f64 / atoms as f64);
    if options.job.forces.is_some() {
        outputs.add_forces(&workload.forces()?)?;
    }
    // This comes after the memory is measured, which is that of the forces alone.
    if atoms > 1 {
        let bins = rdf::bins::Options::default().bins(input.first.cell.as_ref())?;
        timings.push(("rdf", workload::time_rdf(backend.device(), &input.first, &bins, 0.1 * options.seconds)?));
    }
    let mut timings: Vec<_> = timings.into_iter().map(|(stage, micros)| (stage.to_owned(), micros)).collect();
    let surface_settings = SurfaceSettings::new().precision(backend.precision.into());
    match workload::time_surface(backend.device(), &input.first, &surface_settings, 0.15 * options.seconds) {
        Err(error @ Error::GridTooLarge { .. }) => console::notice(format_args!("the surface is not timed: {error}")),
        outcome => timings.extend(outcome.map_err(locate)?),
    }
    report.json["settings"]["surface"] = json!({"radius": workload::SURFACE_RADIUS});
    surface::settings::record(&mut report.json["settings"]["surface"], &surface_settings.resolve()?);

    report.line(format!("\n{}", plain::line(name)));
    report.describe(input, workload.settings());
    if let Some(bytes) = bytes_per_atom {
        let scope = if source == "device" { "held by the backend" } else { "at the peak of the whole process" };
        report.labelled("Memory", format!("{bytes:.0} bytes per atom {scope}"));
    }
    for (stage, micros) in timings {
        report.line(format!("  {stage:<22}{micros:>12.1} µs"));
        report.rows.push(json!({"system": name, "stage": stage, "micros": micros}));
    }
    let mut used = options.job.settings.to_json(workload.settings());
    options.job.input.record(&mut used, input.first.cell);
    Ok(json!({
        "system": name,
        "atoms": atoms,
        "settings": used,
        "bytes_per_atom": bytes_per_atom,
        "memory_source": bytes_per_atom.map(|_| source),
    }))
}

/// Only Linux reports it this way.
fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(1024 * kibibytes.parse::<u64>().ok()?)
}
