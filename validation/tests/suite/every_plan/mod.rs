//! What holds for every kind of plan alike. Each runs in `exact`, so one comparison of bits serves them all.
//!
//! The settings are those of other tests, so the emulators compile no kernel for these.

pub mod card;
pub mod faults;
pub mod inputs;

use molkern::{
    Alchemy, Boundary, Cell, Device, DeviceMesh, Energy, Grid, NeighborSettings, PotentialSettings, Precision, RdfBins,
    RdfPairs, Result, Settings, SurfaceSettings,
};

use crate::engine::{switched, with_table};
use crate::exact::reference;
use crate::groups::dealt;
use crate::rig::everything;
use crate::system::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Algorithm {
    Neighbors,
    Energy,
    Alchemy,
    GroupEnergies,
    AtomEnergies,
    Potential,
    Rdf,
    Surface,
    Isosurface,
}

use Algorithm::*;

const ALGORITHMS: [Algorithm; 9] =
    [Neighbors, Energy, Alchemy, GroupEnergies, AtomEnergies, Potential, Rdf, Surface, Isosurface];

/// Every bit of a result.
type Bits = Vec<u64>;
/// Runs a plan on a system's positions and cell.
type Run = Box<dyn FnMut(&System) -> Result<Bits>>;

/// Its potential has the mesh [`GRID`].
fn usual_cell() -> Cell {
    Cell::from_lengths_and_angles([29.5, 24.7, 32.2], [75.0, 100.0, 115.0]).unwrap()
}

fn usual_system(atoms: usize) -> System {
    System::fluid(1, atoms, usual_cell())
}

fn bits<T: Copy + Into<f64>>(values: &[T]) -> Bits {
    values.iter().map(|&value| value.into().to_bits()).collect()
}

fn forces_and_totals(forces: &[[f64; 3]], energy: Option<Energy>, virial: Option<[[f64; 3]; 3]>) -> Bits {
    let energy = energy.unwrap();
    bits(&[forces.as_flattened(), virial.unwrap().as_flattened(), &[energy.lj(), energy.electrostatic()]].concat())
}

fn mesh_bits(mesh: DeviceMesh<'_>) -> Result<Bits> {
    let (measures, mesh) = ([mesh.area(), mesh.volume()], mesh.download()?);
    Ok([bits(&measures), bits(mesh.vertices.as_flattened()), bits(mesh.triangles.as_flattened())].concat())
}

impl Algorithm {
    /// The others take values on a grid.
    fn reads_positions(self) -> bool {
        self != Isosurface
    }

    fn plan(self, device: &Device, system: &System) -> Result<Run> {
        self.plan_with(device, system, switched())
    }

    fn plan_with(self, device: &Device, system: &System, settings: Settings) -> Result<Run> {
        let (settings, atoms) = (settings.precision(Precision::Exact), system.atoms());
        let (tabulated, cell) = (|| with_table(system).topology, system.cell.as_ref());
        Ok(match self {
            Neighbors => {
                let mut list = device.plan_neighbors(&NeighborSettings::new(4.0).distances(true))?;
                Box::new(move |system| {
                    let pairs =
                        list.compute(&system.positions, &Boundary::of_cell(system.cell.as_ref())?)?.download()?;
                    Ok([bits(pairs.indices.as_flattened()), bits(&pairs.distances.unwrap())].concat())
                })
            }
            Energy => {
                let mut plan = device.plan_energy(&tabulated(), cell, &settings)?;
                Box::new(move |system| {
                    let got = plan.compute(&system.positions, system.cell.as_ref(), everything())?;
                    Ok(forces_and_totals(&got.forces, got.energy, got.virial))
                })
            }
            Alchemy => {
                let path = Alchemy::new().appearing([0]).vanishing(atoms.saturating_sub(3).max(1)..atoms);
                let mut plan = device.plan_alchemy(&system.topology, cell, &settings, &path)?;
                plan.set_foreign_lambdas(&[0.5, 0.9])?;
                Box::new(move |system| {
                    let got = plan.compute(&system.positions, system.cell.as_ref(), 0.7, everything())?;
                    let by_lambda = [&got.foreign[..], &[got.du_dlambda.unwrap().total()]].concat();
                    Ok([forces_and_totals(&got.forces, got.energy, got.virial), bits(&by_lambda)].concat())
                })
            }
            GroupEnergies => {
                let (rows, columns) = (dealt(atoms.min(1000), 2), dealt(atoms, 3));
                let mut plan = device.plan_group_energies(&tabulated(), cell, &settings, &rows, &columns)?;
                Box::new(move |system| {
                    let got = plan.compute(&system.positions, system.cell.as_ref())?;
                    Ok(bits(&[got.lj, got.electrostatic].concat()))
                })
            }
            AtomEnergies => {
                let mut plan = device.plan_atom_energies(&tabulated(), cell, &settings)?;
                Box::new(move |system| {
                    let got = plan.compute(&system.positions, system.cell.as_ref())?;
                    Ok(bits(&[got.lj, got.electrostatic, got.potential].concat()))
                })
            }
            Potential => {
                let settings = PotentialSettings::new().spacing(4.0).precision(Precision::Exact);
                let mut plan = device.plan_potential(system.topology.charges(), &[[0.0; 3]], cell, &settings)?;
                Box::new(move |system| {
                    plan.reset()?;
                    plan.add(&system.positions, system.cell.as_ref())?;
                    Ok(bits(&plan.result()?.values()?))
                })
            }
            Rdf => {
                let all: Vec<_> = (0..atoms).collect();
                let (mut plan, pairs) = (device.plan_rdf(&RdfBins::new(0.0, 6.0, 30)?)?, RdfPairs::new(&all, &all)?);
                Box::new(move |system| {
                    plan.reset()?;
                    plan.add(&system.positions, system.cell.as_ref(), &pairs)?;
                    Ok(plan.result()?.counts().to_vec())
                })
            }
            Surface => {
                let settings = SurfaceSettings::new().spacing(3.0).precision(Precision::Exact);
                let mut plan = device.plan_surface(&vec![1.5; atoms], &settings)?;
                Box::new(move |system| mesh_bits(plan.compute(&system.positions)?))
            }
            Isosurface => {
                let mut plan = device.plan_isosurface()?;
                Box::new(move |system| {
                    let side = (3.0 * system.atoms() as f64).cbrt() as usize;
                    let values = system.positions.as_flattened()[..side.pow(3)].iter().map(|&value| value.sin() as f32);
                    mesh_bits(plan.extract(
                        &Grid::new([0.0; 3], 1.0, [side; 3])?,
                        &Vec::from_iter(values),
                        None,
                        0.5,
                    )?)
                })
            }
        })
    }

    /// Plans afresh.
    fn once(self, device: &Device, system: &System) -> Result<Bits> {
        self.plan(device, system)?(system)
    }

    fn expected(self, system: &System) -> Bits {
        let bits = self.once(&reference(), system).unwrap();
        assert!(bits.iter().filter(|&&word| word != 0).count() > 10, "{self:?} has next to nothing to compare");
        bits
    }
}
