//! Which pairs count.

use std::collections::HashMap;

use molkern_core::lattice::{Images, SHIFTS, squared_cutoff, squared_distance};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::vector::{Vector, sub};

/// Calls `visit([i, j], xᵢ − xⱼ)` for each image of each pair, with i < j, that is in range, not excluded and not barred.
///
/// The displacement is between snapped positions, so it is exact and a whole number of lattice steps.
pub fn for_each_pair(
    spec: &NonbondedSpec,
    positions: &[Vector],
    images: &Images,
    mut visit: impl FnMut([usize; 2], Vector),
) {
    let snapped: Vec<Vector> = (0..positions.len()).map(|atom| spec.place(images, atom, positions[atom])).collect();
    let cubes = Cubes::new(&snapped, images, spec);
    for (i, &position) in snapped.iter().enumerate() {
        for &(j, image) in cubes.around(position).filter(|&&(j, _)| i < j) {
            let d = sub(position, image);
            let in_range = squared_distance(d.map(|v| v as f32)) < squared_cutoff(spec.settings.cutoff);
            if in_range && spec.interact(i, j) {
                visit([i, j], d);
            }
        }
    }
}

/// The atoms' images, sorted into cubes a little larger than the cutoff. This only saves time.
struct Cubes {
    edge: f64,
    members: HashMap<[i64; 3], Vec<(usize, Vector)>>,
}

impl Cubes {
    fn new(snapped: &[Vector], images: &Images, spec: &NonbondedSpec) -> Self {
        let mut cubes = Self { edge: 1.001 * spec.settings.cutoff, members: HashMap::new() };
        for &position in snapped {
            cubes.members.extend(cubes.places_around(position).map(|place| (place, Vec::new())));
        }
        for shift in (0..SHIFTS).filter(|&shift| spec.window.has_shift(images, shift)) {
            for (atom, &position) in snapped.iter().enumerate() {
                let image = sub(position, images.shift(shift));
                if let Some(members) = cubes.members.get_mut(&cubes.place_of(image)) {
                    members.push((atom, image));
                }
            }
        }
        cubes
    }

    fn place_of(&self, position: Vector) -> [i64; 3] {
        position.map(|v| (v / self.edge).floor() as i64)
    }

    fn places_around(&self, position: Vector) -> impl Iterator<Item = [i64; 3]> + use<> {
        let [x, y, z] = self.place_of(position);
        (0..27).map(move |n| [x + n / 9 - 1, y + n / 3 % 3 - 1, z + n % 3 - 1])
    }

    fn around(&self, position: Vector) -> impl Iterator<Item = &(usize, Vector)> {
        self.places_around(position).flat_map(|place| &self.members[&place])
    }
}
