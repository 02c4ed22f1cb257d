//! Where results go. A file appears whole or not at all, and never replaces an input.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::atom_array::AtomArray;
use crate::rdf::{curve, plot};
use crate::report::Report;
use crate::staging::{self, Staged, folder_of};
use crate::{console, signals, team, usage};

/// The extensions for a report that has curves.
pub const PLOTS: &[&str] = &["xvg", "svg"];

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Output")]
pub struct Options {
    /// Write a file, whose extension chooses among the outputs below; repeatable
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
    /// Those that the command writes itself, through [`Self::stage`], as the user named them.
    pub own: Vec<PathBuf>,
    inputs: Vec<PathBuf>,
    /// Every destination, so that none is named twice.
    targets: Vec<PathBuf>,
    /// Whole files under temporary names.
    staged: Vec<Staged>,
    forces: Option<AtomArray>,
    json: bool,
}

impl Options {
    /// `extensions` are the formats beside `.csv` and `.json`. The command must write all but those of [`PLOTS`] itself.
    pub fn check_with(&self, inputs: &[PathBuf], extensions: &[&str]) -> Result<Outputs> {
        self.check_formats(inputs, None, extensions, &[])
    }

    /// For a command that itself writes the files with the extensions `own`, even if a report could.
    pub fn check_own(&self, inputs: &[PathBuf], forces: Option<&Path>, own: &[&str]) -> Result<Outputs> {
        let more: Vec<_> = own.iter().copied().filter(|&extension| extension != "csv").collect();
        self.check_formats(inputs, forces, &more, own)
    }

    fn check_formats(&self, inputs: &[PathBuf], forces: Option<&Path>, more: &[&str], own: &[&str]) -> Result<Outputs> {
        let allowed = [&["csv", "json"], more].concat();
        let mut wanted = Vec::new();
        for path in &self.output {
            let format = match extension(path).as_str() {
                other if !allowed.contains(&other) => {
                    let (others, last) = (allowed[..allowed.len() - 1].join(", ."), allowed[allowed.len() - 1]);
                    return Err(usage(format!("-o {}: the extension must be .{others} or .{last}", path.display())));
                }
                other if own.contains(&other) => None,
                "csv" => Some(Format::Csv),
                "json" => Some(Format::Json),
                "xvg" => Some(Format::Xvg),
                "svg" => Some(Format::Svg),
                _ => None,
            };
            wanted.push((path.as_path(), format));
        }

        let mut outputs = Outputs {
            files: Vec::new(),
            own: Vec::new(),
            inputs: inputs.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            targets: Vec::new(),
            staged: Vec::new(),
            forces: None,
            json: self.json,
        };
        for (path, format) in wanted {
            outputs.claim(path)?;
            match format {
                Some(format) => outputs.files.push((path.to_owned(), format)),
                None => outputs.own.push(path.to_owned()),
            }
        }
        if let Some(path) = forces {
            outputs.reserve(path, "npy", "forces")?;
            outputs.forces = Some(AtomArray::new(spool_beside(path)?));
            outputs.files.push((path.to_owned(), Format::Forces));
        }
        Ok(outputs)
    }
}

impl Outputs {
    /// Checks a destination that an option of its own names.
    pub fn reserve(&mut self, path: &Path, format: &str, content: &str) -> Result<()> {
        self.claim(path)?;
        if extension(path) != format {
            return Err(usage(format!("{} must have the extension .{format} to hold {content}", path.display())));
        }
        Ok(())
    }

    /// Only the leader writes, and other ranks may not even see its folders.
    fn claim(&mut self, path: &Path) -> Result<()> {
        if !team::is_leader() {
            return Ok(());
        }
        let target = target_of(path, &self.inputs)?;
        if self.targets.contains(&target) {
            return Err(usage(format!("{} is named twice as an output", path.display())));
        }
        Staged::beside(&target).with_context(|| cannot_write(path))?;
        self.targets.push(target);
        Ok(())
    }

    pub fn has_json(&self) -> bool {
        self.json || self.files.iter().any(|(_, format)| matches!(format, Format::Json))
    }

    /// Where large temporary files belong: on the disk of the results, if any are written.
    pub fn spool_folder(&self) -> PathBuf {
        self.targets.first().map_or_else(std::env::temp_dir, |target| folder_of(target).to_owned())
    }

    /// Adds a frame to the file of forces, if one was asked for.
    pub fn add_forces(&mut self, forces: &[[f64; 3]]) -> Result<()> {
        let Some((spool, (path, _))) = self.forces.as_mut().zip(self.files.last()) else { return Ok(()) };
        spool.add(forces).with_context(|| cannot_write(path))
    }

    /// Writes a file under another name. It vanishes unless it is published.
    pub fn stage(&mut self, path: &Path, write: impl FnOnce(&mut BufWriter<&fs::File>) -> Result<()>) -> Result<()> {
        let target = target_of(path, &self.inputs)?;
        self.staged.push(write_beside(&target, write).with_context(|| cannot_write(path))?);
        Ok(())
    }

    /// Publishes before the run has ended, unless that would replace a result of an earlier one.
    pub fn publish_if_new(&mut self) -> Result<()> {
        if self.staged.iter().any(|file| file.target.exists()) { Ok(()) } else { self.publish() }
    }

    fn publish(&mut self) -> Result<()> {
        signals::end_if_caught();
        let files = std::mem::take(&mut self.staged);
        staging::publish(&files).map_err(|(target, error)| anyhow::Error::new(error).context(cannot_write(target)))
    }

    /// Stages the report's files, publishes them all, and then prints.
    pub fn deliver(mut self, report: &Report) -> Result<()> {
        let mut forces = self.forces.take();
        for (path, format) in std::mem::take(&mut self.files) {
            self.stage(&path, |file| {
                match format {
                    Format::Csv => report.write_csv(file)?,
                    Format::Json => report.write_json(file)?,
                    Format::Xvg => curve::write_xvg(file, &report.curves)?,
                    Format::Svg => file.write_all(plot::draw(&report.curves)?.as_bytes())?,
                    Format::Forces => forces.iter_mut().try_for_each(|forces| forces.write_npy(file))?,
                }
                Ok(())
            })?;
        }
        self.publish()?;
        if self.json { console::print_with(|stdout| report.write_json(stdout)) } else { console::print(&report.text) }
    }
}

/// Writes a file that nobody asked for, and so replaces none. It takes the first of `STEM.png`, `STEM-2.png` and so on
/// that is free, or that has this content already.
pub fn write_unasked(stem: &str, extension: &str, content: &[u8]) -> Result<PathBuf> {
    let numbered = (2..).map(|number| format!("{stem}-{number}.{extension}"));
    let mut path = PathBuf::from(format!("{stem}.{extension}"));
    for next in numbered {
        let Ok(existing) = path.symlink_metadata() else { break };
        let may_match = existing.is_file() && existing.len() == content.len() as u64;
        if may_match && fs::read(&path).is_ok_and(|found| found == content) {
            return Ok(path);
        }
        path = next.into();
    }
    let write = || -> Result<()> {
        let file = write_beside(&Path::new(".").join(&path), |file| Ok(file.write_all(content)?))?;
        Ok(file.publish_as_new()?)
    };
    write().with_context(|| cannot_write(&path)).map(|()| path)
}

/// A file with no name, on the disk that `path` will be written to.
pub fn spool_beside(path: &Path) -> Result<fs::File> {
    if !team::is_leader() {
        // It stays empty.
        return tempfile::tempfile().context("cannot make a temporary file");
    }
    resolve(path).and_then(|target| Ok(tempfile::tempfile_in(folder_of(&target))?)).with_context(|| cannot_write(path))
}

fn write_beside(target: &Path, write: impl FnOnce(&mut BufWriter<&fs::File>) -> Result<()>) -> Result<Staged> {
    let (staged, file) = Staged::beside(target)?;
    if let Ok(replaced) = target.metadata() {
        file.set_permissions(replaced.permissions())?;
    }
    let mut writer = BufWriter::new(&file);
    write(&mut writer)?;
    writer.into_inner().map_err(io::Error::from)?.sync_all()?;
    Ok(staged)
}

fn target_of(path: &Path, inputs: &[PathBuf]) -> Result<PathBuf> {
    let target = resolve(path).with_context(|| cannot_write(path))?;
    if inputs.contains(&target) {
        return Err(usage(format!("{} is an input, and would be replaced", path.display())));
    }
    Ok(target)
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn cannot_write(path: &Path) -> String {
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
    ensure!(folder.try_exists()?, "the folder {} does not exist", folder.display());
    Ok(folder.canonicalize()?.join(path.file_name().context("it names no file")?))
}
