//! A frame's layout as the kernels read it. `kernels/shared/rdf/layout.cuh` has the same structs.

use bytemuck::{Pod, Zeroable};
use molkern_core::rdf::{FACES, Layout, Placing, RdfPairs, Steps};
use molkern_core::vector::{Matrix, Vector};
use molkern_core::{Error, Result};

/// A reduced cell needs at most seven along each vector. One more makes the struct a multiple of 16 bytes.
pub const MAX_IMAGES: usize = 344;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Axis {
    length: f64,
    density: f64,
    count: u32,
    size: u32,
    mask: u32,
    unused: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DeviceLayout {
    cell: Matrix,
    reciprocal: Matrix,
    basis: Matrix,
    axes: Matrix,
    inverse_brick: Vector,
    origin: Vector,
    grid: [Axis; 3],
    reach: Vector,
    radius: f64,
    span: f64,
    scale: f64,
    faces: [Steps; FACES],
    normals: [[f32; 3]; FACES],
    face_margin: f32,
    offset: f32,
    slope: f32,
    bias: f32,
    fraction_bits: u32,
    sure_bits: u32,
    face_count: u32,
    image_count: u32,
    atoms: u32,
    split: u32,
    entries: u32,
    has_groups: u32,
    next_task: u32,
    images: [[i8; 4]; MAX_IMAGES],
}

const _: () = assert!(size_of::<DeviceLayout>().is_multiple_of(16));

impl DeviceLayout {
    pub fn new(layout: &Layout, pairs: &RdfPairs) -> Result<Self> {
        if layout.images.len() > MAX_IMAGES {
            return Err(Error::invalid("cell", "it is too skewed to search to this distance"));
        }
        let (Placing { images, basis, axes, inverse_brick, origin }, grid) = (layout.placing, &layout.grid);
        let scale = layout.guess.scale;
        Ok(Self {
            cell: images.cell.map_or_else(Matrix::default, |cell| cell.vectors()),
            reciprocal: images.cell.map_or_else(Matrix::default, |cell| *cell.reciprocal()),
            basis,
            axes,
            inverse_brick,
            origin,
            grid: std::array::from_fn(|k| Axis {
                length: grid.lengths[k] * scale,
                density: grid.density[k] / scale,
                count: grid.counts[k],
                size: grid.sizes[k],
                mask: grid.masks[k],
                unused: 0,
            }),
            reach: layout.reach.map(|reach| reach * scale),
            radius: layout.radius * scale,
            span: layout.span * scale,
            scale,
            faces: std::array::from_fn(|at| layout.faces.get(at).copied().unwrap_or_default()),
            normals: std::array::from_fn(|at| layout.normals.get(at).copied().unwrap_or_default()),
            face_margin: layout.face_margin,
            offset: layout.guess.offset,
            // As subnormal numbers, these leave a guess with no exponent to mask off.
            slope: f32::from_bits((layout.guess.slope as u32) << layout.guess.fraction_bits),
            bias: f32::from_bits(layout.guess.bias.to_bits() & 0x7f_ffff),
            fraction_bits: layout.guess.fraction_bits,
            sure_bits: layout.guess.sure_bits,
            face_count: layout.faces.len() as u32,
            image_count: layout.images.len() as u32,
            atoms: pairs.atoms().len() as u32,
            split: pairs.split() as u32,
            entries: grid.entries() as u32,
            has_groups: (!pairs.groups().is_empty()).into(),
            next_task: 0,
            images: std::array::from_fn(|at| {
                let [a, b, c] = layout.images.get(at).map_or([0; 3], |image| image.multiples);
                [a, b, c, 0]
            }),
        })
    }
}
