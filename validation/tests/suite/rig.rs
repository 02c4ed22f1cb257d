//! Plans, a frame and sums, with checks against the oracle.

use molkern::{
    Device, DeviceFrame, Error, ListStatistics, Nonbonded, Pme, ResolvedSettings, Result, Settings, Sums, Totals, Want,
};
use molkern_core::Part;
use molkern_validation::oracle::{Answer, Pair};

use crate::compare::{assert_matches, assert_matches_rounded, assert_same_pairs, pairs_in_range};
use crate::exact::Twins;
use crate::system::System;

pub fn everything() -> Want {
    Want::ENERGY | Want::VIRIAL
}

/// Which plans run. An open system has no mesh.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Parts {
    All,
    Pairs,
    Mesh,
}

pub struct Rig {
    pub frame: DeviceFrame,
    pub sums: Sums,
    pub nonbonded: Option<Nonbonded>,
    pub pme: Option<Pme>,
    /// It joins what each evaluation asks for.
    pub part: Want,
    settings: ResolvedSettings,
    /// What the twins are planned from, at the first check.
    recipe: (Device, Settings),
    twins: Option<(Parts, Box<Twins>)>,
}

/// Collects a finished evaluation. What was not asked for is zero.
pub fn collect(sums: &Sums, atoms: usize, totals: Totals) -> Result<Answer> {
    // NaNs show any row that is left unwritten.
    let mut forces = vec![[f64::NAN; 3]; atoms];
    sums.read_forces(&mut forces)?;
    let (energy, virial) = (totals.energy.unwrap_or_default(), totals.virial.unwrap_or_default());
    Ok(Answer { forces, energy, virial, ..Answer::default() })
}

/// Plans a system afresh and checks it.
#[track_caller]
pub fn check(device: &Device, system: &System, settings: Settings, context: &str) -> Answer {
    Rig::new(device, system, settings).check(system, context)
}

impl Rig {
    pub fn new(device: &Device, system: &System, settings: Settings) -> Self {
        Self::of(Parts::All, device, system, settings)
    }

    pub fn of(parts: Parts, device: &Device, system: &System, settings: Settings) -> Self {
        Self::plan(parts, device, system, settings).unwrap()
    }

    pub fn plan(parts: Parts, device: &Device, system: &System, settings: Settings) -> Result<Self> {
        let (topology, cell) = (&system.topology, system.cell.as_ref());
        let resolved = settings.resolve(cell)?;
        let nonbonded = (parts != Parts::Mesh).then(|| device.plan_nonbonded(topology, cell, &settings)).transpose()?;
        let pme = cell
            .filter(|_| parts != Parts::Pairs && resolved.mesh.is_some())
            .map(|cell| device.plan_pme(topology.charges(), cell, &settings));
        Ok(Self {
            nonbonded,
            pme: pme.transpose()?,
            frame: device.frame(system.atoms())?,
            sums: device.sums(system.atoms())?,
            part: Want::FORCES,
            settings: resolved,
            recipe: (device.clone(), settings),
            twins: None,
        })
    }

    pub fn run(&mut self, system: &System, want: Want) -> Result<Answer> {
        self.frame.set(&system.positions, system.cell.as_ref())?;
        let want = want | self.part;
        let totals = match (&mut self.nonbonded, &mut self.pme) {
            (Some(nonbonded), Some(pme)) => self.sums.enqueue(&self.frame, [nonbonded, pme], want)?.finish()?,
            (Some(nonbonded), None) => self.sums.enqueue(&self.frame, [nonbonded], want)?.finish()?,
            (None, Some(pme)) => self.sums.enqueue(&self.frame, [pme], want)?.finish()?,
            (None, None) => self.sums.enqueue(&self.frame, [], want)?.finish()?,
        };
        assert_eq!([totals.energy.is_some(), totals.virial.is_some()], [want.energy(), want.virial()]);
        collect(&self.sums, system.atoms(), totals)
    }

    /// The oracle's answer for the rig's plans, and the pairs behind it.
    pub fn expected(&self, system: &System) -> (Answer, Vec<Pair>) {
        let System { topology, positions, cell } = system;
        let (mut answer, mut pairs) = (Answer::new(system.atoms()), Vec::new());
        if self.nonbonded.is_some() {
            pairs = pairs_in_range(system, self.settings.cutoff);
            answer.add_part(self.part.part(), topology, positions, cell.as_ref(), &self.settings, &pairs);
        }
        if let (Some(_), Some(cell), Part::Whole | Part::Slow) = (&self.pme, cell, self.part.part()) {
            answer.add_mesh_terms(topology.charges(), positions, cell, &self.settings);
        }
        (answer, pairs)
    }

    /// Evaluates, and compares the pair set and every sum with the oracle. Then does the same in `exact`, whose bits
    /// must also be the reference's.
    #[track_caller]
    pub fn check(&mut self, system: &System, context: &str) -> Answer {
        match self.check_unless_refused(system, context) {
            Ok(answer) => answer,
            Err(error) => panic!("{context}: {error}"),
        }
    }

    #[track_caller]
    pub fn check_unless_refused(&mut self, system: &System, context: &str) -> Result<Answer> {
        let got = self.run(system, everything())?;
        let (expected, pairs) = self.expected(system);
        assert_same_pairs(&self.pairs(), &pairs, context);
        assert_matches(&got, &expected, context);
        // A test may have taken a plan away.
        let parts = match (&self.nonbonded, &self.pme) {
            (None, None) => return Ok(got),
            (None, _) => Parts::Mesh,
            (_, None) => Parts::Pairs,
            _ => Parts::All,
        };
        let (device, settings) = &self.recipe;
        let (_, twins) = match self.twins.take().filter(|twins| twins.0 == parts) {
            Some(twins) => self.twins.insert(twins),
            None => self.twins.insert((parts, Box::new(Twins::plan(parts, device, system, *settings)?))),
        };
        twins.keep_to(self.part);
        assert_matches_rounded(&twins.check(system, context)?, &expected, &pairs, &format!("{context}, exact"));
        Ok(got)
    }

    /// For sums that may be too large: they are right, or the error says so. Returns whether they were computed.
    #[track_caller]
    pub fn check_unless_too_large(&mut self, system: &System, context: &str) -> bool {
        match self.check_unless_refused(system, context) {
            Ok(_) => true,
            Err(Error::Clash { .. } | Error::Overflow { .. }) => false,
            Err(error) => panic!("{context}: {error}"),
        }
    }

    /// The last evaluation's pairs, sorted and with the lower index first.
    pub fn pairs(&mut self) -> Vec<[usize; 2]> {
        let Some(nonbonded) = &mut self.nonbonded else { return Vec::new() };
        let mut pairs = nonbonded.list_mut().pairs_in_range().unwrap();
        pairs.iter_mut().for_each(|pair| pair.sort_unstable());
        pairs.sort_unstable();
        pairs
    }

    pub fn builds(&self) -> u64 {
        self.nonbonded.as_ref().unwrap().list_builds()
    }

    pub fn statistics(&mut self) -> ListStatistics {
        self.nonbonded.as_mut().unwrap().list_statistics().unwrap()
    }

    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.nonbonded.iter_mut().try_for_each(|plan| plan.set_charges(charges))?;
        self.pme.iter_mut().try_for_each(|plan| plan.set_charges(charges))
    }
}
