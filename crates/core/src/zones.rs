//! Which atoms of a list see which, and in what image. `kernels/shared/clusters/build.cuh` has the same operations.

use crate::lattice::{Images, shift_multiples};
use crate::vector::{Vector, combine, sub};

/// The most zones of a list.
pub const ZONES: usize = 8;
/// An atom's class is its zone, plus [`ZONES`] if it is fixed.
pub const CLASSES: usize = 2 * ZONES;

/// The pairs that a list leaves out because of their atoms' classes.
#[derive(Debug, Clone, PartialEq)]
pub struct Bars {
    /// Each atom's class. It is empty if all atoms are free, in zone 0, and see each other.
    pub classes: Vec<u8>,
    /// For each class, a bit for each class that it does not see, of those that have atoms.
    pub barred: [u16; CLASSES],
}

impl Bars {
    /// `zones` has each atom's zone, and `table` for each zone a bit for each zone that it sees.
    pub fn new(zones: impl Iterator<Item = u8>, table: [u8; ZONES], fixed: &[usize]) -> Self {
        let mut classes: Vec<u8> = zones.collect();
        fixed.iter().for_each(|&atom| classes[atom] += ZONES as u8);
        let present = classes.iter().fold(0u16, |present, class| present | 1 << class);
        let barred = std::array::from_fn(|class| {
            let zones = u16::from(table[class % ZONES]);
            present & !(zones | if class < ZONES { zones << ZONES } else { 0 })
        });
        Self { classes: if present <= 1 && barred[0] == 0 { Vec::new() } else { classes }, barred }
    }

    /// An atom's class.
    #[inline(always)]
    pub fn class_of(&self, atom: usize) -> usize {
        self.classes.get(atom).map_or(0, |&class| class.into())
    }

    /// Whether two atoms do not see each other.
    pub fn separate(&self, i: usize, j: usize) -> bool {
        self.barred[self.class_of(i)] >> self.class_of(j) & 1 != 0
    }
}

/// The axes of the reduced cell along which a list has no periodic images, and where its atoms lie along them.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Window {
    /// Whether each axis is cut into domains.
    pub divided: [bool; 3],
    /// For each axis, a fractional coordinate for the zones without its bit, and one for those with it. Each atom
    /// counts in the image that is nearest to that of its zone.
    pub centres: [[f64; 2]; 3],
}

impl Window {
    /// Wraps and snaps a position, and moves it to its image by snapped cell vectors, which changes no displacement.
    #[inline(always)]
    pub fn place(&self, images: &Images, position: Vector, class: usize) -> Vector {
        let snapped = images.wrap_and_snap(position);
        match &images.cell {
            Some(cell) if self.divided != [false; 3] => {
                let (fractional, mut multiples) = (cell.fractional(snapped), [0.0; 3]);
                for axis in (0..3).filter(|&axis| self.divided[axis]) {
                    multiples[axis] = (fractional[axis] - self.centres[axis][class >> axis & 1]).round_ties_even();
                }
                sub(snapped, combine(multiples, &images.snapped))
            }
            _ => snapped,
        }
    }

    /// Whether each axis has images.
    pub fn periodic_axes(&self, images: &Images) -> [bool; 3] {
        self.divided.map(|divided| images.cell.is_some() && !divided)
    }

    /// Whether a list holds the images of a shift index.
    #[inline]
    pub fn has_shift(&self, images: &Images, shift: usize) -> bool {
        shift_multiples(shift).iter().zip(self.periodic_axes(images)).all(|(&multiple, is)| is || multiple == 0.0)
    }
}
