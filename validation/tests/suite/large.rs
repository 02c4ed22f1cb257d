//! Systems with many blocks of work.

use std::hash::{DefaultHasher, Hash, Hasher};

use molkern::{Device, Precision, Settings};

use crate::compare::{assert_matches, assert_same_bits, distance, magnitude};
use crate::rig::{Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    large_list_beyond_the_card_is_refused: Gpu,
    large_system_matches_the_oracle,
    large_1482881_atoms_match_the_cpu: Gpu,
    large_2097153_atoms_match_the_cpu: Gpu,
];

fn large_system_matches_the_oracle(target: &Target) {
    let system = System::bulk(1, 8200).transformed(&[[1.0, 0.0, 0.0], [0.2, 1.0, 0.0], [-0.1, 0.3, 1.0]]);
    Rig::new(target.device(), &system, Settings::new(10.0).grid([63, 75, 81])).check(&system, "8,200 atoms");
}

/// The number of pairs, and a digest of them that does not depend on their order.
fn digest(rig: &mut Rig) -> (usize, u64) {
    let pairs = rig.nonbonded.as_mut().unwrap().list_mut().pairs_in_range().unwrap();
    let hash = |&[i, j]: &[usize; 2]| {
        let mut hasher = DefaultHasher::new();
        (i.min(j), i.max(j)).hash(&mut hasher);
        hasher.finish()
    };
    (pairs.len(), pairs.iter().map(hash).fold(0, u64::wrapping_add))
}

fn matches_the_cpu(target: &Target, atoms: usize) {
    let (system, settings) = (System::bulk(2, atoms), ewald(CUTOFF).grid([240, 256, 270]));
    let [(got, pairs), (expected, cpu_pairs)] = [target.device(), &Device::cpu()].map(|device| {
        let mut rig = Rig::new(device, &system, settings);
        (rig.run(&system, everything()).unwrap(), digest(&mut rig))
    });
    assert_eq!(pairs, cpu_pairs);
    assert_matches(&got, &expected, "against the CPU");
    // One wrong atom would vanish in a mean over millions.
    let errors = got.forces.chunks(1).zip(expected.forces.chunks(1)).map(|(got, expected)| distance(got, expected));
    let worst = errors.fold(0.0, f64::max) / (magnitude(&expected.forces) / (atoms as f64).sqrt());
    assert!(worst < 1e-3, "one atom is off by {worst:e} of the RMS force");
    let error = distance(&got.forces, &expected.forces) / magnitude(&expected.forces);
    target.report(format_args!("{atoms} atoms, {} pairs: forces {error:.1e}, worst atom {worst:.1e}", pairs.0));

    let [got, expected] = [target.device(), &Device::cpu()].map(|device| {
        Rig::new(device, &system, settings.precision(Precision::Exact)).run(&system, everything()).unwrap()
    });
    assert_same_bits(&got, &expected, "exact, against the CPU");
}

/// The square of the number of 32-atom groups passes 2³¹ here.
fn large_1482881_atoms_match_the_cpu(target: &Target) {
    matches_the_cpu(target, 1_482_881);
}

/// One past 2²¹: more than 65,536 groups of 32 atoms.
fn large_2097153_atoms_match_the_cpu(target: &Target) {
    matches_the_cpu(target, 2_097_153);
}

/// All pairs of 800,000 atoms take 200 GB.
fn large_list_beyond_the_card_is_refused(target: &Target) {
    let mut rng = seeded(4);
    let positions: Vec<_> = (0..800_000).map(|_| in_ball(&mut rng, 120.0)).collect();
    let crowd = System::new(molkern::Topology::builder(vec![0.0; positions.len()]), positions, None);
    let mut rig = Rig::new(target.device(), &crowd, Settings::new(300.0));
    crate::compare::assert_refused(rig.run(&crowd, everything()), &["out of memory", "neighbour list"]);
    let scattered = crowd.transformed(&scaling([200.0; 3]));
    assert_eq!(magnitude(&rig.run(&scattered, everything()).unwrap().forces), 0.0);
}
