//! Pair-distance histograms, by a loop over all pairs in integers.

use molkern_core::Result;
use molkern_core::lattice::Images;
use molkern_core::rdf::{Periodic, RdfFrame, RdfPlan, Steps, Tally, exact_dot, steps_of};
use molkern_core::vector::{Vector, combine, sub};

pub struct Rdf;

impl RdfPlan for Rdf {
    fn add(&mut self, frame: RdfFrame<'_>, tally: &mut Tally) -> Result<()> {
        let RdfFrame { pairs, weight, .. } = &frame;
        let (atoms, groups, periodic) = (pairs.atoms().len(), pairs.groups(), weight.periodic.as_deref());
        let images = periodic.map_or(Images::new(None), |periodic| periodic.images);
        let mut snapped = vec![[0.0; 3]; atoms];
        frame.gather(&mut snapped)?;
        snapped.iter_mut().for_each(|position| *position = images.wrap_and_snap(*position));

        let mut slots = vec![0; tally.bins().slots()];
        for i in 0..pairs.split() {
            for j in if pairs.is_same() { i + 1 } else { pairs.split() }..atoms {
                if groups.is_empty() || groups[i] != groups[j] {
                    slots[tally.bins().slot(least_square(sub(snapped[j], snapped[i]), periodic))] += 1;
                }
            }
        }
        tally.record(weight, &slots);
        Ok(())
    }

    fn flush(&mut self, _: &mut Tally) -> Result<()> {
        Ok(())
    }
}

/// The squared length of a displacement's shortest image, in steps.
fn least_square(displacement: Vector, periodic: Option<&Periodic>) -> i128 {
    let square = |steps: Steps| exact_dot(steps, steps);
    let Some(Periodic { images: Images { cell: Some(cell), snapped, .. }, faces, .. }) = periodic else {
        return square(steps_of(displacement));
    };
    let mut nearest = steps_of(sub(displacement, combine(cell.fractional(displacement).map(f64::round), snapped)));
    // A displacement that no face's vector shortens is the shortest.
    while let Some(face) = faces.iter().find(|&&face| 2 * exact_dot(nearest, face).abs() > square(face)) {
        let times = (exact_dot(nearest, *face) as f64 / square(*face) as f64).round() as i64;
        nearest = [0, 1, 2].map(|k| nearest[k] - times * face[k]);
    }
    square(nearest)
}
