//! Where results go. A file appears whole or not at all, and never replaces an input.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::forces::Forces;
use crate::rdf::{curve, plot};
use crate::report::Report;
use crate::{console, usage};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Output")]
pub struct Options {
    /// Also write the result to a .csv or .json file, or an RDF to an .xvg file or an .svg plot; repeatable
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Print one JSON document instead of the table
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
enum Format {
    Csv,
    Json,
    Xvg,
    Svg,
    Forces,
}

/// Destinations that have been checked, so that a long run does not end on a mistyped path.
pub struct Outputs {
    /// That of the forces is the last.
    files: Vec<(PathBuf, Format)>,
    forces: Option<Forces>,
    json: bool,
}

impl Options {
    pub fn check(&self, inputs: &[PathBuf], forces: Option<&Path>) -> Result<Outputs> {
        self.check_formats(inputs, forces, false)
    }

    /// For a command whose report has curves.
    pub fn check_with_plots(&self, inputs: &[PathBuf]) -> Result<Outputs> {
        self.check_formats(inputs, None, true)
    }

    fn check_formats(&self, inputs: &[PathBuf], forces: Option<&Path>, plots: bool) -> Result<Outputs> {
        let allowed = if plots { ".csv, .json, .xvg or .svg" } else { ".csv or .json" };
        let mut wanted = Vec::new();
        for path in &self.output {
            match extension(path).as_str() {
                "csv" => wanted.push((path.as_path(), Format::Csv)),
                "json" => wanted.push((path, Format::Json)),
                "xvg" if plots => wanted.push((path, Format::Xvg)),
                "svg" if plots => wanted.push((path, Format::Svg)),
                _ => return Err(usage(format!("-o {}: the extension must be {allowed}", path.display()))),
            }
        }
        wanted.extend(forces.map(|path| (path, Format::Forces)));

        let inputs: Vec<_> = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut files = Vec::new();
        for (path, format) in wanted {
            let target = resolve(path).with_context(|| cannot_write(path))?;
            let mistake = if inputs.contains(&target) {
                "is an input, and would be replaced"
            } else if files.iter().any(|(other, _)| *other == target) {
                "is named twice as an output"
            } else if matches!(format, Format::Forces) && extension(path) != "npy" {
                "must have the extension .npy to hold forces"
            } else {
                temporary_beside(&target).with_context(|| cannot_write(path))?;
                files.push((target, format));
                continue;
            };
            return Err(usage(format!("{} {mistake}", path.display())));
        }
        let forces = files.last().filter(|_| forces.is_some());
        let forces =
            forces.map(|(path, _)| Forces::new(folder_of(path)).with_context(|| cannot_write(path))).transpose()?;
        Ok(Outputs { files, forces, json: self.json })
    }
}

impl Outputs {
    /// Adds a frame to the file of forces, if one was asked for.
    pub fn add_forces(&mut self, forces: &[[f64; 3]]) -> Result<()> {
        let Some((spool, (path, _))) = self.forces.as_mut().zip(self.files.last()) else { return Ok(()) };
        spool.add(forces).with_context(|| cannot_write(path))
    }

    /// Writes every file under another name, renames them all, and then prints.
    pub fn deliver(mut self, report: &Report) -> Result<()> {
        let mut stage = |target: &Path, format: Format| -> Result<NamedTempFile> {
            let file = temporary_beside(target)?;
            if let Ok(replaced) = target.metadata() {
                file.as_file().set_permissions(replaced.permissions())?;
            }
            let mut writer = BufWriter::new(file.as_file());
            match format {
                Format::Csv => report.write_csv(&mut writer)?,
                Format::Json => report.write_json(&mut writer)?,
                Format::Xvg => curve::write_xvg(&mut writer, &report.curves)?,
                Format::Svg => writer.write_all(plot::draw(&report.curves)?.as_bytes())?,
                Format::Forces => self.forces.iter_mut().try_for_each(|forces| forces.write_npy(&mut writer))?,
            }
            writer.into_inner().map_err(io::Error::from)?.sync_all()?;
            Ok(file)
        };
        let staged = self.files.iter().map(|(path, format)| stage(path, *format).with_context(|| cannot_write(path)));
        for (file, (path, _)) in staged.collect::<Result<Vec<_>>>()?.into_iter().zip(&self.files) {
            file.persist(path).map_err(io::Error::from).with_context(|| cannot_write(path))?;
        }
        if self.json { console::print_with(|stdout| report.write_json(stdout)) } else { console::print(&report.text) }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The one name of the file that writing to `path` would make or replace.
fn resolve(path: &Path) -> Result<PathBuf> {
    if let Ok(existing) = path.canonicalize() {
        ensure!(existing.is_file(), "it is not a regular file");
        ensure!(!existing.metadata()?.permissions().readonly(), "it is read-only");
        return Ok(existing);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // A link to a file that is yet to be made. A loop of links gives another kind of error, so this ends.
    if let Ok(link) = path.read_link() {
        ensure!(path.metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound), "it is a broken link");
        return resolve(&folder.join(link));
    }
    Ok(folder.canonicalize()?.join(path.file_name().context("it names no file")?))
}

/// Renaming is atomic only within one file system. The file is made as any other, not for its owner's eyes alone.
fn temporary_beside(target: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".molkern-").make_in(folder_of(target), |path| fs::File::create_new(path))
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}
