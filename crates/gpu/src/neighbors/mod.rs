//! Explicit pairs. A call runs all kernels into the storage of the last one, and again only if that was too small.

mod launches;
mod layout;
mod storage;

use molkern_core::exclusions::Exclusions;
use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::neighbors::{NeighborPlan, NeighborSettings, NeighborSystem, PairAddresses, Pairs, Positions};
use molkern_core::vector::Vector;
use molkern_core::{Error, Result};

use crate::foreign::ForeignVectors;
use crate::gpu::{Buffer, Gpu};
use crate::runtime::{Batch, Queue};
use crate::stretchy::Stretchy;
pub use launches::program;
use launches::{Kernels, Pass};
use layout::Layout;
use storage::{Lists, Report, Workspace};

/// The kernels number pairs and candidates in 32 bits.
const MAX_PAIRS: usize = u32::MAX as usize;
const MAX_CANDIDATES: usize = 1 << 31;
/// Marks the index of an atom whose coordinates are usable, but whose shifts are not.
const FAR_OUT: u32 = 1 << 31;

pub struct GpuNeighbors {
    gpu: Gpu,
    settings: NeighborSettings,
    kernels: Kernels,
    queue: Box<dyn Queue>,
    /// The starts and the partners of [`Exclusions`].
    exclusions: Option<[Buffer<u32>; 2]>,
    uploaded: Stretchy<Vector>,
    /// Those that the layout and the workspace are for.
    systems: Vec<NeighborSystem>,
    layout: Layout,
    workspace: Workspace,
    lists: Lists,
    /// Whether the candidates are those of a finished search of these systems.
    has_candidates: bool,
    /// The last batch of a search and of a reuse.
    last_batches: [Batch; 2],
    searches: u64,
}

impl GpuNeighbors {
    pub fn new(gpu: &Gpu, settings: &NeighborSettings) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            settings: *settings,
            kernels: launches::load(gpu, settings)?,
            queue: gpu.runtime().queue()?,
            exclusions: None,
            uploaded: Stretchy::default(),
            systems: Vec::new(),
            layout: Layout::default(),
            workspace: Workspace::new(gpu)?,
            lists: Lists::default(),
            has_candidates: false,
            last_batches: Default::default(),
            searches: 0,
        })
    }

    fn lay_out(&mut self, systems: &[NeighborSystem]) -> Result<()> {
        self.systems.clear();
        (self.layout, self.has_candidates) = (Layout::default(), false);
        self.workspace.staged_systems.fit(&self.gpu, systems.len(), "the systems")?;
        for (staged, system) in self.workspace.staged_systems.on_host()?.iter_mut().zip(systems) {
            *staged = self.layout.add(system, &self.settings)?;
        }
        self.workspace.fit(&self.gpu, &self.layout, systems.len(), self.settings.skin > 0.0)?;
        self.systems.extend(systems);
        Ok(())
    }

    /// Makes the positions ready for the queue's next work.
    fn receive(&mut self, positions: Positions<'_>) -> Result<ForeignVectors> {
        match positions {
            Positions::Device(vectors, stream) => self.queue.follow(stream).map(|()| vectors.into()),
            Positions::Host(rows) => {
                self.uploaded.fit(&self.gpu, rows.len(), "positions")?;
                self.uploaded.write(rows)?;
                Ok(ForeignVectors { first: self.uploaded.address(), strides: [3, 1], is_f64: 1, padding: 0 })
            }
        }
    }

    fn run(&mut self, pass: Pass, given: ForeignVectors) -> Result<Report> {
        let (batch, last) = (self.batch(pass, given), &mut self.last_batches[usize::from(pass == Pass::Reuse)]);
        // A graph costs more to build than it saves in one run, and some callers never bring the same sizes twice.
        let started = if batch == *last { self.queue.submit(&batch) } else { self.queue.append(&batch.tail) };
        if pass != Pass::Write {
            *last = batch;
        }
        // Some launches may have started even if another failed.
        started.and(self.queue.wait())?;
        self.workspace.report.first()
    }

    /// Runs passes until the pairs are written, and returns their number.
    fn complete(&mut self, given: ForeignVectors) -> Result<usize> {
        let may_reuse = std::mem::take(&mut self.has_candidates) && self.settings.skin > 0.0;
        let (mut pass, mut searched) = (if may_reuse { Pass::Reuse } else { Pass::Search }, false);
        loop {
            searched |= pass == Pass::Search;
            let Report { tally, faulty } = self.run(pass, given)?;
            let (candidates, pairs) = (tally.candidates as usize, tally.pairs as usize);
            pass = if tally.fault != 0 {
                return Err(self.blame((!tally.fault & !FAR_OUT) as usize, faulty));
            } else if tally.is_stale != 0 {
                Pass::Search
            } else if candidates > MAX_CANDIDATES {
                return Err(too_many_candidates());
            } else if candidates > self.lists.candidate_room {
                self.lists.fit_candidates(&self.gpu, candidates)?;
                Pass::Search
            } else if pairs > MAX_PAIRS {
                return Err(Error::overflow(format!("there are {pairs} pairs, but a GPU lists fewer than 2³²")));
            } else if pairs > self.lists.pair_room {
                self.lists.fit_pairs(&self.gpu, pairs, &self.settings)?;
                Pass::Write
            } else {
                (self.has_candidates, self.searches) = (true, self.searches + u64::from(searched));
                return Ok(pairs);
            };
        }
    }

    /// The error that the host would have given for an atom that the kernels refused.
    fn blame(&self, atom: usize, position: Vector) -> Error {
        let mut end = 0;
        let system = self.systems.iter().find(|system| {
            end += system.atoms;
            atom < end
        });
        let coordinates =
            position.iter().try_for_each(|&value| Error::check_atom(atom, "coordinate", value, MAX_COORDINATE));
        let error = coordinates.err().or_else(|| system?.boundary.home(atom, position).err());
        error.unwrap_or_else(|| Error::device(format!("atom index {atom} was refused for no reason")))
    }
}

impl NeighborPlan for GpuNeighbors {
    fn set_exclusions(&mut self, exclusions: Option<&Exclusions>) -> Result<()> {
        let upload = |values: &[u32]| self.gpu.upload(values, "exclusions");
        self.exclusions = match exclusions {
            Some(exclusions) => Some([upload(&exclusions.starts)?, upload(&exclusions.partners)?]),
            None => None,
        };
        Ok(())
    }

    fn find(&mut self, positions: Positions<'_>, systems: &[NeighborSystem]) -> Result<Vec<usize>> {
        if self.systems.is_empty() || systems != self.systems {
            self.lay_out(systems)?;
        }
        if self.layout.atoms == 0 {
            let is_reuse = std::mem::replace(&mut self.has_candidates, true) && self.settings.skin > 0.0;
            self.searches += u64::from(!is_reuse);
            return Ok(vec![0; systems.len() + 1]);
        }
        let given = self.receive(positions)?;
        // A search that fails may have filled the device on its way.
        let pairs = self.complete(given).inspect_err(|_| self.lists = Lists::default())?;
        let starts = &self.workspace.system_starts.on_host()?[..systems.len()];
        Ok(starts.iter().map(|&start| start as usize).chain([pairs]).collect())
    }

    fn addresses(&self) -> PairAddresses {
        self.lists.addresses(&self.settings)
    }

    fn download(&self, pairs: &mut Pairs) -> Result<()> {
        self.lists.download(pairs)
    }

    fn searches(&self) -> u64 {
        self.searches
    }
}

fn too_many_candidates() -> Error {
    Error::overflow("the atoms are so crowded that there are over 2³¹ candidates for pairs, more than a GPU can list")
}
