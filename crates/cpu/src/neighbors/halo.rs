//! The candidates of a block: the images of atoms within reach of its box, in the order of the list.

use molkern_core::bounds::Bounds;
use molkern_core::vector::sub;
use molkern_core::{Error, Result};

use super::WHAT;
use super::system::{SortedSystem, fractional_bounds};
use super::tree::{Site, bounds_of};
use crate::memory::{check_room, held, reserve, resize};

/// A block with more candidates has far more pairs than any memory holds.
const MAX_CANDIDATES: usize = 1 << 28;
/// About what a thread holds for each, in the halo, the sort, the scan and a row.
const BYTES_PER_CANDIDATE: usize = 160;
/// The widest digit of the sort, whose counters stay in the first cache.
const MAX_DIGIT_BITS: u32 = 11;

/// An image of an atom.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    /// Its index within its system.
    pub atom: u32,
    /// From the atom's position. A pair's shift is this plus the home of its first atom.
    pub shift: [i32; 3],
}

#[derive(Debug, Clone, Copy, Default)]
struct Key {
    atom: u32,
    image: u32,
}

/// One thread's space for gathering halos.
#[derive(Default)]
pub struct Gatherer {
    images: Vec<[i32; 3]>,
    keys: Vec<Key>,
    spare_keys: Vec<Key>,
    counters: Vec<u32>,
}

impl Gatherer {
    /// Fills `halo` in ascending order of atom, then shift. For a half list it skips atoms below all of the block's.
    ///
    /// `threads` is how many may be doing so at once.
    pub fn gather(
        &mut self,
        system: &SortedSystem,
        block: &[Site],
        full: bool,
        threads: usize,
        halo: &mut Vec<Candidate>,
    ) -> Result<()> {
        let SortedSystem { boundary, reach, .. } = system;
        let bounds = bounds_of(block.iter().map(|site| site.at));
        // Moving the block back is the same as moving all other atoms forth.
        let query = |image: [i32; 3]| {
            let translation = boundary.translation(image);
            Bounds { low: sub(bounds.low, translation), high: sub(bounds.high, translation) }
        };
        let (own, all) = (fractional_bounds(block, boundary), &system.fractional_bounds);
        let images = boundary.shifts_near(sub(own.low, all.high), sub(own.high, all.low), *reach);
        self.images.clear();
        self.images.extend(images.filter(|&image| system.bounds.squared_distance(&query(image)) < reach * reach));
        self.images.sort_unstable();

        let least = if full { 0 } else { block.iter().map(|site| site.atom).min().unwrap_or(0) };
        let mut count = 0;
        for (image, query) in (0..).zip(self.images.iter().map(|&image| query(image))) {
            system.tree.search(&query, *reach, &mut |sites| {
                make_room(&mut self.keys, count + sites.len(), threads)?;
                let (keys, mut kept) = (&mut self.keys[count..], 0);
                for &Site { at, atom } in sites {
                    keys[kept] = Key { atom, image };
                    kept += usize::from((query.squared_distance(&Bounds::point(at)) < reach * reach) & (atom >= least));
                }
                count += kept;
                Ok(())
            })?;
        }
        self.sort_by_atom(count, system.atoms())?;

        halo.clear();
        reserve(halo, count, WHAT)?;
        halo.extend(self.keys[..count].iter().map(|&Key { atom, image }| {
            let (image, home) = (self.images[image as usize], system.homes[atom as usize]);
            Candidate { atom, shift: [image[0] - home[0], image[1] - home[1], image[2] - home[2]] }
        }));
        Ok(())
    }

    /// A radix sort. It is stable, so each atom's images stay in order.
    fn sort_by_atom(&mut self, count: usize, atoms: usize) -> Result<()> {
        resize(&mut self.spare_keys, self.keys.len(), Key::default(), WHAT)?;
        let bits = atoms.next_power_of_two().ilog2();
        let passes = bits.div_ceil(MAX_DIGIT_BITS);
        for pass in 0..passes {
            let width = bits.div_ceil(passes);
            let digit = |key: &Key| (key.atom >> (pass * width)) as usize & ((1 << width) - 1);
            self.counters.clear();
            self.counters.resize(1 << width, 0);
            let (keys, sorted, counters) = (&self.keys[..count], &mut self.spare_keys[..], &mut self.counters[..]);
            keys.iter().for_each(|key| counters[digit(key)] += 1);
            counters.iter_mut().fold(0, |start, counter| start + std::mem::replace(counter, start));
            for key in keys {
                let next = &mut counters[digit(key)];
                sorted[*next as usize] = *key;
                *next += 1;
            }
            std::mem::swap(&mut self.keys, &mut self.spare_keys);
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        held(&self.images) + held(&self.keys) + held(&self.spare_keys) + held(&self.counters)
    }
}

/// Fails long before the keys themselves fill the memory, since every thread may be on the same way.
fn make_room(keys: &mut Vec<Key>, count: usize, threads: usize) -> Result<()> {
    if count <= keys.len() {
        return Ok(());
    }
    let grown = count.next_power_of_two();
    let bytes = grown as u64 * (BYTES_PER_CANDIDATE * threads) as u64;
    if grown > MAX_CANDIDATES {
        return Err(Error::out_of_memory(WHAT, bytes));
    }
    check_room(bytes, WHAT)?;
    resize(keys, grown, Key::default(), WHAT)
}
