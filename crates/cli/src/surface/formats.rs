//! The meshes, densities and pictures of each frame, as bytes.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use molkern::io::{GridFormat, MeshFormat};
use molkern::{Density, TriangleMesh};
use serde::{Deserialize, Serialize};

use super::files::Files;
use crate::output;
use crate::picture::{self, Studio};

pub const EXTENSIONS: [&str; 9] = ["png", "glb", "ply", "obj", "stl", "mrc", "ccp4", "map", "dx"];

/// A file on its way to the leader.
#[derive(Serialize, Deserialize)]
pub struct Encoded {
    /// The place of its name among those that the user gave.
    pub name: usize,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// Each format comes with the place of its name.
#[derive(Clone)]
pub struct Formats<'a> {
    names: &'a [PathBuf],
    meshes: Vec<(usize, MeshFormat)>,
    grids: Vec<(usize, GridFormat)>,
    pictures: Vec<usize>,
    pub studio: Studio,
    /// What the colours mean, for the files to state.
    pub title: Option<String>,
    /// The only worker writes straight to these, and so needs no copy in memory.
    pub files: Option<&'a Mutex<Files>>,
}

impl<'a> Formats<'a> {
    pub fn new(names: &'a [PathBuf], picture: picture::Options, is_series: bool) -> Self {
        let (mut meshes, mut grids, mut pictures) = (Vec::new(), Vec::new(), Vec::new());
        for (name, extension) in names.iter().map(|path| output::extension(path)).enumerate() {
            match (MeshFormat::from_extension(&extension), GridFormat::from_extension(&extension)) {
                (Some(format), _) => meshes.push((name, format)),
                (_, Some(format)) => grids.push((name, format)),
                _ => pictures.push(name),
            }
        }
        Self { names, meshes, grids, pictures, studio: Studio::new(picture, is_series), title: None, files: None }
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

    pub fn write_density(&self, frame: usize, density: &Density, into: &mut Vec<Encoded>) -> Result<()> {
        self.grids.iter().try_for_each(|&(name, format)| {
            self.write(name, frame, into, |file| Ok(format.write(density.grid, &density.values, file)?))
        })
    }

    pub fn write_mesh(&self, frame: usize, mesh: &TriangleMesh, into: &mut Vec<Encoded>) -> Result<()> {
        let title = self.title.as_deref().unwrap_or_default();
        self.meshes.iter().try_for_each(|&(name, format)| {
            self.write(name, frame, into, |file| Ok(format.write_titled(mesh, title, file)?))
        })
    }

    pub fn write_picture(&self, frame: usize, picture: &picture::Picture, into: &mut Vec<Encoded>) -> Result<()> {
        let title = self.title.as_deref();
        self.pictures
            .iter()
            .try_for_each(|&name| self.write(name, frame, into, |mut file| picture.write_png(title, &mut file)))
    }

    fn write(
        &self,
        name: usize,
        frame: usize,
        into: &mut Vec<Encoded>,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        if let Some(files) = self.files {
            return files.lock().unwrap_or_else(PoisonError::into_inner).stage(name, frame, write);
        }
        let mut bytes = Vec::new();
        write(&mut bytes).with_context(|| format!("frame {frame}: {}", output::cannot_write(&self.names[name])))?;
        into.push(Encoded { name, bytes });
        Ok(())
    }
}
