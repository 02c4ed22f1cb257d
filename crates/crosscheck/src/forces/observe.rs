//! Takes a device through a system's frames, and keeps what each stage gives.

use molkern::{Device, DeviceFrame, Energy, ForceTerm, Precision, Result, Settings, Stream, Sums, Want};
use molkern_core::pme::Grids;
use molkern_core::vector::{Matrix, Vector};

use super::systems::{self, System};
use crate::caller::CallerArray;

/// Whether to ask for the energy, and for the virial. Each choice runs other kernels.
pub const WANTS: [[bool; 2]; 3] = [[false, false], [true, false], [true, true]];

/// One evaluation.
pub struct Results {
    pub forces: Vec<Vector>,
    pub energy: Option<Energy>,
    pub virial: Option<Matrix>,
}

/// The pair forces of one frame, alone.
pub struct Pairs {
    /// Sorted, with the lower index first.
    pub list: Vec<[usize; 2]>,
    /// Of the list, so far.
    pub builds: u64,
    pub results: Vec<Results>,
}

/// The mesh sum of one frame, alone.
pub struct Mesh {
    pub grids: Grids,
    pub results: Vec<Results>,
}

/// Each method plans afresh, and returns an entry per frame, with results for each of `wants`.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub system: &'a System,
    pub device: &'a Device,
    pub precision: Precision,
    pub wants: &'a [[bool; 2]],
}

impl Run<'_> {
    pub fn pairs(&self) -> Result<Vec<Pairs>> {
        let System { topology, frames, .. } = self.system;
        let mut plan = self.device.plan_nonbonded(topology, frames[0].cell.as_ref(), &self.settings())?;
        self.each_frame(|frame, sums| {
            let results = self.alone(&mut plan, frame, sums)?;
            let mut list = plan.list_mut().pairs_in_range()?;
            list.iter_mut().for_each(|pair| pair.sort_unstable());
            list.sort_unstable();
            Ok(Pairs { list, builds: plan.list_builds(), results })
        })
    }

    /// An open system gives no entries, nor does one with a part.
    pub fn mesh(&self) -> Result<Vec<Mesh>> {
        let Some(cell) = &self.system.frames[0].cell.filter(|_| self.system.part.is_none()) else {
            return Ok(Vec::new());
        };
        let mut plan = self.device.plan_pme(self.system.topology.charges(), cell, &self.settings())?;
        self.each_frame(|frame, sums| {
            Ok(Mesh { results: self.alone(&mut plan, frame, sums)?, grids: plan.grids(frame)? })
        })
    }

    /// Both together, as programs run them.
    pub fn whole(&self) -> Result<Vec<Vec<Results>>> {
        let System { topology, frames, .. } = self.system;
        let mut evaluator = self.device.plan_energy(topology, frames[0].cell.as_ref(), &self.settings())?;
        let of_frame = |systems::Frame { positions, cell }: &systems::Frame| {
            self.each_want(|want, forces| evaluator.compute_into(positions, cell.as_ref(), want, forces))
        };
        frames.iter().map(of_frame).collect()
    }

    /// The same on a caller's memory, with no wait between the frames. Only the last one's totals come back.
    pub fn steps(&self) -> Result<Vec<Results>> {
        let (System { topology, frames, part, .. }, atoms) = (self.system, self.system.topology.atoms());
        let arrays = frames.iter().map(|frame| {
            let positions = CallerArray::new(self.device, frame.positions.as_flattened().to_vec())?;
            Ok([positions, CallerArray::new(self.device, vec![f64::NAN; 3 * atoms])?])
        });
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        let mut evaluator = self.device.plan_energy(topology, frames[0].cell.as_ref(), &self.settings())?;
        let want = part.unwrap_or_default() | Want::ENERGY | Want::VIRIAL;
        for (frame, [positions, forces]) in frames.iter().zip(&mut arrays) {
            let (positions, forces) = (positions.vectors(atoms, [3, 1]), forces.vectors_mut(atoms, [3, 1]));
            evaluator.enqueue(positions, frame.cell.as_ref(), want, forces, Stream::DEFAULT)?;
        }
        let totals = evaluator.finish()?;
        let results = arrays.iter_mut().enumerate().map(|(index, [_, forces])| {
            let totals = if index + 1 == frames.len() { totals } else { Default::default() };
            Ok(Results { forces: forces.read()?.as_chunks().0.to_vec(), energy: totals.energy, virial: totals.virial })
        });
        results.collect()
    }

    fn settings(&self) -> Settings {
        self.system.settings.precision(self.precision)
    }

    fn each_frame<T>(&self, mut observe: impl FnMut(&DeviceFrame, &mut Sums) -> Result<T>) -> Result<Vec<T>> {
        let atoms = self.system.topology.atoms();
        let (mut frame, mut sums) = (self.device.frame(atoms)?, self.device.sums(atoms)?);
        let of_frame = |source: &systems::Frame| {
            frame.set(&source.positions, source.cell.as_ref())?;
            observe(&frame, &mut sums)
        };
        self.system.frames.iter().map(of_frame).collect()
    }

    fn alone(&self, plan: &mut impl ForceTerm, frame: &DeviceFrame, sums: &mut Sums) -> Result<Vec<Results>> {
        self.each_want(|want, forces| {
            let totals = sums.enqueue(frame, [&mut *plan], want)?.finish()?;
            sums.read_forces(forces).map(|()| totals)
        })
    }

    fn each_want(
        &self,
        mut compute: impl FnMut(Want, &mut [Vector]) -> Result<molkern::Totals>,
    ) -> Result<Vec<Results>> {
        let evaluate = |&[energy, virial]: &[bool; 2]| {
            let only_if = |wanted: bool, want: Want| if wanted { want } else { Want::FORCES };
            // NaNs show any row that is left unwritten.
            let mut forces = vec![[f64::NAN; 3]; self.system.topology.atoms()];
            let want = only_if(energy, Want::ENERGY) | only_if(virial, Want::VIRIAL);
            let totals = compute(want | self.system.part.unwrap_or_default(), &mut forces)?;
            Ok(Results { forces, energy: totals.energy, virial: totals.virial })
        };
        self.wants.iter().map(evaluate).collect()
    }
}

impl Results {
    /// What was asked for, in words.
    pub fn label(&self) -> &'static str {
        match (self.energy, self.virial) {
            (None, None) => "forces alone",
            (Some(_), None) => "with energies",
            (_, Some(_)) => "with the virial",
        }
    }

    /// Each energy term and each element of the virial that was asked for, by name.
    pub fn totals(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        const ELEMENTS: [&str; 9] = [
            "virial xx",
            "virial xy",
            "virial xz",
            "virial yx",
            "virial yy",
            "virial yz",
            "virial zx",
            "virial zy",
            "virial zz",
        ];
        let terms = self.energy.map(|energy| {
            [
                ("energy lj_pairs", energy.lj_pairs),
                ("energy lj_one_four", energy.lj_one_four),
                ("energy lj_tail", energy.lj_tail),
                ("energy direct", energy.direct),
                ("energy coulomb_one_four", energy.coulomb_one_four),
                ("energy exclusion", energy.exclusion),
                ("energy reciprocal", energy.reciprocal),
                ("energy self_energy", energy.self_energy),
                ("energy background", energy.background),
            ]
        });
        terms.into_iter().flatten().chain(ELEMENTS.into_iter().zip(self.virial.into_iter().flatten().flatten()))
    }
}
