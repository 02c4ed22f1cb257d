//! Deals the atoms out to their domains, and finds what each domain needs of the others.

use std::convert::identity;

use molkern_core::vector::Vector;

use super::division::{Division, depths};
use super::link::{Kind, Link};
use super::route::Route;
use crate::domains::Model;
use crate::domains::fractions::{FRACTION_UNITS, fractions};
use crate::{Cell, Error, Result};

/// The furthest that an atom may move as a fraction of the cell, for its zone to keep it in the right image.
const MOST_DRIFT: f64 = 0.125;
const HALO: Kind = |traffic| &mut traffic.halo;

/// Who has which atom. It lasts until the atoms have used up the skin.
pub struct Partition {
    /// The atoms that this rank is given, and their fractions then: of the reduced cell, and of the grid's.
    given: Vec<usize>,
    references: Vec<[[u32; 3]; 2]>,
    /// Of the halo, as fractions of the cell.
    depths: [f64; 3],
    /// From the given atoms to those of the domains.
    pub migration: Route,
    /// From the atoms of the domain to the copies that others have of them.
    pub halo: Route,
    /// The atoms of the domain in ascending order, then those of the halo, then the far ends of listed pairs.
    pub atoms: Vec<usize>,
    pub positions: Vec<Vector>,
    pub home_count: usize,
    /// The places of each zone's atoms. Zone 0 has only those that the halo can reach.
    pub zones: Vec<(usize, Vec<u32>)>,
    /// The excluded pairs whose first atom is at home, by their places.
    pub listed: Vec<[u32; 2]>,
}

/// Knows where a block of the atoms lives, so that no rank need know it of all.
struct Directory {
    block: usize,
    first: usize,
    homes: Vec<u32>,
}

const HOMELESS: u32 = u32::MAX;

impl Directory {
    /// `homes` has the rank of each given atom. All ranks together must give each atom once.
    fn new(link: &mut Link, atoms: usize, given: &[usize], homes: &[usize]) -> Result<Self> {
        let block = atoms.div_ceil(link.network.count()).max(1);
        let first = atoms.min(block * link.network.rank());
        let mut directory = Self { block, first, homes: vec![HOMELESS; block.min(atoms - first)] };
        let entries = given.iter().zip(homes).map(|(&atom, &home)| (atom / block, [atom as u32, home as u32]));
        let entries = link.exchange_all(&by_rank(link, entries))?;
        link.attempt(|| {
            let refuse = |atom: usize, how| Err(Error::invalid("atoms", format!("atom index {atom} is given {how}")));
            for &[atom, home] in entries.iter().flatten() {
                if std::mem::replace(&mut directory.homes[atom as usize - first], home) != HOMELESS {
                    return refuse(atom as usize, "twice");
                }
            }
            directory
                .homes
                .iter()
                .position(|&home| home == HOMELESS)
                .map_or(Ok(()), |at| refuse(first + at, "by no rank"))
        });
        Ok(directory)
    }

    /// The ranks of some atoms, which ascend.
    fn look_up(&self, link: &mut Link, atoms: &[usize]) -> Result<Vec<u32>> {
        let asked = link.exchange_all(&by_rank(link, atoms.iter().map(|&atom| (atom / self.block, atom as u32))))?;
        let answer = |atoms: &Vec<u32>| atoms.iter().map(|&atom| self.homes[atom as usize - self.first]).collect();
        Ok(link.exchange_all(&asked.iter().map(answer).collect::<Vec<_>>())?.concat())
    }
}

fn by_rank<T: Clone>(link: &Link, items: impl Iterator<Item = (usize, T)>) -> Vec<Vec<T>> {
    let mut lists = vec![Vec::new(); link.network.count()];
    items.for_each(|(rank, item)| lists[rank].push(item));
    lists
}

fn fractions_of(cell: &Cell, positions: &[Vector]) -> impl Iterator<Item = [[u32; 3]; 2]> {
    let cells = [cell.reduced(), *cell];
    positions.iter().map(move |&position| match cells[0] == cells[1] {
        true => [fractions(&cells[0], position); 2],
        false => cells.each_ref().map(|cell| fractions(cell, position)),
    })
}

/// The places of atoms that are known to be among the `sorted`.
fn places_in(sorted: &[usize], atoms: &[u32]) -> Vec<u32> {
    atoms.iter().map(|&atom| sorted.partition_point(|&other| other < atom as usize) as u32).collect()
}

impl Partition {
    /// All ranks call it together, with atoms that are in range and positions that are finite.
    pub fn new(
        link: &mut Link,
        model: &Model,
        division: &Division,
        (given, positions): (&[usize], &[Vector]),
        cell: &Cell,
    ) -> Result<Self> {
        let references: Vec<_> = fractions_of(cell, positions).collect();
        let homes: Vec<_> =
            references.iter().map(|fractions| division.rank_of(division.locate(fractions[0]).0)).collect();
        let directory = Directory::new(link, model.0.topology.atoms(), given, &homes)?;
        link.agree(&mut [], i64::max)?;

        let arrivals =
            link.exchange_all(&by_rank(link, homes.iter().zip(given).map(|(&home, &atom)| (home, atom as u32))))?;
        let mut atoms: Vec<usize> = arrivals.iter().flatten().map(|&atom| atom as usize).collect();
        atoms.sort();
        let sources = by_rank(link, homes.into_iter().zip(0..));
        let targets = arrivals.iter().map(|arrived| places_in(&atoms, arrived)).collect();
        let mut migration = Route::new(link, |traffic| &mut traffic.migration, [sources, targets]);
        let mut home_positions = vec![[0.0; 3]; atoms.len()];
        migration.forward(link, positions)?.deliver(positions, &mut home_positions, identity);

        let (settings, reach) = (model.settings(), depths(cell, model.settings().cutoff + model.settings().skin));
        let least = depths(cell, settings.cutoff);
        let mut partition = Self {
            given: given.to_vec(),
            references,
            depths: [0, 1, 2].map(|k| reach[k].min(1.0 / division.pieces[k] as f64).min(least[k] + 2.0 * MOST_DRIFT)),
            migration,
            halo: Route::new(link, HALO, Default::default()),
            home_count: atoms.len(),
            atoms,
            positions: home_positions,
            zones: Vec::new(),
            listed: Vec::new(),
        };
        let [mut sources, mut targets] = partition.find_halo(link, division, cell)?;
        partition.find_partners(link, model, &directory, [&mut sources, &mut targets])?;
        partition.halo = Route::new(link, HALO, [sources, targets]);
        partition.positions.resize(partition.atoms.len(), [0.0; 3]);
        Ok(partition)
    }

    /// Appends the zones. Returns, by rank, the places of the atoms that go there and of those that come from there.
    fn find_halo(&mut self, link: &mut Link, division: &Division, cell: &Cell) -> Result<[Vec<Vec<u32>>; 2]> {
        let neighbours: Vec<_> = division.neighbours(link.network.rank()).collect();
        let (mut sources, mut targets) = (by_rank(link, std::iter::empty()), by_rank(link, std::iter::empty()));
        let (mut near_upper_faces, reduced) = (Vec::new(), cell.reduced());
        for (place, &position) in (0..).zip(&self.positions) {
            let (_, past) = division.locate(fractions(&reduced, position));
            let near_lower = (0..3).map(|axis| usize::from(past[axis] < self.depths[axis]) << axis).sum::<usize>();
            neighbours
                .iter()
                .filter(|(zone, ..)| zone & !near_lower == 0)
                .for_each(|&(_, to, _)| sources[to].push(place));
            let is_near_upper =
                |(axis, &pieces): (usize, &usize)| pieces > 1 && past[axis] + self.depths[axis] >= 1.0 / pieces as f64;
            near_upper_faces.extend(division.pieces.iter().enumerate().any(is_near_upper).then_some(place));
        }
        self.zones.push((0, near_upper_faces));
        let indices = |places: &Vec<u32>| places.iter().map(|&place| self.atoms[place as usize] as u32).collect();
        let arrivals = link.exchange_all(&sources.iter().map(indices).collect::<Vec<_>>())?;
        for (zone, _, from) in neighbours {
            targets[from] = self.append(&arrivals[from]);
            self.zones.push((zone, targets[from].clone()));
        }
        Ok([sources, targets])
    }

    fn append(&mut self, atoms: &[u32]) -> Vec<u32> {
        self.atoms.extend(atoms.iter().map(|&atom| atom as usize));
        (self.atoms.len() - atoms.len()..self.atoms.len()).map(|place| place as u32).collect()
    }

    /// Lists the excluded pairs, and appends their second atoms that live elsewhere, however far away.
    fn find_partners(
        &mut self,
        link: &mut Link,
        model: &Model,
        directory: &Directory,
        [sources, targets]: [&mut Vec<Vec<u32>>; 2],
    ) -> Result<()> {
        let (home, mut straddling) = (&self.atoms[..self.home_count], Vec::new());
        for (place, &atom) in (0..).zip(home) {
            for &[_, partner] in model.0.topology.exclusions_from(atom) {
                match home.binary_search(&partner) {
                    Ok(other) => self.listed.push([place, other as u32]),
                    Err(_) => straddling.push((place, partner)),
                }
            }
        }
        let mut partners: Vec<_> = straddling.iter().map(|pair| pair.1).collect();
        partners.sort_unstable();
        partners.dedup();
        let homes = directory.look_up(link, &partners)?;
        let wanted = by_rank(link, homes.iter().zip(&partners).map(|(&home, &atom)| (home as usize, atom as u32)));
        for (sources, asked) in sources.iter_mut().zip(link.exchange_all(&wanted)?) {
            sources.extend(places_in(home, &asked));
        }
        let first = self.atoms.len();
        self.atoms.extend(&partners);
        homes.iter().zip(first as u32..).for_each(|(&home, place)| targets[home as usize].push(place));
        let place_of = |partner: usize| (first + partners.partition_point(|&other| other < partner)) as u32;
        self.listed.extend(straddling.into_iter().map(|(place, partner)| [place, place_of(partner)]));
        Ok(())
    }

    /// Whether it still serves, as far as this rank's share tells. A patch lets an atom move by `patch_slack` of the cell.
    pub fn holds(
        &self,
        model: &Model,
        division: &Division,
        (given, positions): (&[usize], &[Vector]),
        cell: &Cell,
        patch_slack: [f64; 3],
    ) -> bool {
        let needed = depths(cell, model.settings().cutoff);
        let halo_slack =
            [0, 1, 2].map(|k| if division.pieces[k] > 1 { 0.5 * (self.depths[k] - needed[k]) } else { 1.0 });
        let limits = [halo_slack, patch_slack].map(|slack| slack.map(|slack| (slack * FRACTION_UNITS).floor() as i64));
        let is_near = |(now, then): ([[u32; 3]; 2], &[[u32; 3]; 2])| {
            let moved = |at: usize| (now[at / 3][at % 3].wrapping_sub(then[at / 3][at % 3]) as i32).unsigned_abs();
            (0..6).all(|at| i64::from(moved(at)) <= limits[at / 3][at % 3])
        };
        given == self.given && fractions_of(cell, positions).zip(&self.references).all(is_near)
    }
}
