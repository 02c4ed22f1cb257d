//! Draws a mesh in bands of rows, each on its own thread and with its own z-buffer.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use molkern::TriangleMesh;
use molkern_core::vector::{Vector, combine, project};
use rayon::prelude::*;

use super::camera::Camera;
use super::color::{self, Rgb};
use super::lighting::{self, Exposure};
use super::occlusion::Occlusion;
use super::raster::{Heights, Point, Triangle};

/// A pixel is the mean of this many samples along each side.
const SAMPLES: usize = 3;
/// In pixels.
const BAND_ROWS: usize = 16;
/// Triangles are sorted into bands in batches of this many.
const BATCH: usize = 1 << 16;
/// For a mesh without colours.
const PLAIN: Rgb = color::rgb(0xc8d2e1);
/// The share of the background in the farthest points that lie in the open.
const HAZE: f64 = 0.14;
const EXPOSURE_STEPS: f64 = 32767.0;

/// Returns RGB pixels, or RGBA if there is no background, and whether any vertex lies beyond them.
pub fn draw(
    mesh: &TriangleMesh,
    spacing: f64,
    camera: &Camera,
    [width, height]: [usize; 2],
    background: Option<Rgb>,
) -> (Vec<u8>, bool) {
    let (size, scale) = ([width * SAMPLES, height * SAMPLES], camera.scale * SAMPLES as f64);
    let middle = size.map(|side| 0.5 * (side - 1) as f64);
    let place = |&vertex: &[f32; 3]| {
        let [right, up, height] = camera.see(vertex);
        Point::new(middle[0] + scale * right, middle[1] - scale * up, height)
    };
    let scene = Scene {
        mesh,
        camera,
        size,
        points: mesh.vertices.par_iter().map(place).collect(),
        occlusion: Occlusion::new(mesh, spacing, camera),
        exposures: mesh.vertices.iter().map(|_| AtomicU32::new(0)).collect(),
        background: background.map(color::to_light),
    };
    let batches: Vec<_> = mesh.triangles.par_chunks(BATCH).map(|batch| scene.sort_into_bands(batch)).collect();
    let row_bytes = width * scene.channels();
    let mut pixels = vec![0; height * row_bytes];
    pixels.par_chunks_mut(BAND_ROWS * row_bytes).enumerate().for_each(|(band, pixels)| {
        let members = batches.iter().zip(mesh.triangles.chunks(BATCH));
        let triangles = members.flat_map(|(bands, batch)| bands[band].iter().map(|&n| &batch[usize::from(n)]));
        scene.draw_band(band, triangles, pixels);
    });
    (pixels, !scene.points.par_iter().all(|point| point.is_within(size)))
}

struct Scene<'a> {
    mesh: &'a TriangleMesh,
    camera: &'a Camera,
    /// In samples.
    size: [usize; 2],
    points: Vec<Point>,
    occlusion: Occlusion,
    /// Each vertex's [`Exposure`] in 15 bits apiece, under a set top bit. Most are never seen, and stay zero.
    exposures: Vec<AtomicU32>,
    background: Option<Vector>,
}

impl Scene<'_> {
    fn channels(&self) -> usize {
        if self.background.is_some() { 3 } else { 4 }
    }

    /// For each band, the places in the batch of the triangles that may show in it.
    fn sort_into_bands(&self, batch: &[[u32; 3]]) -> Vec<Vec<u16>> {
        let rows_per_band = BAND_ROWS * SAMPLES;
        let mut bands = vec![Vec::new(); self.size[1].div_ceil(rows_per_band)];
        for (n, &corners) in batch.iter().enumerate() {
            if let Some([_, rows]) = Triangle::of(&self.points, corners).reach(self.size[0], &(0..self.size[1])) {
                let reached = &mut bands[rows.start / rows_per_band..rows.end.div_ceil(rows_per_band)];
                reached.iter_mut().for_each(|band| band.push(n as u16));
            }
        }
        bands
    }

    fn draw_band<'t>(&self, band: usize, triangles: impl Iterator<Item = &'t [u32; 3]>, pixels: &mut [u8]) {
        let (width, first_row) = (self.size[0], band * BAND_ROWS * SAMPLES);
        let mut heights = Heights::new(width, first_row..first_row + BAND_ROWS * SAMPLES);
        let mut nearest = vec![None; heights.values.len()];
        for corners in triangles {
            heights.draw(Triangle::of(&self.points, *corners), |at| nearest[at] = Some(corners));
        }
        for (index, pixel) in pixels.chunks_mut(self.channels()).enumerate() {
            let (left, top) = (index * SAMPLES % width, index * SAMPLES / width * SAMPLES);
            let sample = |n: usize| (left + n % SAMPLES, top + n / SAMPLES);
            let seen = |(column, row): (usize, usize)| nearest[row * width + column];
            // Within one triangle the light varies so little that the middle sample stands for all.
            let (all, middle) = (0..SAMPLES * SAMPLES, SAMPLES * SAMPLES / 2);
            let is_uniform = all.clone().all(|n| seen(sample(n)) == seen(sample(middle)));
            let samples = if is_uniform { middle..middle + 1 } else { all };
            let (count, mut covered, mut sum) = (samples.len() as f64, 0.0, [0.0; 3]);
            for (column, row) in samples.map(sample) {
                if let Some(&corners) = seen((column, row)) {
                    let light = self.light(corners, column, first_row + row);
                    (covered, sum) = (covered + 1.0, [0, 1, 2].map(|k| sum[k] + light[k].min(1.0)));
                }
            }
            let light = match self.background {
                Some(behind) => [0, 1, 2].map(|k| (sum[k] + (count - covered) * behind[k]) / count),
                None => sum.map(|sum| sum / f64::max(covered, 1.0)),
            };
            pixel[..3].copy_from_slice(&color::from_light(light));
            pixel[3..].fill((255.0 * covered / count + 0.5) as u8);
        }
    }

    fn light(&self, corners: [u32; 3], column: usize, row: usize) -> Vector {
        let weights = Triangle::of(&self.points, corners).weights(column, row);
        let blend = |of: &dyn Fn(usize) -> Vector| combine(weights, &corners.map(|vertex| of(vertex as usize)));
        let normal = project(&self.camera.axes, blend(&|vertex| self.mesh.normals[vertex].map(f64::from)));
        let paint = blend(&|vertex| color::to_light(self.mesh.colors.as_ref().map_or(PLAIN, |colors| colors[vertex])));
        let [sky, lamp, height] = blend(&|vertex| {
            let Exposure { sky, lamp } = self.exposure(vertex);
            [sky, lamp, self.points[vertex].height.into()]
        });
        let light = lighting::shade(paint, lighting::unit(normal), Exposure { sky, lamp });
        let haze = HAZE * sky * (0.3 - 2.0 * height / self.camera.extent).clamp(0.0, 1.0).powi(2);
        self.background.map_or(light, |behind| [0, 1, 2].map(|k| light[k] + haze * (behind[k] - light[k])))
    }

    /// Threads that race to fill an entry write the same bits.
    fn exposure(&self, vertex: usize) -> Exposure {
        let mut bits = self.exposures[vertex].load(Relaxed);
        if bits == 0 {
            let normal = project(&self.camera.axes, self.mesh.normals[vertex].map(f64::from));
            let Exposure { sky, lamp } = self.occlusion.exposure(self.camera.see(self.mesh.vertices[vertex]), normal);
            bits = 1 << 31 | ((sky * EXPOSURE_STEPS) as u32) << 16 | (lamp * EXPOSURE_STEPS) as u32;
            self.exposures[vertex].store(bits, Relaxed);
        }
        let share = |bits: u32| f64::from(bits & 0x7fff) * EXPOSURE_STEPS.recip();
        Exposure { sky: share(bits >> 16), lamp: share(bits) }
    }
}
