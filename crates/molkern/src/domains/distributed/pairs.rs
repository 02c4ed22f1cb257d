//! A domain's neighbour lists.

use molkern_core::fixed::add_units;
use molkern_core::vector::Vector;

use super::division::Division;
use super::partition::Partition;
use crate::domains::{Model, Step, Subtotals, ZoneList, Zones};
use crate::{Device, Result};

/// A list, with the places of its atoms among those of the rank.
pub struct LocalList {
    list: ZoneList,
    places: Vec<u32>,
    positions: Vec<Vector>,
    forces: Vec<[i64; 3]>,
}

impl LocalList {
    pub fn start(&mut self, positions: &[Vector], step: &Step) -> Result<()> {
        self.positions.clear();
        self.positions.extend(self.places.iter().map(|&place| positions[place as usize]));
        self.list.start(&self.positions, step)
    }

    pub fn finish(&mut self, forces: &mut [[i64; 3]], subtotals: &mut Subtotals) -> Result<()> {
        self.list.finish(&mut self.forces, subtotals)?;
        self.places.iter().zip(&self.forces).for_each(|(&place, &force)| add_units(&mut forces[place as usize], force));
        Ok(())
    }
}

/// Lists with nothing to do are left out.
#[derive(Default)]
pub struct Lists {
    /// The one that needs no other rank's atoms.
    pub home: Option<LocalList>,
    /// That of the halo, and that of the listed pairs that leave the domain.
    pub outer: Vec<LocalList>,
}

impl Lists {
    pub fn new(
        device: &Device,
        model: &Model,
        division: &Division,
        rank: usize,
        partition: &Partition,
    ) -> Result<Self> {
        let index_of = |place: u32| partition.atoms[place as usize];
        let plan = |zones: &[(usize, Vec<u32>)], table: &[[usize; 2]], listed: &[[u32; 2]]| {
            let add = |zones: Zones, (zone, places): &(usize, Vec<u32>)| {
                zones.zone(*zone, places.iter().copied().map(index_of))
            };
            let described =
                zones.iter().fold(Zones::new(division.bounds(rank)), add).interacting(table.iter().copied());
            let listed: Vec<_> = listed.iter().map(|pair| pair.map(index_of)).collect();
            let places: Vec<u32> = zones.iter().flat_map(|(_, places)| places).copied().collect();
            let list = device.plan_zones(model, &described, &listed)?;
            Ok(LocalList { list, positions: Vec::new(), forces: vec![[0; 3]; places.len()], places })
        };
        let home_count = partition.home_count as u32;
        let (inside, straddling) =
            partition.listed.split_at(partition.listed.partition_point(|pair| pair[1] < home_count));
        let mut lists = Self::default();
        if home_count > 0 {
            lists.home = Some(plan(&[(0, (0..home_count).collect())], &Zones::HOME, inside)?);
        }
        if partition.zones[1..].iter().any(|(_, places)| !places.is_empty()) {
            lists.outer.push(plan(&partition.zones, &Zones::HALO, &[])?);
        }
        if !straddling.is_empty() {
            let mut ends = straddling.as_flattened().to_vec();
            ends.sort_unstable();
            ends.dedup();
            lists.outer.push(plan(&[(0, ends)], &[], straddling)?);
        }
        Ok(lists)
    }
}
