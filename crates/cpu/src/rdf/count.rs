//! Counts the pairs of one cluster.

use std::ops::Range;

use molkern_core::RdfBins;
use molkern_core::bounds::Bounds;
use molkern_core::rdf::{CLUSTER, Guess};
use molkern_core::vector::{Vector, sub};

use super::Waiting;
use super::hits::{CAPACITY, Candidates, Hits, Member, Partner, squared_range};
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
    screened: Box<Candidates>,
    hits: Box<Hits>,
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
                    bounds = bounds.union(Bounds::point(atoms[first + at].place));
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
        let (centre, scale) = (sub(bounds.high, half), layout.guess.scale);
        let scaled = |[x, y, z]: Vector| [(x * scale) as f32, (y * scale) as f32, (z * scale) as f32];
        let (scaled_half, limit) = (scaled(half), squared_range(layout));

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
            for run in &self.runs {
                for atom in starts[run.start].max(least)..starts[run.end] {
                    let placed = &atoms[atom as usize];
                    let offset = scaled(sub(placed.place, origin));
                    let gap = |k: usize| {
                        let gap = offset[k].abs() - scaled_half[k];
                        if gap > 0.0 { gap * gap } else { 0.0 }
                    };
                    let (mut near, mut barred) = (gap(0) + gap(1) + gap(2) < limit, 0);
                    if atom < past_members {
                        barred |= self.members_that(|member| member.atom >= atom);
                    }
                    if filter_bit(placed.source).is_some_and(|bit| has_group[bit / 32] >> (bit % 32) & 1 == 1) {
                        let group_of = |atom: u32| groups[atoms[atom as usize].source as usize];
                        barred |= self.members_that(|member| group_of(member.atom) == group_of(atom));
                    }
                    let mut screened = barred != 0;
                    for &[x, y, z] in &layout.normals {
                        let height = (x * offset[0] + y * offset[1] + z * offset[2]).abs();
                        let spread = x.abs() * scaled_half[0] + y.abs() * scaled_half[1] + z.abs() * scaled_half[2];
                        near &= height - spread <= 1.0 + layout.face_margin;
                        screened |= height + spread >= 1.0 - layout.face_margin;
                    }
                    let candidates = if screened { &mut self.screened } else { &mut self.plain };
                    candidates.offer(offset, barred, Partner { atom, image: index }, near);
                    if candidates.len == CAPACITY {
                        job.count(&self.members, candidates, &mut self.hits, screened);
                    }
                }
            }
        }
        job.count(&self.members, &mut self.plain, &mut self.hits, false);
        job.count(&self.members, &mut self.screened, &mut self.hits, true);
    }

    /// A bit for each member that passes a test.
    fn members_that(&self, test: impl Fn(&Member) -> bool) -> u32 {
        self.members.iter().rev().fold(0, |bits, member| bits << 1 | u32::from(test(member)))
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
    /// Counts the members' pairs with the candidates, and uses those up.
    #[inline(never)]
    fn count(&mut self, members: &[Member], candidates: &mut Candidates, hits: &mut Hits, screened: bool) {
        let layout = &self.frame.layout;
        candidates.pad();
        for (rank, member) in members.iter().enumerate().take_while(|_| candidates.len > 0) {
            let found = if screened {
                dispatch!(self.level, |simd| hits.find::<_, true>(simd, layout, candidates, (rank, member)))
            } else {
                dispatch!(self.level, |simd| hits.find::<_, false>(simd, layout, candidates, (rank, member)))
            };
            let (guesses, mut done) = (hits.guesses(found), 0);
            while let Some(sure) = count_while_sure(layout.guess, &guesses[done..], self.slots) {
                let candidate = hits.candidate(done + sure, candidates.len, self.level.lanes());
                self.count_exactly(member.atom, candidates.partners[candidate]);
                done += sure + 1;
            }
            hits.on_face.iter().for_each(|&candidate| self.count_exactly(member.atom, candidates.partners[candidate]));
        }
        candidates.len = 0;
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

/// Counts guesses up to the first that is in doubt, and returns its index.
#[inline(never)]
fn count_while_sure(guess: Guess, guesses: &[u32], slots: &mut [u64]) -> Option<usize> {
    guesses.iter().position(|&bits| guess.slot(bits).map(|slot| slots[slot] += 1).is_none())
}
