//! The meshes, densities and pictures of each frame.

use std::path::{Path, PathBuf};

use anyhow::Result;
use molkern::io::{GridFormat, MeshFormat};
use molkern::{Density, TriangleMesh};

use crate::output::{self, Outputs};
use crate::picture::{self, Studio};
use crate::report::Report;

pub const EXTENSIONS: [&str; 9] = ["png", "glb", "ply", "obj", "stl", "mrc", "ccp4", "map", "dx"];

pub struct Files {
    outputs: Outputs,
    meshes: Vec<(PathBuf, MeshFormat)>,
    grids: Vec<(PathBuf, GridFormat)>,
    pictures: Vec<PathBuf>,
    studio: Studio,
    /// Whether there are several frames, whose files are numbered.
    is_series: bool,
    /// The index of the first frame written, and of the latest.
    written: Option<[usize; 2]>,
    has_had_atoms: bool,
    /// What the colours mean, for the files to state.
    pub title: Option<String>,
}

impl Files {
    pub fn new(outputs: Outputs, picture: picture::Options, is_series: bool) -> Self {
        let (mut meshes, mut grids, mut pictures) = (Vec::new(), Vec::new(), Vec::new());
        for path in outputs.own.iter().cloned() {
            let extension = output::extension(&path);
            match (MeshFormat::from_extension(&extension), GridFormat::from_extension(&extension)) {
                (Some(format), _) => meshes.push((path, format)),
                (_, Some(format)) => grids.push((path, format)),
                _ => pictures.push(path),
            }
        }
        let studio = Studio::new(picture, is_series);
        Self { outputs, meshes, grids, pictures, studio, is_series, written: None, has_had_atoms: false, title: None }
    }

    pub fn has_mesh(&self) -> bool {
        !self.meshes.is_empty()
    }

    pub fn has_density(&self) -> bool {
        !self.grids.is_empty()
    }

    pub fn has_picture(&self) -> bool {
        !self.pictures.is_empty()
    }

    pub fn shows_colors(&self) -> bool {
        self.has_picture() || self.meshes.iter().any(|(_, format)| *format != MeshFormat::Stl)
    }

    pub fn write_density(&mut self, frame: usize, density: &Density) -> Result<()> {
        self.grids.iter().try_for_each(|(path, format)| {
            let path = name(path, self.is_series, frame);
            self.outputs.stage(&path, |file| Ok(format.write(&density.grid, &density.values, file)?))
        })
    }

    pub fn write_mesh(&mut self, frame: usize, mesh: &TriangleMesh) -> Result<()> {
        let title = self.title.as_deref().unwrap_or_default();
        self.meshes.iter().try_for_each(|(path, format)| {
            self.outputs.stage(&name(path, self.is_series, frame), |file| Ok(format.write_titled(mesh, title, file)?))
        })
    }

    /// Returns whether the surface has outgrown the picture.
    pub fn write_picture(
        &mut self,
        frame: usize,
        mesh: &TriangleMesh,
        spacing: f64,
        atoms: &[[f64; 3]],
    ) -> Result<bool> {
        let picture = self.studio.take(mesh, spacing, atoms);
        for path in &self.pictures {
            self.outputs
                .stage(&name(path, self.is_series, frame), |file| picture.write_png(self.title.as_deref(), file))?;
        }
        Ok(picture.is_cropped)
    }

    /// The files of a series appear frame by frame, so that a run that is stopped leaves no heap of temporary ones.
    /// Those of empty frames wait for one that has atoms, since a run without any fails.
    pub fn end_frame(&mut self, frame: usize, has_atoms: bool) -> Result<()> {
        self.has_had_atoms |= has_atoms;
        self.written = Some([self.written.map_or(frame, |[first, _]| first), frame]);
        if self.is_series && self.has_had_atoms { self.outputs.publish() } else { Ok(()) }
    }

    pub fn deliver(self, mut report: Report) -> Result<()> {
        if let Some([first, last]) = self.written.filter(|_| !self.outputs.own.is_empty()) {
            report.line("");
            for (index, path) in self.outputs.own.iter().enumerate() {
                let [first, last] = [first, last].map(|frame| name(path, self.is_series, frame).display().to_string());
                let names = if self.is_series { format!("{first} to {last}") } else { first };
                report.labelled(if index == 0 { "Wrote" } else { "" }, names);
            }
        }
        self.outputs.deliver(&report)
    }
}

/// In a series, frame 12 of `run.png` is `run_000012.png`.
fn name(path: &Path, is_series: bool, frame: usize) -> PathBuf {
    if !is_series {
        return path.to_owned();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("_{frame:06}."));
    name.push(path.extension().unwrap_or_default());
    path.with_file_name(name)
}
