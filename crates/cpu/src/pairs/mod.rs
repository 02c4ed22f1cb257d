//! Explicit pairs. `docs/pairs.md` explains the method.
//!
//! Sorted atoms form *blocks*, which are the tasks, and *groups*. A block's *halo* holds its candidates in the order
//! of the list, so no row needs sorting. Each block is scanned twice: to count its atoms' pairs, and to write them.

mod halo;
mod output;
mod scan;
mod system;
mod tree;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use molkern_core::lattice::check_positions;
use molkern_core::neighbors::Exclusions;
use molkern_core::pairs::{PairAddresses, PairPlan, PairSettings, PairSystem, Pairs, Positions};
use molkern_core::vector::{Vector, dot, sub};
use molkern_core::{Error, Result};
use rayon::prelude::*;

use crate::host::{Host, Scratch};
use crate::memory::{Account, copy_into, free_bytes, held, reserve, resize};
use halo::{Candidate, Gatherer};
use output::Output;
use scan::{Block, Scanner};
use system::SortedSystem;

/// The atoms that share one narrowed halo, and a leaf of the tree.
const GROUP: usize = 32;
/// Fewer bytes than this are not worth asking the system about.
const SMALL: u64 = 256 << 20;
const WHAT: &str = "the search for pairs";

/// Large blocks sort fewer candidates in all, and small ones give a small batch enough tasks.
fn block_size(atoms: usize) -> usize {
    (atoms / 128).next_power_of_two().clamp(128, 512)
}

/// One system, and what its blocks keep.
#[derive(Default)]
struct Member {
    system: SortedSystem,
    halos: Vec<Vec<Candidate>>,
    /// The number of pairs of each site.
    counts: Vec<u32>,
}

pub struct PairFinder {
    host: Arc<Host>,
    settings: PairSettings,
    exclusions: Option<Exclusions>,
    members: Vec<Member>,
    /// The positions that the halos were gathered at, if a skin keeps them in use.
    searched_at: Option<Vec<Vector>>,
    searches: u64,
    /// A copy of positions that came with strides or as f32.
    staged: Vec<Vector>,
    scratch: Scratch<(Gatherer, Scanner)>,
    /// Where each atom's pairs start.
    starts: Vec<usize>,
    pairs: Pairs,
    account: Account,
}

impl PairFinder {
    pub fn new(host: &Arc<Host>, settings: &PairSettings) -> Self {
        Self {
            host: host.clone(),
            settings: *settings,
            exclusions: None,
            members: Vec::new(),
            searched_at: None,
            searches: 0,
            staged: Vec::new(),
            scratch: Scratch::default(),
            starts: Vec::new(),
            pairs: Pairs::empty(settings),
            account: host.ledger.open(0),
        }
    }

    fn list(&mut self, positions: &[Vector], systems: &[PairSystem]) -> Result<Vec<usize>> {
        self.scratch.prepare();
        let search = !self.halos_hold(positions, systems);
        if search {
            self.sort(positions, systems)?;
        }
        self.count(positions, search)?;
        self.write(positions)?;
        if search && self.settings.skin > 0.0 {
            copy_into(self.searched_at.get_or_insert_default(), positions, WHAT)?;
        }
        self.searches += u64::from(search);
        let firsts = self.members.iter().map(|member| member.system.first).chain([positions.len()]);
        Ok(firsts.map(|first| self.starts[first]).collect())
    }

    /// Whether the systems are the same, and no atom has moved by more than half the skin.
    fn halos_hold(&self, positions: &[Vector], systems: &[PairSystem]) -> bool {
        let known = self.members.iter().map(|member| PairSystem::new(member.system.atoms(), member.system.boundary));
        let limit = 0.25 * self.settings.skin * self.settings.skin;
        let stayed = |(&now, &then): (&Vector, &Vector)| dot(sub(now, then), sub(now, then)) <= limit;
        self.searched_at.as_ref().is_some_and(|searched_at| {
            known.eq(systems.iter().copied()) && positions.par_iter().zip(searched_at).with_min_len(1 << 14).all(stayed)
        })
    }

    fn sort(&mut self, positions: &[Vector], systems: &[PairSystem]) -> Result<()> {
        let (block, reach) = (block_size(positions.len()), self.settings.cutoff + self.settings.skin);
        reserve(&mut self.members, systems.len(), WHAT)?;
        self.members.resize_with(systems.len(), Member::default);
        self.members.iter_mut().zip(systems).fold(0, |first, (member, given)| {
            (member.system.first, member.system.boundary) = (first, given.boundary);
            first + given.atoms
        });
        let sorted = self.members.par_iter_mut().zip(systems).map(|(Member { system, halos, counts }, given)| {
            resize(halos, given.atoms.div_ceil(block), Vec::new(), WHAT)?;
            resize(counts, given.atoms, 0, WHAT)?;
            system.sort(&positions[system.first..][..given.atoms], reach, block)
        });
        sorted.reduce(|| Ok(()), Result::and)
    }

    /// Allots each atom its row. With `search` it gathers each halo first.
    fn count(&mut self, positions: &[Vector], search: bool) -> Result<()> {
        let budget = Budget { held: self.bytes() as u64, spent: AtomicU64::new(0), free: OnceLock::new() };
        let (settings, exclusions, size) = (&self.settings, self.exclusions.as_ref(), block_size(positions.len()));
        self.members.par_iter_mut().try_for_each(|Member { system, halos, counts }| {
            let positions = &positions[system.first..][..system.atoms()];
            let blocks = system.tree.sites.par_chunks(size).zip(halos).zip(counts.par_chunks_mut(size));
            blocks.try_for_each(|((sites, halo), counts)| {
                let (gatherer, scanner) = &mut *self.scratch.local();
                if search {
                    gatherer.gather(system, sites, settings.full, halo)?;
                }
                let (mut rows, mut unpaid) = (0, held(halo) as u64);
                let block = Block { system, sites, halo, positions, settings, exclusions };
                scanner.scan(self.host.level, &block, &mut |_, slots| {
                    (counts[rows], rows) = (slots.len() as u32, rows + 1);
                    unpaid += slots.len() as u64 * settings.bytes_per_pair();
                    if unpaid > SMALL || rows == sites.len() {
                        budget.spend(std::mem::take(&mut unpaid))
                    } else {
                        Ok(())
                    }
                })
            })
        })?;
        resize(&mut self.starts, positions.len() + 1, 0, WHAT)?;
        for Member { system, counts, .. } in &self.members {
            let rows = &mut self.starts[system.first..];
            system.tree.sites.iter().zip(counts).for_each(|(site, &count)| rows[site.atom as usize] = count as usize);
        }
        self.starts[positions.len()] = 0;
        self.starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        Ok(())
    }

    #[allow(unsafe_code)]
    fn write(&mut self, positions: &[Vector]) -> Result<()> {
        let output = Output::new(&mut self.pairs, &self.starts)?;
        let (settings, exclusions, size) = (&self.settings, self.exclusions.as_ref(), block_size(positions.len()));
        self.members.par_iter().try_for_each(|Member { system, halos, .. }| {
            let positions = &positions[system.first..][..system.atoms()];
            system.tree.sites.par_chunks(size).zip(halos).try_for_each(|(sites, halo)| {
                let block = Block { system, sites, halo, positions, settings, exclusions };
                self.scratch.local().1.scan(self.host.level, &block, &mut |atom, slots| {
                    // SAFETY: each atom is one site of one block.
                    unsafe { output.write_row(&block, atom, slots) };
                    Ok(())
                })
            })
        })
    }

    fn bytes(&self) -> usize {
        let of_member = |Member { system, halos, counts }: &Member| {
            system.bytes() + held(halos) + halos.iter().map(held).sum::<usize>() + held(counts)
        };
        let members = held(&self.members) + self.members.iter().map(of_member).sum::<usize>();
        let positions = self.searched_at.as_ref().map_or(0, held) + held(&self.staged);
        let exclusions = self.exclusions.as_ref().map_or(0, |all| held(&all.starts) + held(&all.partners));
        let scratch = self.scratch.bytes(|(gatherer, scanner)| gatherer.bytes() + scanner.bytes());
        members + positions + exclusions + scratch + held(&self.starts) + output::bytes_of(&self.pairs)
    }
}

/// Stops the count as soon as the halos and the pairs so far would not fit, since all of it could take hours.
struct Budget {
    /// What the plan has already, and will use again.
    held: u64,
    spent: AtomicU64,
    free: OnceLock<Option<u64>>,
}

impl Budget {
    fn spend(&self, bytes: u64) -> Result<()> {
        let total = self.spent.fetch_add(bytes, Relaxed) + bytes;
        let more = total.saturating_sub(self.held);
        // Where the system does not tell, a terabyte stands in.
        if more > SMALL && more > self.free.get_or_init(free_bytes).unwrap_or(1 << 40) {
            return Err(Error::out_of_memory("the pairs found so far", total));
        }
        Ok(())
    }
}

impl PairPlan for PairFinder {
    fn set_exclusions(&mut self, exclusions: Option<&Exclusions>) -> Result<()> {
        self.exclusions = exclusions.cloned();
        self.account.set(self.bytes());
        Ok(())
    }

    fn find(&mut self, positions: Positions<'_>, systems: &[PairSystem]) -> Result<Vec<usize>> {
        let (host, mut staged) = (self.host.clone(), std::mem::take(&mut self.staged));
        let starts = host.run(|| match positions {
            Positions::Host(positions) => self.list(positions, systems),
            Positions::Device(vectors, _) => {
                resize(&mut staged, vectors.atoms(), [0.0; 3], WHAT)?;
                let rows = staged.par_iter_mut().enumerate().with_min_len(1 << 14);
                rows.for_each(|(atom, position)| *position = vectors.read_on_host(atom));
                check_positions(&staged)?;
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
