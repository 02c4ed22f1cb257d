//! Energies between groups of atoms.

use molkern_core::breakdown::columns::Layout;
use molkern_core::pme::PmeSpec;
use molkern_cpu::{check_room, filled};

use crate::breakdown::{Breakdown, Positions, Shape};
use crate::{
    Cell, Device, DeviceFrame, DeviceVectors, EnergyMatrix, ResolvedSettings, Result, Settings, Stream, Sums, Topology,
    Vectors,
};

const WHAT: &str = "the matrix of energies";

/// Computes an [`EnergyMatrix`] for each frame. [`Device::plan_group_energies`] makes it.
///
/// ```
/// use molkern::{Cell, Device, Settings, Topology};
///
/// let topology = Topology::builder([1.0, -1.0, 0.5]).build()?;
/// let (cell, groups) = (Cell::orthorhombic([30.0; 3])?, [vec![0], vec![1, 2]]);
/// let mut plan = Device::auto().plan_group_energies(&topology, Some(&cell), &Settings::new(9.0), &groups, &groups)?;
/// let matrix = plan.compute(&[[0.0; 3], [3.0, 0.0, 0.0], [0.0, 9.0, 0.0]], Some(&cell))?;
/// assert!(matrix.electrostatic[1] < -70.0 && matrix.electrostatic[1] == matrix.electrostatic[2]);
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct GroupEnergies {
    breakdown: Breakdown,
    layout: Layout,
    /// For each element, the tail times the volume. It is empty without one.
    tails: Vec<f64>,
    /// For each element, the self energy and the background times the volume. It is empty without PME.
    charge_terms: Vec<[f64; 2]>,
}

impl GroupEnergies {
    pub(crate) fn new(
        device: &Device,
        topology: &Topology,
        cell: Option<&Cell>,
        settings: &Settings,
        layout: Layout,
    ) -> Result<Self> {
        let (settings, elements) = (settings.resolve(cell)?, layout.rows * layout.columns());
        check_room(5 * size_of::<f64>() as u64 * elements as u64, WHAT)?;
        let (labels, piece_of) = (layout.labels.clone(), layout.piece_of.clone());
        let shape = Shape { sources: layout.rows, labels, piece_of, pieces: layout.pieces(), potentials: false };
        let mut plan = Self {
            breakdown: Breakdown::new(device, topology, cell.is_some(), settings, shape)?,
            tails: if settings.tail_correction { layout.tails(topology, &settings) } else { Vec::new() },
            charge_terms: filled(settings.mesh.map_or(0, |_| elements), [0.0; 2], WHAT)?,
            layout,
        };
        plan.sum_charges(topology.charges());
        Ok(plan)
    }

    /// Every value that the plan uses, α and the grid among them.
    pub fn settings(&self) -> &ResolvedSettings {
        self.breakdown.settings()
    }

    /// Replaces the charges, in e.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.breakdown.set_charges(charges)?;
        self.sum_charges(charges);
        Ok(())
    }

    /// Evaluates one set of positions, in Å. The cell may change between calls, but not come or go.
    pub fn compute(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>) -> Result<EnergyMatrix> {
        self.breakdown.own_frame()?.set(positions, cell)?;
        self.evaluate(Positions::Own)
    }

    /// The same from memory of the device, once the work so far on `stream` is done.
    pub fn compute_on_device(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        stream: Stream,
    ) -> Result<EnergyMatrix> {
        self.breakdown.own_frame()?.set_on_device(positions, cell, stream)?;
        self.evaluate(Positions::Own)
    }

    /// The same for a frame that other plans share.
    pub fn compute_frame(&mut self, frame: &DeviceFrame) -> Result<EnergyMatrix> {
        self.evaluate(Positions::Shared(frame))
    }

    /// Lets benchmarks time the stages.
    #[doc(hidden)]
    pub fn sums_mut(&mut self) -> &mut Sums {
        self.breakdown.sums_mut()
    }

    fn sum_charges(&mut self, charges: &[f64]) {
        if let Some(spec) = PmeSpec::of(self.settings()) {
            self.layout.charge_terms(&spec, charges, &mut self.charge_terms);
        }
    }

    fn evaluate(&mut self, positions: Positions) -> Result<EnergyMatrix> {
        let (layout, mut matrix) = (&self.layout, EnergyMatrix::default());
        let (rows, columns) = (layout.rows, layout.columns());
        (matrix.rows, matrix.columns, matrix.numerics_version) = (rows, columns, self.breakdown.numerics_version());
        let (mut lj, mut electrostatic) = (filled(rows * columns, 0.0, WHAT)?, filled(rows * columns, 0.0, WHAT)?);
        let mut elements = lj.iter_mut().zip(&mut electrostatic);
        let per_volume = self.breakdown.run(positions, |pieces| {
            for (sums, (lj, electrostatic)) in layout.add_pieces(pieces).zip(&mut elements) {
                [*lj, *electrostatic] = sums;
            }
        })?;
        lj.iter_mut().zip(&self.tails).for_each(|(energy, tail)| *energy += tail * per_volume);
        for (energy, [self_energy, background]) in electrostatic.iter_mut().zip(&self.charge_terms) {
            *energy += self_energy + background * per_volume;
        }
        // The two halves differ by their rounding.
        for (a, b) in (0..rows).filter(|_| layout.is_symmetric).flat_map(|a| (0..a).map(move |b| (a, b))) {
            for energies in [&mut lj, &mut electrostatic] {
                let mean = 0.5 * (energies[a * rows + b] + energies[b * rows + a]);
                (energies[a * rows + b], energies[b * rows + a]) = (mean, mean);
            }
        }
        (matrix.lj, matrix.electrostatic) = (lj, electrostatic);
        Ok(matrix)
    }
}
