//! What the reference and the oracle give for a system.

use std::sync::Arc;

use molkern::{Device, Precision, ResolvedSettings, Result};
use molkern_core::Part;
use molkern_core::vector::norm;
use molkern_cpu::reference::Reference;
use rayon::prelude::*;

use super::observe::{Mesh, Pairs, Results, Run};
use super::systems::{Frame, System};
use crate::REFERENCE;
use crate::oracle::{Answer, Input, moves, pairs_within};

/// In Å. So near the cutoff, the lattice decides whether a pair counts, and the oracle follows the reference.
const DOUBT: f64 = 1e-5;

/// Each list has an entry per frame. The reference is asked once, for everything.
pub struct Expected {
    pub system: System,
    pub settings: ResolvedSettings,
    pub pairs: Vec<Pairs>,
    pub mesh: Vec<Mesh>,
    pub whole: Vec<Vec<Results>>,
    pub oracle: Vec<Oracle>,
}

pub struct Oracle {
    /// From a search over all pairs and images.
    pub list: Vec<[usize; 2]>,
    pub answer: Answer,
}

pub fn reference() -> Device {
    Device::from_backend(REFERENCE, Arc::new(Reference))
}

/// Hands the oracle a frame that has no pair in doubt.
pub fn with_input<T>(system: &System, Frame { positions, cell }: &Frame, ask: impl FnOnce(Input) -> T) -> Result<T> {
    let (topology, cell) = (&system.topology, cell.as_ref());
    let settings = system.settings.resolve(cell)?;
    let pairs = pairs_within(positions, cell, topology.exclusions(), settings.cutoff + DOUBT);
    assert!(pairs.iter().all(|pair| norm(pair.displacement) < settings.cutoff - DOUBT), "{}", system.name);
    Ok(ask(Input { topology, positions, cell, settings: &settings, pairs: &pairs, part: Part::Whole }))
}

impl Expected {
    pub fn new(system: System) -> Result<Self> {
        let settings = system.settings.resolve(system.frames[0].cell.as_ref())?;
        let device = reference();
        let run = Run { system: &system, device: &device, precision: Precision::Exact, wants: &[[true; 2]] };
        let pairs = run.pairs()?;
        let ask = |(frame, pairs): (&Frame, &Pairs)| Oracle::new(&system, frame, &settings, &pairs.list);
        let (oracle, (mesh, whole)) =
            rayon::join(|| system.frames.par_iter().zip(&pairs).map(ask).collect(), || (run.mesh(), run.whole()));
        Ok(Self { settings, pairs, mesh: mesh?, whole: whole?, oracle, system })
    }
}

impl Oracle {
    fn new(
        system: &System,
        Frame { positions, cell }: &Frame,
        settings: &ResolvedSettings,
        listed: &[[usize; 2]],
    ) -> Self {
        let (topology, cutoff) = (&system.topology, settings.cutoff);
        let mut pairs = pairs_within(positions, cell.as_ref(), topology.exclusions(), cutoff + DOUBT);
        pairs.retain(|pair| norm(pair.displacement) < cutoff - DOUBT || listed.binary_search(&pair.atoms).is_ok());
        pairs.retain(|pair| moves(topology, pair.atoms));
        let (mut answer, part) = (Answer::new(positions.len()), system.part.unwrap_or_default().part());
        answer.add_part(part, topology, positions, cell.as_ref(), settings, &pairs);
        if let Some(cell) = cell.as_ref().filter(|_| settings.mesh.is_some() && part != Part::Fast) {
            answer.add_mesh_terms(topology.charges(), positions, cell, settings);
        }
        Self { list: pairs.iter().map(|pair| pair.atoms).collect(), answer }
    }
}
