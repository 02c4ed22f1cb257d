//! Explicit pairs, by a loop over all pairs of atoms and their images.

use molkern_core::Result;
use molkern_core::exclusions::Exclusions;
use molkern_core::lattice::check_positions;
use molkern_core::neighbors::{
    Boundary, Home, NeighborPlan, NeighborSettings, NeighborSystem, PairAddresses, Pairs, Positions, displacement,
    in_half_list, in_range, nearest_image,
};
use molkern_core::vector::{Vector, dot, norm, project, sub};

pub struct Neighbors {
    settings: NeighborSettings,
    exclusions: Option<Exclusions>,
    pairs: Pairs,
    searches: u64,
}

impl Neighbors {
    pub fn new(settings: &NeighborSettings) -> Self {
        Self { settings: *settings, exclusions: None, pairs: Pairs::empty(settings), searches: 0 }
    }

    /// Appends the pairs of the system whose atoms start at the index `first`.
    fn list(&self, first: usize, positions: &[Vector], boundary: &Boundary, pairs: &mut Pairs) -> Result<()> {
        let NeighborSettings { cutoff, full, .. } = self.settings;
        let homes: Vec<Home> =
            (first..).zip(positions).map(|(atom, &position)| boundary.home(atom, position)).collect::<Result<_>>()?;
        let Some(magnitude) = homes.iter().map(|home| home.magnitude).reduce(f64::max) else { return Ok(()) };
        let reach = cutoff + boundary.rounding_within(cutoff, magnitude)?;
        let wrapped = |atom: usize| sub(positions[atom], boundary.translation(homes[atom].shift));
        let fractional: Vec<_> = (0..homes.len()).map(|i| project(&boundary.basis().reciprocal, wrapped(i))).collect();

        for (i, j) in (0..homes.len()).flat_map(|i| (if full { 0 } else { i }..homes.len()).map(move |j| (i, j))) {
            let apart = sub(fractional[i], fractional[j]);
            let mut images: Vec<_> = (boundary.shifts_near(apart, apart, reach))
                .map(|image| [0, 1, 2].map(|k| image[k] + homes[i].shift[k] - homes[j].shift[k]))
                .map(|shift| (shift, displacement(positions[i], positions[j], shift, boundary.vectors())))
                .filter(|&(shift, d)| in_range(d, cutoff) && (i != j || shift != [0; 3]))
                .collect();
            images.sort_by_key(|image| image.0);
            let excluded =
                self.exclusions.as_ref().is_some_and(|all| all.of(first + i).contains(&((first + j) as u32)));
            let upwards = |shift: [i32; 3]| if i < j { shift } else { shift.map(|multiple| -multiple) };
            let barred =
                nearest_image(images.iter().map(|&(shift, d)| (upwards(shift), dot(d, d)))).filter(|_| excluded);
            for (shift, d) in images {
                if (full || in_half_list(i, j, shift)) && Some(upwards(shift)) != barred {
                    pairs.indices.push([i, j].map(|atom| (first + atom) as u32));
                    pairs.shifts.iter_mut().for_each(|shifts| shifts.push(shift));
                    pairs.distances.iter_mut().for_each(|distances| distances.push(norm(d)));
                    pairs.vectors.iter_mut().for_each(|vectors| vectors.push(d));
                }
            }
        }
        Ok(())
    }
}

impl NeighborPlan for Neighbors {
    fn set_exclusions(&mut self, exclusions: Option<&Exclusions>) -> Result<()> {
        self.exclusions = exclusions.cloned();
        Ok(())
    }

    fn find(&mut self, positions: Positions<'_>, systems: &[NeighborSystem]) -> Result<Vec<usize>> {
        self.pairs = Pairs::empty(&self.settings);
        let positions = match positions {
            Positions::Host(positions) => positions.to_vec(),
            #[allow(unsafe_code)]
            Positions::Device(vectors, _) => {
                // SAFETY: this device is the host, and the facade has checked the vectors of this call.
                (0..vectors.atoms()).map(|atom| unsafe { vectors.read_on_host(atom) }).collect()
            }
        };
        check_positions(&positions)?;
        let (mut pairs, mut starts, mut first) = (self.pairs.clone(), vec![0], 0);
        for system in systems {
            self.list(first, &positions[first..][..system.atoms], &system.boundary, &mut pairs)?;
            starts.push(pairs.indices.len());
            first += system.atoms;
        }
        (self.pairs, self.searches) = (pairs, self.searches + 1);
        Ok(starts)
    }

    fn addresses(&self) -> PairAddresses {
        self.pairs.addresses()
    }

    fn download(&self, pairs: &mut Pairs) -> Result<()> {
        pairs.clone_from(&self.pairs);
        Ok(())
    }

    fn searches(&self) -> u64 {
        self.searches
    }
}
