//! Explicit pairs. `docs/neighbors.md` explains the method.
//!
//! Sorted atoms form *blocks*, which are the tasks, and *groups*. A block's *halo* holds its candidates in the order
//! of the list, so no row needs sorting. One pass marks and counts the pairs, and a second writes them.

mod block;
mod budget;
mod columns;
mod halo;
mod output;
mod rows;
mod scan;
mod system;
mod tree;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use molkern_core::exclusions::Exclusions;
use molkern_core::lattice::check_positions;
use molkern_core::neighbors::{NeighborPlan, NeighborSettings, NeighborSystem, PairAddresses, Pairs, Positions};
use molkern_core::vector::{Vector, dot, sub};
use molkern_core::{DeviceVectors, Result};
use rayon::prelude::*;

use crate::host::{Host, Scratch};
use crate::memory::{Account, copy_into, grow, held, reserve, resize};
use block::Block;
use budget::{Budget, SMALL};
use halo::{Candidate, Gatherer};
use output::Output;
use rows::RowBuilder;
use scan::{Marks, Scanner};
use system::SortedSystem;

/// The atoms that share one narrowed halo, and a leaf of the tree.
const GROUP: usize = 32;
const ATOMS_PER_TASK: usize = 4096;
const SYSTEMS_PER_TASK: usize = 8;
const WHAT: &str = "the search for pairs";

/// Large blocks sort fewer candidates in all, and small ones give a small batch enough tasks.
fn block_size(atoms: usize) -> usize {
    (atoms / 128).next_power_of_two().clamp(128, 1024)
}

/// One system, and the halos of its blocks.
#[derive(Default)]
struct Member {
    system: SortedSystem,
    halos: Vec<Vec<Candidate>>,
    /// One for each group.
    marks: Vec<Marks>,
}

pub struct Neighbors {
    host: Arc<Host>,
    settings: NeighborSettings,
    exclusions: Option<Exclusions>,
    members: Vec<Member>,
    /// The positions that the halos were gathered at, if a skin keeps them in use.
    searched_at: Option<Vec<Vector>>,
    searches: u64,
    /// A copy of positions that came with strides or as f32.
    staged: Vec<Vector>,
    scratch: Scratch<(Gatherer, Scanner, RowBuilder)>,
    /// How many pairs each atom has, and where they start.
    counts: Vec<AtomicU32>,
    starts: Vec<usize>,
    pairs: Pairs,
    account: Account,
}

impl Neighbors {
    pub fn new(host: &Arc<Host>, settings: &NeighborSettings) -> Self {
        Self {
            host: host.clone(),
            settings: *settings,
            exclusions: None,
            members: Vec::new(),
            searched_at: None,
            searches: 0,
            staged: Vec::new(),
            scratch: Scratch::default(),
            counts: Vec::new(),
            starts: Vec::new(),
            pairs: Pairs::empty(settings),
            account: host.ledger.open(0),
        }
    }

    fn list(&mut self, positions: &[Vector], systems: &[NeighborSystem]) -> Result<Vec<usize>> {
        self.scratch.prepare();
        let search = !self.halos_hold(positions, systems);
        if search {
            self.sort(positions, systems)?;
            Budget::new(self.bytes()).check_least(&self.settings, systems)?;
        }
        self.mark(positions, search)?;
        self.write(positions)?;
        if search && self.settings.skin > 0.0 {
            copy_into(self.searched_at.get_or_insert_default(), positions, WHAT)?;
        }
        self.searches += u64::from(search);
        let firsts = self.members.iter().map(|member| member.system.first).chain([positions.len()]);
        Ok(firsts.map(|first| self.starts[first]).collect())
    }

    /// Whether the systems are the same, and no atom has moved by more than half the skin.
    fn halos_hold(&self, positions: &[Vector], systems: &[NeighborSystem]) -> bool {
        let known =
            self.members.iter().map(|member| NeighborSystem::new(member.system.atoms(), member.system.boundary));
        let limit = 0.25 * self.settings.skin * self.settings.skin;
        let stayed = |(&now, &then): (&Vector, &Vector)| dot(sub(now, then), sub(now, then)) <= limit;
        self.searched_at.as_ref().is_some_and(|searched_at| {
            known.eq(systems.iter().copied()) && positions.par_iter().zip(searched_at).with_min_len(1 << 14).all(stayed)
        })
    }

    fn sort(&mut self, positions: &[Vector], systems: &[NeighborSystem]) -> Result<()> {
        let (block, reach) = (block_size(positions.len()), self.settings.cutoff + self.settings.skin);
        reserve(&mut self.members, systems.len(), WHAT)?;
        self.members.resize_with(systems.len(), Member::default);
        self.members.iter_mut().zip(systems).fold(0, |first, (member, given)| {
            (member.system.first, member.system.boundary) = (first, given.boundary);
            first + given.atoms
        });
        let sorted = self.members.par_iter_mut().zip(systems).map(|(Member { system, halos, marks }, given)| {
            resize(halos, given.atoms.div_ceil(block), Vec::new(), WHAT)?;
            resize(marks, given.atoms.div_ceil(GROUP), Marks::default(), WHAT)?;
            system.sort(&positions[system.first..][..given.atoms], reach, block)
        });
        sorted.reduce(|| Ok(()), Result::and)
    }

    /// Marks the pairs, and allots each atom its row. With `search` it gathers each halo first.
    fn mark(&mut self, positions: &[Vector], search: bool) -> Result<()> {
        grow(&mut self.counts, positions.len(), WHAT)?;
        let budget = Budget::new(self.bytes());
        let threads = rayon::current_num_threads().min(self.members.iter().map(|member| member.halos.len()).sum());
        let (settings, exclusions, size) = (&self.settings, self.exclusions.as_ref(), block_size(positions.len()));
        self.members.par_iter_mut().with_max_len(SYSTEMS_PER_TASK).try_for_each(
            |Member { system, halos, marks }| {
                let positions = &positions[system.first..][..system.atoms()];
                let blocks = system.tree.sites.par_chunks(size).zip(halos).zip(marks.par_chunks_mut(size / GROUP));
                // In a half list, blocks of low indices have most of the work, so any one must be free to change threads.
                blocks.with_max_len(1).try_for_each(|((sites, halo), marks)| {
                    self.host.check_interrupt()?;
                    let (gatherer, scanner, _) = &mut *self.scratch.local();
                    if search {
                        gatherer.gather(system, sites, settings.full, threads, halo)?;
                    }
                    let mut unpaid = held(halo) as u64;
                    let block = Block { system, sites, halo, positions, settings, exclusions };
                    scanner.scan(self.host.level, &block, marks, |marks| {
                        let pairs: u64 = marks.counts.into_iter().map(u64::from).sum();
                        unpaid += marks.bytes() as u64 + pairs * settings.bytes_per_pair();
                        if unpaid > SMALL { budget.spend(std::mem::take(&mut unpaid)) } else { Ok(()) }
                    })?;
                    for (site, count) in sites.iter().zip(marks.iter().flat_map(|marks| marks.counts)) {
                        self.counts[system.first + site.atom as usize].store(count, Relaxed);
                    }
                    budget.spend(unpaid)
                })
            },
        )?;
        resize(&mut self.starts, positions.len() + 1, 0, WHAT)?;
        let mut total = 0;
        for (end, count) in self.starts[1..].iter_mut().zip(&mut self.counts) {
            total += *count.get_mut() as usize;
            *end = total;
        }
        Ok(())
    }

    #[allow(unsafe_code)]
    fn write(&mut self, positions: &[Vector]) -> Result<()> {
        let (settings, exclusions, size) = (&self.settings, self.exclusions.as_ref(), block_size(positions.len()));
        let write_all = |output: &Output| {
            self.members.par_iter().with_max_len(SYSTEMS_PER_TASK).try_for_each(|Member { system, halos, marks }| {
                let positions = &positions[system.first..][..system.atoms()];
                let blocks = system.tree.sites.par_chunks(size).zip(halos).zip(marks.par_chunks(size / GROUP));
                blocks.with_max_len(1).try_for_each(|((sites, halo), marks)| {
                    self.host.check_interrupt()?;
                    let block = Block { system, sites, halo, positions, settings, exclusions };
                    output.write_block(self.host.level, &block, marks, &mut self.scratch.local().2)
                })
            })
        };
        // SAFETY: each atom is one site of one block of one member.
        unsafe { output::fill(&mut self.pairs, &self.starts, write_all) }
    }

    fn bytes(&self) -> usize {
        let of_member = |Member { system, halos, marks }: &Member| {
            let parts: usize = halos.iter().map(held).chain(marks.iter().map(Marks::bytes)).sum();
            system.bytes() + held(halos) + held(marks) + parts
        };
        let members = held(&self.members) + self.members.iter().map(of_member).sum::<usize>();
        let positions = self.searched_at.as_ref().map_or(0, held) + held(&self.staged);
        let exclusions = self.exclusions.as_ref().map_or(0, |all| held(&all.starts) + held(&all.partners));
        let scratch = self.scratch.bytes(|(gatherer, scanner, rows)| gatherer.bytes() + scanner.bytes() + rows.bytes());
        members
            + positions
            + exclusions
            + scratch
            + held(&self.counts)
            + held(&self.starts)
            + output::bytes_of(&self.pairs)
    }
}

/// Copies the positions that a call was given, and checks them.
fn stage(vectors: DeviceVectors, staged: &mut Vec<Vector>) -> Result<()> {
    resize(staged, vectors.atoms(), [0.0; 3], WHAT)?;
    let chunks = staged.par_chunks_mut(ATOMS_PER_TASK).enumerate().map(|(chunk, positions)| {
        let rows = (chunk * ATOMS_PER_TASK..).zip(&mut *positions);
        #[allow(unsafe_code)]
        // SAFETY: this device is the host, and the facade has checked the vectors of this call.
        rows.for_each(|(atom, position)| *position = unsafe { vectors.read_on_host(atom) });
        check_positions(positions).is_ok()
    });
    // Only a check of the whole names the right atom.
    if chunks.reduce(|| true, |a, b| a && b) { Ok(()) } else { check_positions(staged) }
}

impl NeighborPlan for Neighbors {
    fn set_exclusions(&mut self, exclusions: Option<&Exclusions>) -> Result<()> {
        self.exclusions = exclusions.cloned();
        self.account.set(self.bytes());
        Ok(())
    }

    fn find(&mut self, positions: Positions<'_>, systems: &[NeighborSystem]) -> Result<Vec<usize>> {
        let (host, mut staged) = (self.host.clone(), std::mem::take(&mut self.staged));
        let starts = host.run(|| match positions {
            Positions::Host(positions) => self.list(positions, systems),
            Positions::Device(vectors, _) => {
                stage(vectors, &mut staged)?;
                self.list(&staged, systems)
            }
        });
        self.staged = staged;
        if starts.is_err() {
            // What an absurd input took is given back.
            (self.members, self.searched_at, self.scratch) = Default::default();
            self.pairs = Pairs::empty(&self.settings);
        }
        self.account.set(self.bytes());
        starts
    }

    fn addresses(&self) -> PairAddresses {
        self.pairs.addresses()
    }

    fn download(&self, pairs: &mut Pairs) -> Result<()> {
        pairs.indices.clone_from(&self.pairs.indices);
        pairs.shifts.clone_from(&self.pairs.shifts);
        pairs.distances.clone_from(&self.pairs.distances);
        pairs.vectors.clone_from(&self.pairs.vectors);
        Ok(())
    }

    fn on_host(&self) -> Option<&Pairs> {
        Some(&self.pairs)
    }

    fn searches(&self) -> u64 {
        self.searches
    }
}
