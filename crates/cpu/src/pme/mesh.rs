//! Between atoms and the grid, or a patch of it.
//!
//! The points are cut into pencils. Each spreads its own atoms onto a private copy with a margin, and whoever reads the
//! density adds the copies.

use molkern_core::pme::PmeSpec;
use molkern_core::vector::Vector;
use molkern_core::{Cell, GridBox, Result};
use rayon::prelude::*;

use super::WHAT;
use super::bins::{Bins, Layout, Located};
use super::lanes::{Engine, at_eight_lanes};
use super::pencil::{Density, Pencil, RowAt, Spill};
use super::stencils::Interpolated;
use crate::host::Scratch;
use crate::memory::{check_room, held};
use crate::reference::mesh::mesh_force;
use crate::simd::{Level, dispatch};
use crate::sums::Sums;

/// The atoms whose charges are spread, unless all are.
pub type Chosen<'a> = Option<&'a (dyn Fn(usize) -> bool + Sync)>;

fn fill_bin(
    level: Level,
    bin: &mut Bins,
    layout: &Layout,
    cell: &Cell,
    atoms: (&[Vector], &[f32]),
    located: &mut Located,
) {
    dispatch!(level.at_most_eight_lanes(), |_| bin.fill(layout, cell, atoms.0, atoms.1, located));
}

pub struct Mesh {
    pub layout: Layout,
    pub engine: Engine,
    pub charges: Vec<f32>,
    /// The density's units per e.
    pub units: f32,
    atoms_per_bin: usize,
    bins: Vec<Bins>,
    /// With the charges of the bin in hand.
    located: Scratch<(Located, Vec<f32>)>,
    pencils: Vec<Pencil>,
    /// Those of all pencils, ordered by point.
    spills: Vec<Spill>,
}

impl Mesh {
    /// Fails unless there is room for it, and for `more_bytes`.
    pub fn new(level: Level, spec: &PmeSpec, region: GridBox, atoms: usize, more_bytes: u64) -> Result<Self> {
        let layout = Layout::new(&spec.mesh, region);
        let pencil_points: u64 = (0..layout.pencils()).map(|index| Pencil::len(&layout, index) as u64).sum();
        check_room(4 * pencil_points + more_bytes, WHAT)?;
        // Every pencil visits every bin, so there must not be many.
        let atoms_per_bin = atoms.div_ceil(64).max(512);
        Ok(Self {
            engine: Engine { level, precision: spec.precision },
            charges: vec![0.0; atoms],
            units: 0.0,
            atoms_per_bin,
            bins: std::iter::repeat_with(Bins::default).take(atoms.div_ceil(atoms_per_bin)).collect(),
            located: Scratch::default(),
            pencils: (0..layout.pencils()).map(|index| Pencil::new(&layout, index)).collect::<Result<_>>()?,
            spills: Vec::new(),
            layout,
        })
    }

    /// Bins the atoms for which `charge_of(atom, its own charge)` is not zero.
    fn bin(&mut self, positions: &[Vector], cell: &Cell, charge_of: &(impl Fn(usize, f32) -> f32 + Sync)) {
        self.located.prepare();
        let (level, layout, size) = (self.engine.level, &self.layout, self.atoms_per_bin);
        let bins = (&mut self.bins, positions.par_chunks(size), self.charges.par_chunks(size));
        bins.into_par_iter().enumerate().for_each(|(index, (bin, positions, own))| {
            let (located, charges) = &mut *self.located.local();
            charges.clear();
            charges.extend((index * size..).zip(own).map(|(atom, &charge)| charge_of(atom, charge)));
            fill_bin(level, bin, layout, cell, (positions, charges), located);
        });
    }

    /// Makes these the atoms that are spread and gathered.
    pub fn choose(&mut self, positions: &[Vector], cell: &Cell, chosen: Chosen) {
        match chosen {
            Some(chosen) => self.bin(positions, cell, &|atom, charge| if chosen(atom) { charge } else { 0.0 }),
            None => self.bin(positions, cell, &|_, charge| charge),
        }
    }

    /// The density lasts until the next gather.
    pub fn spread(&mut self) -> Density<'_> {
        let layout = &self.layout;
        self.pencils.par_iter_mut().with_max_len(1).for_each(|pencil| {
            at_eight_lanes!(self.engine, |simd| pencil.spread(simd, layout, &self.bins, self.units));
        });
        self.spills.clear();
        self.spills.extend(self.pencils.iter().flat_map(|pencil| &pencil.spills));
        self.spills.sort_unstable_by_key(|spill| spill.point);
        Density { layout, pencils: &self.pencils, spills: &self.spills, units: self.units }
    }

    fn interpolate(&mut self, what: Interpolated, row_at: RowAt) -> Result<()> {
        let Self { layout, engine, bins, pencils, .. } = self;
        let pencils = pencils.par_iter_mut().with_max_len(1);
        pencils.try_for_each(|pencil| at_eight_lanes!(engine, |simd| pencil.gather(simd, layout, bins, what, row_at)))
    }

    /// Calls `visit` with each site of a bin: its place among the atoms, its charge, and what was interpolated there.
    #[inline(always)]
    fn for_each_site(&self, bin: usize, mut visit: impl FnMut(usize, f32, [f32; 3])) {
        let all = &self.bins[bin];
        for (index, pencil) in self.pencils.iter().enumerate() {
            let sites = all.members[all.of_pencil(index)].iter().zip(&all.places[all.of_pencil(index)]);
            for ((&member, place), &gradient) in sites.zip(pencil.gradients_from(bin)) {
                visit(member as usize, place[3], gradient);
            }
        }
    }

    /// Adds the weighted forces of the chosen atoms.
    pub fn gather(&mut self, cell: &Cell, weight: f64, row_at: RowAt, sums: &mut Sums) -> Result<()> {
        self.interpolate(Interpolated::Gradient, row_at)?;
        sums.add_forces(self.atoms_per_bin, |chunk| {
            dispatch!(self.engine.level.at_most_eight_lanes(), |_| {
                // With copies, the compiler keeps what is the same for all atoms out of the loop.
                let (cell, grid) = (*cell, self.layout.whole);
                self.for_each_site(
                    chunk.index,
                    #[inline(always)]
                    |member, charge, gradient| {
                        chunk.add(member, mesh_force(&cell, grid, weight * f64::from(charge), gradient));
                    },
                );
            });
        });
        Ok(())
    }

    /// Sets the potential at every atom, charged or not.
    pub fn potentials(&mut self, positions: &[Vector], cell: &Cell, row_at: RowAt, values: &mut [f32]) -> Result<()> {
        self.bin(positions, cell, &|_, _| 1.0);
        self.interpolate(Interpolated::Value, row_at)?;
        values.par_chunks_mut(self.atoms_per_bin).enumerate().for_each(|(bin, values)| {
            self.for_each_site(bin, |member, _, [_, _, value]| values[member] = value);
        });
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let parts = self.bins.iter().map(Bins::bytes).chain(self.pencils.iter().map(Pencil::bytes)).sum::<usize>();
        let scratch = self.located.bytes(|(located, charges)| located.bytes() + held(charges));
        parts + scratch + held(&self.charges) + held(&self.spills)
    }
}
