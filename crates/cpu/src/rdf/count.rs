//! Counts the pairs of one cluster.

use std::ops::Range;

use molkern_core::RdfBins;
use molkern_core::rdf::{Bounds, CLUSTER};
use molkern_core::vector::{Vector, sub};

use super::Waiting;
use super::hits::{CAPACITY, Candidates, Hits, Partner};
use crate::simd::{Level, dispatch};

/// The size of the filter that tells which groups a cluster may have.
const GROUP_FILTER: usize = 2048;

/// One thread's scratch space.
#[derive(Default)]
pub struct Counter {
    runs: Vec<Range<usize>>,
    members: Vec<Member>,
    /// Those that pair with every member, and those that may not.
    plain: Box<Candidates>,
    doubtful: Box<Candidates>,
    hits: Box<Hits>,
}

/// An atom of the part of a cluster in hand.
#[derive(Clone, Copy)]
struct Member {
    atom: u32,
    offset: [f32; 3],
}

impl Counter {
    pub fn count_cluster(&mut self, level: Level, bins: &RdfBins, frame: &Waiting, cluster: usize, slots: &mut [u64]) {
        let (atoms, first) = (&frame.storage.sorted.atoms, cluster * CLUSTER);
        let mut left = u32::MAX >> (CLUSTER - (frame.split - first).min(CLUSTER));
        while left != 0 {
            let leader = atoms[first + left.trailing_zeros() as usize].place;
            let mut bounds = Bounds::EMPTY;
            self.members.clear();
            for at in 0..CLUSTER {
                let near = |place: Vector| sub(place, leader).iter().all(|v| v.abs() <= frame.layout.span);
                if left >> at & 1 == 1 && near(atoms[first + at].place) {
                    left ^= 1 << at;
                    bounds = bounds.join(Bounds { low: atoms[first + at].place, high: atoms[first + at].place });
                    self.members.push(Member { atom: (first + at) as u32, offset: [0.0; 3] });
                }
            }
            self.count_members(&mut Job { level, bins, frame, slots }, &bounds);
        }
    }

    fn count_members(&mut self, job: &mut Job<'_>, bounds: &Bounds) {
        let Waiting { layout, split, storage, .. } = job.frame;
        let (atoms, groups, same) = (&storage.sorted.atoms, &storage.groups, *split == storage.positions.len());
        let starts = &storage.sorted.starts[if same { 0 } else { layout.grid.entries() }..];
        let half = sub(bounds.high, bounds.low).map(|length| 0.5 * length);
        let centre = sub(bounds.high, half);
        let scaled = |v: Vector| v.map(|v| (v * layout.guess.scale) as f32);
        let (scaled_half, limit) = (scaled(half), job.limit());

        let mut has_group = [0_u32; GROUP_FILTER / 32];
        let filter_bit = |source: u32| groups.get(source as usize).map(|&group| group as usize % GROUP_FILTER);
        for member in &mut self.members {
            let atom = &atoms[member.atom as usize];
            member.offset = scaled(sub(atom.place, centre));
            filter_bit(atom.source).into_iter().for_each(|bit| has_group[bit / 32] |= 1 << (bit % 32));
        }
        let (first, last) = (self.members[0].atom, self.members[self.members.len() - 1].atom);

        for (index, image) in (0..).zip(&layout.images) {
            let origin = sub(centre, image.place);
            // Within one selection and one image, a pair belongs to its earlier atom.
            let (least, past_members) = if same && index == 0 { (first + 1, last + 1) } else { (0, 0) };
            self.runs.clear();
            layout.grid.runs(origin, half, layout.reach, layout.radius, &mut self.runs);
            for atom in self.runs.iter().flat_map(|run| starts[run.start].max(least)..starts[run.end]) {
                let placed = &atoms[atom as usize];
                let (offset, partner) = (scaled(sub(placed.place, origin)), Partner { atom, image: index });
                let [x, y, z] = [0, 1, 2].map(|k| (offset[k].abs() - scaled_half[k]).max(0.0));
                let mut near = x * x + y * y + z * z < limit;
                let mut doubtful = atom < past_members
                    || filter_bit(placed.source).is_some_and(|bit| has_group[bit / 32] >> (bit % 32) & 1 == 1);
                for normal in &layout.normals {
                    let (height, spread) = (dot(*normal, offset).abs(), dot(normal.map(f32::abs), scaled_half));
                    near &= height - spread <= 1.0 + layout.face_margin;
                    doubtful |= height + spread >= 1.0 - layout.face_margin;
                }
                let candidates = if doubtful { &mut self.doubtful } else { &mut self.plain };
                candidates.offer(offset, partner, near);
                if candidates.len == CAPACITY {
                    job.count(&self.members, candidates, &mut self.hits, doubtful);
                }
            }
        }
        job.count(&self.members, &mut self.plain, &mut self.hits, false);
        job.count(&self.members, &mut self.doubtful, &mut self.hits, true);
    }
}

/// What one frame's counting needs.
struct Job<'a> {
    level: Level,
    bins: &'a RdfBins,
    frame: &'a Waiting,
    slots: &'a mut [u64],
}

impl Job<'_> {
    /// The scaled square of the range.
    fn limit(&self) -> f32 {
        (self.frame.layout.radius * self.frame.layout.guess.scale).powi(2) as f32
    }

    /// Counts the members' pairs with the candidates, and uses those up.
    #[inline(never)]
    fn count(&mut self, members: &[Member], candidates: &mut Candidates, hits: &mut Hits, doubtful: bool) {
        let (guess, limit) = (self.frame.layout.guess, self.limit());
        candidates.pad();
        for member in members.iter().take_while(|_| candidates.len > 0) {
            let (guesses, found) =
                dispatch!(self.level, |simd| hits.find(simd, candidates, member.offset, limit, &guess));
            if doubtful {
                (guesses.iter().zip(found)).for_each(|(&bits, &at)| self.count_doubtful(member, candidates, at, bits));
                continue;
            }
            for (&bits, at) in guesses.iter().zip(found) {
                match guess.slot(bits) {
                    Some(slot) => self.slots[slot] += 1,
                    None => self.count_exactly(member.atom, candidates.partners[*at as usize]),
                }
            }
        }
        candidates.len = 0;
    }

    /// Counts a pair that may be another atom's to count, be left out, or not be the nearest image.
    #[inline]
    fn count_doubtful(&mut self, member: &Member, candidates: &Candidates, at: u32, bits: u32) {
        let (Waiting { layout, storage, .. }, partner) = (self.frame, candidates.partners[at as usize]);
        let group = |atom: u32| storage.groups[storage.sorted.atoms[atom as usize].source as usize];
        if (partner.image == 0 && partner.atom <= member.atom)
            || (!storage.groups.is_empty() && group(partner.atom) == group(member.atom))
        {
            return;
        }
        let displacement = [0, 1, 2].map(|k| candidates.offsets[k][at as usize] - member.offset[k]);
        let height = layout.normals.iter().map(|normal| dot(*normal, displacement).abs()).reduce(f32::max);
        match (height, layout.guess.slot(bits)) {
            (Some(height), _) if height > 1.0 + layout.face_margin => {}
            (Some(height), _) if height >= 1.0 - layout.face_margin => self.count_exactly(member.atom, partner),
            (_, Some(slot)) => self.slots[slot] += 1,
            (_, None) => self.count_exactly(member.atom, partner),
        }
    }

    #[cold]
    fn count_exactly(&mut self, atom: u32, partner: Partner) {
        let Waiting { layout, storage, .. } = self.frame;
        let [from, to] = [atom, partner.atom].map(|atom| storage.sorted.atoms[atom as usize].source as usize);
        let [start, end] = [from, to].map(|source| layout.placing.exact(storage.positions[source]));
        let origin = sub(start, layout.images[partner.image as usize].exact);
        let displacement = if from < to { sub(end, origin) } else { sub(origin, end) };
        if let Some(slot) = layout.exact_slot(self.bins, displacement) {
            self.slots[slot] += 1;
        }
    }
}

#[inline(always)]
fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
