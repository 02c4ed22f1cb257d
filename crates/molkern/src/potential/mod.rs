//! The smoothed electrostatic potential, averaged over frames. `docs/potential.md` gives the definition and the method.

mod layout;
mod map;
mod open;
mod settings;
mod sum;
mod table;

use molkern_core::lattice::check_positions;
use molkern_core::vector::sub;
use molkern_cpu::check_room;

use crate::{AffineGrid, Cell, Device, DeviceFrame, Error, Pme, PmeMesh, Result, Settings, Sums, Vectors, Want};
use layout::Layout;
pub use map::PotentialMap;
pub use settings::PotentialSettings;
pub use sum::{PotentialSum, SolvedFrame};
use table::ORDER;

const WHAT: &str = "the potential's grid";
/// PME's settings need a cutoff, and every cell allows this one.
const UNUSED_CUTOFF: f64 = 1e-3;

/// The potential of charges that are each spread as exp(−α²r²), which frames are added to.
///
/// With a cell it is the reciprocal part of an Ewald sum, whose mean over the cell is zero. Without one it is
/// k·Σ q·erf(αr)/r.
///
/// ```
/// use molkern::{COULOMB_CONSTANT, Device, PotentialSettings};
///
/// let ion = [[0.0; 3]];
/// let settings = PotentialSettings::new().alpha(0.4);
/// let mut potential = Device::auto().plan_potential(&[1.0], &ion, None, &settings)?;
/// potential.add(&ion, None)?;
/// let map = potential.result()?;
/// assert!((map.at([0.0, 6.0, 8.0]).unwrap() - COULOMB_CONSTANT / 10.0).abs() < 0.01);
/// assert_eq!((map.grid().shape(), map.values()?.len()), ([21; 3], 9261));
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct Potential {
    pme: Pme,
    frame: DeviceFrame,
    sums: Sums,
    charges: Vec<f64>,
    sum: PotentialSum,
}

impl Potential {
    pub(crate) fn new(
        device: &Device,
        charges: &[f64],
        around: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        settings: &PotentialSettings,
    ) -> Result<Self> {
        settings.check()?;
        let around = around.rows_as_f64()?;
        check_positions(&around)?;
        let layout = Layout::new(&around, cell, settings)?;
        let [mesh_points, grid_points] = [layout.mesh, layout.shape].map(|shape| shape.iter().product::<usize>());
        // The sums and their mean in f64, one frame's mesh, and the values.
        check_room(20 * mesh_points as u64 + 4 * grid_points as u64, WHAT)?;
        let mesh = Settings::new(UNUSED_CUTOFF).alpha(settings.alpha).grid(layout.mesh).order(ORDER);
        let mesh = mesh.coulomb_constant(settings.coulomb_constant).precision(settings.precision);
        Ok(Self {
            pme: device.plan_pme(charges, &layout.cell, &mesh)?,
            frame: device.frame(charges.len())?,
            sums: device.sums(charges.len())?,
            charges: charges.to_vec(),
            sum: PotentialSum::new(layout, *settings)?,
        })
    }

    /// The PME mesh that the potential is solved on. It follows from α, and is not the result's grid.
    #[doc(hidden)]
    pub fn mesh(&self) -> &PmeMesh {
        self.pme.mesh()
    }

    /// The result's grid, if the cell stays as planned. Its shape holds in any case.
    pub fn grid(&self) -> AffineGrid {
        self.sum.layout.grid(&self.sum.layout.cell)
    }

    /// Replaces the charges, in e, for the frames that follow.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.pme.set_charges(charges)?;
        self.charges.copy_from_slice(charges);
        Ok(())
    }

    /// Adds a frame: a position for each charge, in Å. A frame that is refused changes nothing.
    ///
    /// The cell may change, and frames then meet at equal fractional coordinates; one that is
    /// over 1.5 times as long as planned may be refused. The charged atoms of an open system must stay within its grid.
    pub fn add(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>) -> Result<()> {
        let solved = self.solve(positions, cell)?;
        self.sum.add(&solved);
        Ok(())
    }

    /// A sum of no frames, for those that this plan and others like it solve.
    #[doc(hidden)]
    pub fn empty_sum(&self) -> Result<PotentialSum> {
        PotentialSum::new(self.sum.layout, self.sum.settings)
    }

    /// What [`Self::add`] adds.
    #[doc(hidden)]
    pub fn solve(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>) -> Result<SolvedFrame> {
        let (positions, layout, alpha) = (positions.rows_as_f64()?, &self.sum.layout, self.sum.settings.alpha);
        Error::check_count("positions", self.charges.len(), positions.len())?;
        check_positions(&positions)?;
        let cell = layout.cell_of_frame(cell, alpha)?;
        let sources = layout.region.map(|region| region.sources(&self.charges, &positions)).transpose()?;
        let centre = layout.centre_in(&cell);
        let centred: Vec<_> = positions.iter().map(|&position| sub(position, centre)).collect();
        self.frame.set(&centred, Some(&cell))?;
        self.sums.enqueue(&self.frame, [&mut self.pme], Want::FORCES)?.finish()?;
        let direct = layout.region.zip(sources).map(|(region, sources)| region.direct_sums(&sources, alpha));
        Ok(SolvedFrame { mesh: self.pme.potential()?, direct: direct.unwrap_or_default(), cell: cell.vectors() })
    }

    /// The mean of the frames so far, of which there must be one. More can be added afterwards.
    pub fn result(&mut self) -> Result<PotentialMap> {
        self.sum.mean()
    }

    /// Forgets the frames so far, and keeps the memory.
    pub fn reset(&mut self) -> Result<()> {
        self.sum.clear();
        Ok(())
    }
}
