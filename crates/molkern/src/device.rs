//! Choosing where to compute.

use std::fmt;
use std::sync::Arc;

use molkern_core::backend::{Backend, mixed_devices};
use molkern_core::breakdown::columns::Layout;
use molkern_core::pme::PmeSpec;
use molkern_core::{check_atom_count, check_charges};

use crate::potential::{Potential, PotentialSettings};
use crate::{
    AlchemicalEvaluator, Alchemy, AtomEnergies, Cell, DeviceFrame, Error, Evaluator, GroupEnergies, Isosurface,
    NeighborList, NeighborSettings, Nonbonded, Pme, Rdf, RdfBins, Result, Settings, Sums, Surface, SurfaceSettings,
    Topology, Vectors,
};

/// The CPU or one GPU. Clones are cheap and refer to the same device.
#[derive(Clone)]
pub struct Device {
    name: Arc<str>,
    pub(crate) backend: Arc<dyn Backend>,
}

/// One backend's answer to [`devices`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Probe {
    /// What [`Device::open`] calls it.
    pub name: String,
    /// The device, or why it cannot be used.
    pub device: Result<Device>,
}

/// Tries every device of every backend.
pub fn devices() -> Vec<Probe> {
    let mut probes = vec![Probe { name: "cpu".into(), device: Ok(Device::cpu()) }];
    for vendor in &VENDORS {
        let probe = |index| Probe { name: format!("{}:{index}", vendor.name), device: vendor.device(index) };
        match (vendor.count)() {
            Ok(count) => probes.extend((0..count).map(probe)),
            Err(error) => probes.push(Probe { name: vendor.name.into(), device: Err(error) }),
        }
    }
    probes
}

impl Device {
    /// Opens the first GPU that works, CUDA before HIP, or else the CPU. [`devices`] says why a GPU was passed over.
    pub fn auto() -> Self {
        let first_of = |vendor: &Vendor| (0..(vendor.count)().ok()?).find_map(|index| vendor.device(index).ok());
        VENDORS.iter().find_map(first_of).unwrap_or_else(Self::cpu)
    }

    /// Opens `"auto"`, `"cpu"`, `"cuda"`, `"cuda:N"`, `"hip"` or `"hip:N"`.
    ///
    /// A backend asked for by name never falls back to another.
    pub fn open(name: &str) -> Result<Self> {
        let (kind, index) = name.split_once(':').map_or((name, Ok(0)), |(kind, index)| (kind, index.parse()));
        match (name, VENDORS.iter().find(|vendor| vendor.name == kind), index) {
            ("auto", ..) => Ok(Self::auto()),
            ("cpu", ..) => Ok(Self::cpu()),
            (_, Some(vendor), Ok(index)) => vendor.device(index),
            _ => Err(Error::invalid("backend", format!("{name:?} is not auto, cpu, cuda, cuda:N, hip or hip:N"))),
        }
    }

    /// As [`Self::open`], but a name without a number takes GPU `turn`, counting round and round.
    #[doc(hidden)]
    pub fn open_in_turn(name: &str, turn: usize) -> Result<Self> {
        let mut vendors = VENDORS.iter().filter(|vendor| name == vendor.name || name == "auto");
        let counted = vendors.find_map(|vendor| Some((vendor, turn.checked_rem((vendor.count)().ok()?)?)));
        match counted.map(|(vendor, index)| vendor.device(index)) {
            Some(device) if device.is_ok() || name != "auto" => device,
            _ => Self::open(name),
        }
    }

    /// Opens the CPU. It works in the caller's rayon pool, which by default has a thread per core.
    pub fn cpu() -> Self {
        Self::from_backend("cpu", Arc::new(molkern_cpu::CpuBackend::new()))
    }

    /// Opens the CPU with a pool of its own. Results do not depend on the number of threads.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        Ok(Self::from_backend("cpu", Arc::new(molkern_cpu::CpuBackend::with_threads(threads)?)))
    }

    /// What [`Self::open`] calls this device, such as `"cpu"` or `"cuda:0"`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The hardware, in words.
    pub fn description(&self) -> String {
        self.backend.description()
    }

    /// Plans whole evaluations: pair forces and, if there is a cell and no reaction field, PME.
    ///
    /// α and the grid are derived for `cell` and then stay fixed, so plan again if the cell grows by much.
    pub fn plan_energy(&self, topology: &Topology, cell: Option<&Cell>, settings: &Settings) -> Result<Evaluator> {
        Evaluator::new(self, topology, cell, settings)
    }

    /// Plans pair forces alone. With a cell they are the direct part of an Ewald sum, which [`Pme`] completes.
    pub fn plan_nonbonded(&self, topology: &Topology, cell: Option<&Cell>, settings: &Settings) -> Result<Nonbonded> {
        Nonbonded::new(self, topology, cell, settings, None)
    }

    /// Plans the reciprocal part of an Ewald sum alone. Give it the cell and the settings of its [`Nonbonded`].
    pub fn plan_pme(&self, charges: &[f64], cell: &Cell, settings: &Settings) -> Result<Pme> {
        check_charges(charges)?;
        let spec = PmeSpec::of(&settings.resolve(Some(cell))?);
        let spec = spec.ok_or_else(|| Error::invalid("reaction field", "it replaces PME, so there is none to plan"))?;
        Pme::new(self, charges, spec, None)
    }

    /// Plans whole evaluations along an alchemical path, as [`Self::plan_energy`] does plain ones.
    pub fn plan_alchemy(
        &self,
        topology: &Topology,
        cell: Option<&Cell>,
        settings: &Settings,
        alchemy: &Alchemy,
    ) -> Result<AlchemicalEvaluator> {
        AlchemicalEvaluator::new(self, topology, cell, settings, alchemy)
    }

    /// Plans the energy of each group of atom indices in `rows` with each in `columns`.
    ///
    /// No two rows may share an atom, and no two columns. A row costs one PME solve, and a column next to nothing. If
    /// both are the same groups, the matrix is symmetric. Fixed atoms count as any others.
    pub fn plan_group_energies(
        &self,
        topology: &Topology,
        cell: Option<&Cell>,
        settings: &Settings,
        rows: &[impl AsRef<[usize]>],
        columns: &[impl AsRef<[usize]>],
    ) -> Result<GroupEnergies> {
        GroupEnergies::new(self, topology, cell, settings, Layout::new(topology, rows, columns)?)
    }

    /// Plans each atom's energy and electrostatic potential. Fixed atoms count as any others.
    pub fn plan_atom_energies(
        &self,
        topology: &Topology,
        cell: Option<&Cell>,
        settings: &Settings,
    ) -> Result<AtomEnergies> {
        AtomEnergies::new(self, topology, cell, settings)
    }

    /// Plans a neighbour list of explicit pairs, for systems of any size.
    pub fn plan_neighbors(&self, settings: &NeighborSettings) -> Result<NeighborList> {
        NeighborList::new(self, settings)
    }

    /// Plans a histogram of pair distances, for one pair of selections.
    pub fn plan_rdf(&self, bins: &RdfBins) -> Result<Rdf> {
        Rdf::new(self, bins)
    }

    /// Plans the Gaussian density and surface of atoms with these radii, in Å. An atom of radius zero adds nothing.
    pub fn plan_surface(&self, radii: &[f64], settings: &SurfaceSettings) -> Result<Surface> {
        Surface::new(self, radii, settings)
    }

    /// Plans the smoothed potential of these charges. Its grid is placed `around` any points, such as the first frame.
    pub fn plan_potential(
        &self,
        charges: &[f64],
        around: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        settings: &PotentialSettings,
    ) -> Result<Potential> {
        Potential::new(self, charges, around, cell, settings)
    }

    /// Plans marching cubes on the caller's own grids.
    pub fn plan_isosurface(&self) -> Result<Isosurface> {
        Isosurface::new(self)
    }

    /// Makes room on the device for positions.
    pub fn frame(&self, atoms: usize) -> Result<DeviceFrame> {
        DeviceFrame::new(self, check_atom_count(atoms)?)
    }

    /// Makes room on the device for forces, energies and the virial.
    pub fn sums(&self, atoms: usize) -> Result<Sums> {
        Sums::new(self, check_atom_count(atoms)?)
    }

    /// The bytes that this device's live objects hold, if it keeps count.
    #[doc(hidden)]
    pub fn memory_in_use(&self) -> Option<u64> {
        self.backend.memory_in_use()
    }

    /// Lets tests and bindings run a backend of their own.
    #[doc(hidden)]
    pub fn from_backend(name: &str, backend: Arc<dyn Backend>) -> Self {
        Self { name: name.into(), backend }
    }

    /// Lets tests and bindings reach the backend's own memory and queues.
    #[doc(hidden)]
    pub fn backend(&self) -> &dyn Backend {
        self.backend.as_ref()
    }

    pub(crate) fn check_same(&self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(&self.backend, &other.backend) { Ok(()) } else { Err(mixed_devices()) }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Device({})", self.name)
    }
}

/// The way to one kind of GPU.
struct Vendor {
    name: &'static str,
    count: fn() -> Result<usize>,
    open: fn(usize) -> Result<Arc<dyn Backend>>,
}

impl Vendor {
    fn device(&self, index: usize) -> Result<Device> {
        Ok(Device::from_backend(&format!("{}:{index}", self.name), (self.open)(index)?))
    }
}

/// A vendor whose feature has the same name. Without the feature, it says so.
macro_rules! vendor {
    ($name:literal, $runtime:ident) => {{
        #[cfg(feature = $name)]
        let vendor = Vendor { name: $name, count: $runtime::device_count, open: $runtime::open };
        #[cfg(not(feature = $name))]
        let vendor = {
            fn not_built<T>() -> Result<T> {
                Err(Error::unavailable($name, concat!("molkern was built without its `", $name, "` feature")))
            }
            Vendor { name: $name, count: not_built, open: |_| not_built() }
        };
        vendor
    }};
}

const VENDORS: [Vendor; 2] = [vendor!("cuda", molkern_cuda), vendor!("hip", molkern_hip)];
