//! Where results go. A file appears whole or not at all, and never replaces an input.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use npyz::WriterBuilder;
use tempfile::NamedTempFile;

use crate::report::Report;
use crate::{console, usage};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Output")]
pub struct Options {
    /// Also write the result to a .csv or .json file; repeatable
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
    Forces,
}

/// Destinations that have been checked, so that a long run does not end on a mistyped path.
pub struct Outputs {
    files: Vec<(PathBuf, Format)>,
    json: bool,
}

impl Options {
    pub fn check(&self, inputs: &[PathBuf], forces: Option<&Path>) -> Result<Outputs> {
        let mut wanted = Vec::new();
        for path in &self.output {
            match extension(path).as_str() {
                "csv" => wanted.push((path.as_path(), Format::Csv)),
                "json" => wanted.push((path, Format::Json)),
                _ => return Err(usage(format!("-o {}: the extension must be .csv or .json", path.display()))),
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
        Ok(Outputs { files, json: self.json })
    }
}

impl Outputs {
    /// Writes every file under another name, renames them all, and then prints.
    pub fn deliver(self, report: &Report) -> Result<()> {
        let json = format!("{:#}\n", report.json);
        let stage = |target: &Path, format: Format| -> Result<NamedTempFile> {
            let mut file = temporary_beside(target)?;
            let writer = file.as_file_mut();
            if let Ok(replaced) = target.metadata() {
                writer.set_permissions(replaced.permissions())?;
            }
            match format {
                Format::Csv => writer.write_all(report.to_csv().as_bytes())?,
                Format::Json => writer.write_all(json.as_bytes())?,
                Format::Forces => write_forces(writer, &report.forces)?,
            }
            writer.sync_all()?;
            Ok(file)
        };
        let staged = self.files.iter().map(|(path, format)| stage(path, *format).with_context(|| cannot_write(path)));
        for (file, (path, _)) in staged.collect::<Result<Vec<_>>>()?.into_iter().zip(&self.files) {
            file.persist(path).map_err(io::Error::from).with_context(|| cannot_write(path))?;
        }
        console::print(if self.json { &json } else { &report.text })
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
    let folder = target.parent().unwrap_or(target);
    tempfile::Builder::new().prefix(".molkern-").make_in(folder, |path| fs::File::create_new(path))
}

/// Writes float64 of shape (atoms, 3), with a leading axis if there are several frames.
fn write_forces(file: &mut fs::File, frames: &[Vec<[f64; 3]>]) -> io::Result<()> {
    let shape = [frames.len(), frames.first().map_or(0, Vec::len), 3].map(|size| size as u64);
    let shape = if frames.len() == 1 { &shape[1..] } else { &shape };
    let mut buffered = BufWriter::new(file);
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(shape).writer(&mut buffered).begin_nd()?;
    writer.extend(frames.iter().flat_map(|forces| forces.as_flattened()).copied())?;
    writer.finish()?;
    buffered.flush()
}
