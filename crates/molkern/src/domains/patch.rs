//! The spread and the gather on a part of the grid.

use molkern_core::lattice::check_positions;
use molkern_core::pme::first_point;
use molkern_core::pme::parts::{PatchPlan, PatchSpec};
use molkern_cpu::filled;

use super::fractions::fractions;
use super::overlap::{Overlap, check_box};
use super::{GridBox, Model, Step, Subtotals};
use crate::sums::too_large;
use crate::{Cell, Device, Error, Result, Vectors};

/// Some atoms, and the box of the PME grid that they touch. [`Device::plan_patch`] makes it.
///
/// An evaluation is [`Self::spread`], [`Self::density_in`] for each pencil that the patch overlaps,
/// [`Self::set_potential`] for the same, and [`Self::gather`]. The values of a box come by grid (alchemy has several),
/// and then by their indices along a, b and c in the whole grid.
pub struct Patch {
    model: Model,
    atoms: Vec<usize>,
    spec: PatchSpec,
    plan: Box<dyn PatchPlan>,
    potential: Vec<f32>,
    /// The step that has been spread, and at how many points its potential has been set.
    spread: Option<(Step, usize)>,
}

impl Device {
    /// Plans the spread and the gather of these atoms, by their indices in the topology. Each atom belongs to one patch of
    /// one rank.
    ///
    /// An atom at the fractional coordinate s of an axis with K points touches the `order` points from ⌊sK⌋ on. Along an
    /// axis that `region` covers whole, they wrap around. Along the others they must lie within it.
    pub fn plan_patch(&self, model: &Model, atoms: &[usize], mut region: GridBox) -> Result<Patch> {
        let pme = model.pme()?;
        model.index("patch", atoms)?;
        check_box(&region, pme.mesh.grid)?;
        if region.size.iter().any(|&size| size < pme.mesh.order) {
            let reason =
                format!("its size {:?} is below the order, {}, so it holds no atom", region.size, pme.mesh.order);
            return Err(Error::invalid("patch", reason));
        }
        (0..3).filter(|&axis| region.size[axis] == pme.mesh.grid[axis]).for_each(|axis| region.start[axis] = 0);
        let charges = atoms.iter().map(|&atom| model.0.topology.charges()[atom] as f32).collect();
        let (units_per_charge, partitions) = (model.0.units_per_charge, model.partitions_of(atoms));
        let spec = PatchSpec { pme, region, units_per_charge, charges, partitions };
        let (plan, potential) =
            (self.backend.plan_patch(&spec)?, filled(spec.layers() * region.points(), 0.0, "the PME grid")?);
        Ok(Patch { model: model.clone(), atoms: atoms.to_vec(), spec, plan, potential, spread: None })
    }
}

impl Patch {
    /// Starts an evaluation. It refuses a charged atom that would touch a point outside the patch.
    pub fn spread(&mut self, positions: &(impl Vectors + ?Sized), step: &Step) -> Result<()> {
        self.spread = None;
        self.model.check_step(step)?;
        let positions = positions.rows_as_f64()?;
        Error::check_count("positions", self.atoms.len(), positions.len())?;
        check_positions(&positions).map_err(|error| error.renumbered(|atom| self.atoms[atom]))?;
        if step.layers() > 0 {
            self.check_inside(&positions, &step.cell)?;
            self.plan.spread(&positions, &step.cell, &step.states[0], step.want)?;
        }
        // Then a point that is set twice cannot hide one that is left out.
        self.potential.fill(f32::NAN);
        self.spread = Some((step.clone(), 0));
        Ok(())
    }

    fn check_inside(&self, positions: &[[f64; 3]], cell: &Cell) -> Result<()> {
        let (region, crate::PmeMesh { grid, order, .. }) = (self.spec.region, self.spec.pme.mesh);
        let first_of = |atom: usize| {
            let fractions = fractions(cell, positions[atom]);
            [0, 1, 2].map(|axis| first_point(fractions[axis], grid[axis]).0)
        };
        let fits = |axis: usize, first: usize| {
            region.size[axis] == grid[axis] || region.offset(axis, first, grid[axis]) + order <= region.size[axis]
        };
        let is_outside = |&atom: &usize| {
            self.spec.charges[atom] != 0.0 && !(0..).zip(first_of(atom)).all(|(axis, first)| fits(axis, first))
        };
        let Some(atom) = (0..positions.len()).find(is_outside) else { return Ok(()) };
        let (index, first) = (self.atoms[atom], first_of(atom));
        Err(Error::invalid(
            "patch",
            format!("atom index {index} touches {order} points from {first:?} on, which leaves {region:?}"),
        ))
    }

    pub(super) fn overlap(&self, other: &GridBox) -> Result<Overlap> {
        let (step, _) = self.spread.as_ref().ok_or_else(|| Error::invalid("patch", "nothing has been spread"))?;
        Overlap::new(&self.spec.region, other, self.spec.pme.mesh.grid, step.layers())
    }

    /// Appends the density at the points that the patch shares with a box, for
    /// [`Pencil::add_density`](super::Pencil::add_density).
    ///
    /// Its unit is 2⁻²⁷ of the system's largest charge, so that of a liquid fits 32 bits.
    pub fn density_in(&mut self, pencil: &GridBox, values: &mut Vec<i64>) -> Result<()> {
        self.overlap(pencil)?.read(self.density()?).for_each(|run| values.extend_from_slice(run));
        Ok(())
    }

    pub(super) fn density(&mut self) -> Result<&[i64]> {
        self.plan.density()
    }

    /// Sets the potential at the same points, in kcal/mol/e, from [`Pencil::potential_in`](super::Pencil::potential_in).
    pub fn set_potential(&mut self, pencil: &GridBox, values: &[f32]) -> Result<()> {
        let overlap = self.overlap(pencil)?;
        overlap.unpack(values).map(|stretches| self.set_stretches(&overlap, stretches))
    }

    pub(super) fn set_stretches<'a>(&mut self, overlap: &Overlap, stretches: impl Iterator<Item = &'a [f32]>) {
        overlap.merge(stretches, &mut self.potential, |kept, value| *kept = value);
        self.spread.iter_mut().for_each(|(_, points)| *points += overlap.points());
    }

    /// Ends the evaluation. It overwrites `forces`, in [`FORCE_UNIT`](super::FORCE_UNIT)s, and adds to `subtotals`.
    pub fn gather(&mut self, forces: &mut [[i64; 3]], subtotals: &mut Subtotals) -> Result<()> {
        let (step, set) = self.spread.as_ref().ok_or_else(|| Error::invalid("patch", "nothing has been spread"))?;
        Error::check_count("room for forces", self.atoms.len(), forces.len())?;
        subtotals.check(step.tallies())?;
        let (layers, points) = (step.layers(), self.spec.region.points());
        if layers > 0 && *set < points {
            return Err(Error::invalid(
                "patch",
                format!("the potential has been set at only {set} of its {points} points"),
            ));
        }
        self.spread = None;
        if layers == 0 {
            forces.fill([0; 3]);
            return Ok(());
        }
        let integers = self.plan.gather(&self.potential, forces)?;
        if let Some(overflow) = integers.ledger.raw_totals().overflow {
            return Err(too_large(overflow.atom.map(|atom| self.atoms[atom])));
        }
        subtotals.add(&integers, &self.atoms);
        Ok(())
    }
}
