//! What a block's pairs depend on, and the rules that are applied to them one by one, in f64.

use molkern_core::exclusions::Exclusions;
use molkern_core::neighbors::{NeighborSettings, displacement, in_half_list, in_range, nearest_image};
use molkern_core::vector::{Vector, dot};

use super::halo::Candidate;
use super::system::SortedSystem;
use super::tree::Site;

/// Its methods take a `near` list: ascending slots of the halo. An *entry* is a place in that list.
pub struct Block<'a> {
    pub system: &'a SortedSystem,
    pub sites: &'a [Site],
    pub halo: &'a [Candidate],
    /// The system's, as they are now.
    pub positions: &'a [Vector],
    pub settings: &'a NeighborSettings,
    pub exclusions: Option<&'a Exclusions>,
}

impl Block<'_> {
    fn shift(&self, atom: u32, slot: u32) -> [i32; 3] {
        let (home, shift) = (self.system.homes[atom as usize], self.halo[slot as usize].shift);
        [shift[0] + home[0], shift[1] + home[1], shift[2] + home[2]]
    }

    fn vector(&self, atom: u32, slot: u32) -> Vector {
        let [from, to] = [atom, self.halo[slot as usize].atom].map(|atom| self.positions[atom as usize]);
        displacement(from, to, self.shift(atom, slot), self.system.boundary.vectors())
    }

    pub fn is_in_range(&self, atom: u32, slot: u32) -> bool {
        in_range(self.vector(atom, slot), self.settings.cutoff)
    }

    /// Where each atom's images start, or would. The searches go in step, so that none waits for its own loads.
    #[inline]
    pub fn first_entries<const N: usize>(&self, near: &[u32], atoms: [u32; N]) -> [usize; N] {
        let (mut entries, mut size) = ([0; N], near.len() + 1);
        while size > 1 {
            let half = size / 2;
            for (entry, atom) in entries.iter_mut().zip(atoms) {
                let is_below = self.halo[near[*entry + half - 1] as usize].atom < atom;
                *entry = std::hint::select_unpredictable(is_below, *entry + half, *entry);
            }
            size -= half;
        }
        entries
    }

    /// Visits the entries that an atom must not list at any distance: itself, its images that belong to the other half
    /// of a list, and its exclusions. Its own images start at `own`.
    #[inline]
    pub fn for_each_barred(&self, near: &[u32], atom: u32, own: usize, mut visit: impl FnMut(usize)) {
        let (full, first) = (self.settings.full, self.system.first);
        let images = |of: u32, start: usize| {
            start..start + near[start..].iter().take_while(|&&slot| self.halo[slot as usize].atom == of).count()
        };
        for entry in images(atom, own) {
            let shift = self.shift(atom, near[entry]);
            if shift == [0; 3] || !(full || in_half_list(0, 0, shift)) {
                visit(entry);
            }
        }
        let Some(exclusions) = self.exclusions else { return };
        let partners = exclusions.of(first + atom as usize).iter().filter_map(|index| index.checked_sub(first as u32));
        for partner in partners.filter(|&partner| full || partner > atom) {
            // Each atom has one entry at most unless the cell is small, and partners tend to be close in index.
            let guess = own.wrapping_add_signed(partner as isize - atom as isize);
            let atom_at = |entry: usize| near.get(entry).map(|&slot| self.halo[slot as usize].atom);
            let is_first = atom_at(guess) == Some(partner) && atom_at(guess.wrapping_sub(1)) != Some(partner);
            let mut entries = images(partner, if is_first { guess } else { self.first_entries(near, [partner])[0] });
            // If the nearest of these is out of range, so are all, and barring it does no harm.
            if entries.len() > 1 {
                let upwards = |entry: usize| self.shift(atom, near[entry]).map(|m| if atom < partner { m } else { -m });
                let square = |d: Vector| dot(d, d);
                let rivals = entries.clone().map(|entry| (upwards(entry), square(self.vector(atom, near[entry]))));
                let nearest = nearest_image(rivals);
                entries.find(|&entry| Some(upwards(entry)) == nearest).into_iter().for_each(&mut visit);
            } else {
                entries.for_each(&mut visit);
            }
        }
    }
}
