//! The memory of a slab: its values, and what marching cubes notes about them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use molkern_core::surface::colors::{COLOR_STEP, Gamut};
use molkern_core::surface::{Density, Grid, Slab, Slabs};
use molkern_core::vector::Vector;
use molkern_core::{Error, Result};
use rayon::prelude::*;

use super::THREADS;
use crate::gpu::{Address, Gpu};
use crate::stretchy::Stretchy;

/// `Slab` in `kernels/shared/surface/slab.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SlabView {
    origin: Vector,
    spacing: f64,
    pub shape: [u32; 3],
    unused: u32,
    channels: [Address; 4],
    marks: Address,
    first_plane: u32,
    pub planes: u32,
    first_level: u32,
    pub levels: u32,
    row_words: u32,
    pub level_words: u32,
}

fn row_words(grid: &Grid) -> usize {
    (grid.shape()[0] + 2).div_ceil(32)
}

fn level_words(grid: &Grid) -> usize {
    row_words(grid) * (grid.shape()[1] + 2)
}

fn points_of(grid: &Grid, planes: Range<usize>) -> Range<usize> {
    let [nx, ny, _] = grid.shape();
    planes.start * nx * ny..planes.end * nx * ny
}

/// `kernels/shared/surface/slab.cuh` and `marks.cuh` describe the arrays.
pub struct Field {
    gpu: Gpu,
    channels: [Stretchy<f32>; 4],
    marks: Stretchy<u32>,
    pub crossed: Stretchy<[u32; 4]>,
    pub starts: Stretchy<[u64; 2]>,
}

impl Field {
    pub fn new(gpu: &Gpu) -> Self {
        let (channels, marks, crossed, starts) = Default::default();
        Self { gpu: gpu.clone(), channels, marks, crossed, starts }
    }

    pub fn bytes(&self) -> u64 {
        let notes = self.marks.bytes() + self.crossed.bytes() + self.starts.bytes();
        notes + self.channels.iter().map(Stretchy::bytes).sum::<u64>()
    }

    pub fn make_room(&mut self, slabs: &Slabs, is_colored: bool) -> Result<()> {
        let points = points_of(&slabs.grid, 0..slabs.most_planes()).len();
        let points_in = |channel: usize| if channel == 0 || is_colored { points } else { 0 };
        let [marked, numbered] = [2, 1].map(|more| (slabs.thickness + more) * level_words(&slabs.grid));
        let has_room = self.channels.iter().enumerate().all(|(channel, values)| values.len() >= points_in(channel))
            && self.marks.len() >= marked
            && self.crossed.len() >= numbered
            && self.starts.len() >= numbered.div_ceil(THREADS);
        if has_room && self.bytes() <= slabs.budget {
            return Ok(());
        }
        // A grid around moving atoms changes a little in every frame, so a slab takes up to an eighth more if it may.
        let needed = (0..4).map(points_in).sum::<usize>() * 4 + marked * 21;
        let stretch = if needed + needed / 8 <= slabs.budget as usize { |len| len + len / 8 } else { |len: usize| len };
        *self = Self::new(&self.gpu);
        for (channel, values) in self.channels.iter_mut().enumerate() {
            values.fit(&self.gpu, stretch(points_in(channel)), "a slab of the grid")?;
        }
        self.marks.fit(&self.gpu, stretch(marked), "a slab of the grid")?;
        self.crossed.fit(&self.gpu, stretch(numbered), "a slab of the grid")?;
        self.starts.fit(&self.gpu, stretch(numbered).div_ceil(THREADS), "a slab of the grid")
    }

    pub fn view(&self, grid: &Grid, slab: &Slab) -> SlabView {
        SlabView {
            origin: grid.origin(),
            spacing: grid.spacing(),
            shape: grid.shape().map(|points| points as u32),
            unused: 0,
            channels: self.channels.each_ref().map(Stretchy::address),
            marks: self.marks.address(),
            first_plane: slab.planes.start as u32,
            planes: slab.planes.len() as u32,
            first_level: slab.levels.start as u32,
            levels: slab.levels.len() as u32,
            row_words: row_words(grid) as u32,
            level_words: level_words(grid) as u32,
        }
    }

    /// Copies in some planes of the caller's values and colours.
    pub fn upload(
        &mut self,
        grid: &Grid,
        planes: Range<usize>,
        values: &[f32],
        colors: Option<&[[u8; 3]]>,
    ) -> Result<()> {
        let ([own, paints @ ..], points) = (&mut self.channels, points_of(grid, planes));
        own.write(&values[points.clone()])?;
        let Some(colors) = colors else { return Ok(()) };
        let mut weights = channel_on_host(points.len())?;
        paints.iter_mut().enumerate().try_for_each(|(k, channel)| {
            let colors = weights.par_iter_mut().zip(&colors[points.clone()]);
            colors.for_each(|(weight, color)| *weight = f32::from(color[k]) * COLOR_STEP);
            channel.write(&weights)
        })
    }

    /// Copies out the slab as these planes of a density.
    pub fn download(&self, planes: Range<usize>, gamut: Option<Gamut>, into: &mut Density) -> Result<()> {
        let points = points_of(&into.grid, planes);
        let values = &mut into.values[points.clone()];
        self.channels[0].read(values)?;
        let Some((gamut, colors)) = gamut.zip(into.colors.as_mut()) else { return Ok(()) };
        let mut sums = channel_on_host(values.len())?;
        for (k, channel) in self.channels[1..].iter().enumerate() {
            channel.read(&mut sums)?;
            let points = colors[points.clone()].par_iter_mut().zip(&sums).zip(&*values);
            points.for_each(|((color, &sum), &weight)| color[k] = gamut.mean_of(k, sum, weight));
        }
        Ok(())
    }
}

fn channel_on_host(points: usize) -> Result<Vec<f32>> {
    let (mut channel, bytes) = (Vec::new(), (points * size_of::<f32>()) as u64);
    channel.try_reserve_exact(points).map_err(|_| Error::out_of_memory("a slab's colours on the host", bytes))?;
    channel.resize(points, 0.0);
    Ok(channel)
}
