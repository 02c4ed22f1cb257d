//! The mesh on the device, and the launches of marching cubes.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::surface::colors::Gamut;
use molkern_core::surface::vertices::{EDGE_MARGIN, EDGE_STEPS};
use molkern_core::surface::{Measures, MeshAddresses, TriangleMesh, cases};

use super::field::{Field, SlabView};
use super::{THREADS, packed};
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::stretchy::Stretchy;

const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
const WHAT: &str = "the mesh (a wider spacing gives a smaller one)";

pub fn program() -> Program {
    super::program("surface/mesh.cu").with("EDGE_STEPS", EDGE_STEPS).with("EDGE_MARGIN", EDGE_MARGIN)
}

/// `Status` in `kernels/shared/surface/marks.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Status {
    vertices: u64,
    triangles: u64,
    numbered: u64,
    area: [u64; 4],
    volume: [u64; 4],
}

/// `Extraction` there.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    slab: SlabView,
    cases: Address,
    crossed: Address,
    starts: Address,
    status: Address,
    report: Address,
    positions: Address,
    normals: Address,
    colors: Address,
    triangles: Address,
    first: [u64; 2],
    room: [u64; 2],
    isovalue: f32,
    is_weighted: u32,
    least_color: u32,
    greatest_color: u32,
}

/// How vertices get their colours from a slab's channels.
#[derive(Clone, Copy)]
pub struct Paint {
    pub gamut: Gamut,
    /// Whether the channels are sums that the values divide.
    pub is_weighted: bool,
}

#[derive(Default)]
struct Arrays {
    positions: Stretchy<[f32; 3]>,
    normals: Stretchy<[f32; 3]>,
    colors: Stretchy<[u8; 3]>,
    triangles: Stretchy<[u32; 3]>,
}

pub struct Mesh {
    gpu: Gpu,
    kernels: [Kernel; 7],
    cases: Buffer<[u32; 6]>,
    status: Buffer<Status>,
    report: Buffer<Status>,
    arrays: Arrays,
    paint: Option<Paint>,
}

impl Mesh {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let names =
            ["mark_points", "count_mesh", "scan_mesh", "list_mesh", "make_vertices", "make_triangles", "report_mesh"];
        let cases =
            cases().map(|case| std::array::from_fn(|at| if at == 0 { case.count } else { case.packed[at - 1] }));
        Ok(Self {
            gpu: gpu.clone(),
            kernels: gpu.load(&program(), names)?,
            cases: gpu.upload(&cases, "the cases of marching cubes")?,
            status: gpu.zeros(1, "a report")?,
            report: gpu.report()?,
            arrays: Arrays::default(),
            paint: None,
        })
    }

    pub fn bytes(&self) -> u64 {
        let Arrays { positions, normals, colors, triangles } = &self.arrays;
        positions.bytes() + normals.bytes() + colors.bytes() + triangles.bytes()
    }

    pub fn release(&mut self) {
        self.arrays = Arrays::default();
    }

    pub fn set_paint(&mut self, paint: Option<Paint>) {
        self.paint = paint;
    }

    /// The vertices and the triangles that fit.
    fn room(&self) -> [u64; 2] {
        let Arrays { positions, normals, colors, triangles } = &self.arrays;
        let painted = if self.paint.is_some() { colors.len() } else { usize::MAX };
        [positions.len().min(normals.len()).min(painted), triangles.len()].map(|len| len as u64)
    }

    pub fn holds(&self, measures: &Measures) -> bool {
        measures.vertices <= self.room()[0] && measures.triangles <= self.room()[1]
    }

    /// Leaves room for the next frame's mesh to be an eighth larger, if there is memory for that.
    pub fn grow(&mut self, measures: &Measures) -> Result<()> {
        let mut allocate = |eighths: u64| {
            let [vertices, triangles] = [measures.vertices, measures.triangles].map(|len| (len * eighths / 8) as usize);
            self.release();
            self.arrays.positions.fit(&self.gpu, vertices, WHAT)?;
            self.arrays.normals.fit(&self.gpu, vertices, WHAT)?;
            self.arrays.colors.fit(&self.gpu, self.paint.map_or(0, |_| vertices), WHAT)?;
            self.arrays.triangles.fit(&self.gpu, triangles, WHAT)
        };
        allocate(9).or_else(|_| allocate(8)).inspect_err(|_| self.release())
    }

    /// The launches that mark a slab's points, and those that go on from the mesh so far.
    pub fn launches(&self, field: &Field, slab: SlabView, isovalue: f32, so_far: &Measures) -> [Vec<Launch>; 2] {
        let (addresses, room) = (self.addresses(), self.room());
        let arguments = Arguments {
            slab,
            cases: self.cases.address(),
            crossed: field.crossed.address(),
            starts: field.starts.address(),
            status: self.status.address(),
            report: self.report.address(),
            positions: addresses.vertices,
            normals: addresses.normals,
            colors: addresses.colors.unwrap_or(0),
            triangles: addresses.triangles,
            first: [so_far.vertices, so_far.triangles],
            room,
            isovalue,
            is_weighted: self.paint.is_some_and(|paint| paint.is_weighted).into(),
            least_color: self.paint.map_or(0, |paint| packed(paint.gamut.low)),
            greatest_color: self.paint.map_or(0, |paint| packed(paint.gamut.high)),
        };
        let launch = |kernel: Kernel, stage: Stage, blocks: usize| kernel.launch(stage, blocks, THREADS, &arguments);
        let [marked, numbered] =
            [2, 1].map(|more| ((slab.levels as usize + more) * slab.level_words as usize).div_ceil(THREADS));
        let [vertex_blocks, triangle_blocks] = room
            .map(|len| (len as usize).div_ceil(THREADS).min(BLOCKS_PER_MULTIPROCESSOR * self.gpu.multiprocessors()));
        let [mark, count, scan, list, vertices, triangles, report] = self.kernels;
        let making = vec![
            launch(count, Stage::Classify, numbered),
            launch(scan, Stage::Classify, 1),
            launch(list, Stage::Classify, numbered),
            launch(vertices, Stage::Mesh, vertex_blocks),
            launch(triangles, Stage::Mesh, triangle_blocks),
            launch(report, Stage::Mesh, 1),
        ];
        [vec![launch(mark, Stage::Classify, marked)], making]
    }

    /// Adds the slab that has just finished.
    pub fn collect(&self, so_far: &mut Measures) -> Result<()> {
        let Status { vertices, triangles, numbered, area, volume } = self.report.first()?;
        Measures { vertices: numbered, ..*so_far }.check_size()?;
        let joined =
            |parts: [u64; 4]| parts.iter().rev().fold(0i128, |sum, &part| (sum << 32).wrapping_add(part.into()));
        *so_far =
            Measures { vertices, triangles, area: so_far.area + joined(area), volume: so_far.volume + joined(volume) };
        Ok(())
    }

    pub fn addresses(&self) -> MeshAddresses {
        let Arrays { positions, normals, colors, triangles } = &self.arrays;
        MeshAddresses::new(
            positions.address(),
            normals.address(),
            self.paint.map(|_| colors.address()),
            triangles.address(),
        )
    }

    pub fn download(&self, into: &mut TriangleMesh) -> Result<()> {
        self.arrays.positions.read(&mut into.vertices)?;
        self.arrays.normals.read(&mut into.normals)?;
        self.arrays.colors.read(into.colors.as_deref_mut().unwrap_or_default())?;
        self.arrays.triangles.read(&mut into.triangles)
    }
}
