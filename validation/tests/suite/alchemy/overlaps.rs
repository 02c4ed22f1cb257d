//! Atoms that overlap because they hardly see each other.

use molkern::{Error, Precision, Stream, Topology, Want};
use molkern_crosscheck::caller::CallerArray;

use super::Mutation;
use crate::engine::{changed, switched, switched_without_mesh};
use crate::exact::reference;
use crate::rig::everything;
use crate::system::*;
use crate::targets::Target;

crate::cases![
    alchemy_soft_core_is_finite_on_one_point,
    alchemy_foreign_energies_may_be_huge,
    alchemy_partitions_may_share_a_point,
    alchemy_of_pairs_that_nearly_clash,
    alchemy_names_a_real_clash_beside_a_ghost,
    alchemy_names_the_clash_of_an_earlier_step,
];

const APPEARING: usize = 60;
const VANISHING: usize = 61;
/// Of the environment. The host has the appearing atom's type, and the opposite charge.
const HOST: usize = 62;
const GUEST: usize = 63;

/// A droplet, and beside it those four atoms at these places on a line. Their distances are exact on the lattice.
fn lined_up(places: [f64; 4]) -> Mutation {
    let droplet = System::droplet(1, 60, None);
    let edge = droplet.positions.iter().map(|position| position[2]).fold(0.0, f64::max).ceil();
    let positions = [droplet.positions, places.map(|x| [x, 0.0, edge + 2.0]).to_vec()].concat();
    let old = &droplet.topology;
    let topology = Topology::builder([old.charges(), &[0.5, 0.4, -0.5, 0.3]].concat())
        .lennard_jones([old.lj_types(), &[0, 1, 0, 0]].concat(), old.lj_table().clone());
    let system = System::new(topology, positions, Some(cube(24.0))).snapped();
    Mutation::of(system, [vec![APPEARING], vec![VANISHING]], false).with(switched_without_mesh().reaction_field(80.0))
}

fn alchemy_soft_core_is_finite_on_one_point(target: &Target) {
    let mutation = Mutation { foreign: vec![0.0, 0.25, 0.5, 0.75, 1.0], ..lined_up([1.0, 8.0, 1.0, 4.0]) };
    let scaled = changed(&mutation.system, |topology| topology.one_four([one_four([APPEARING, HOST])]));
    for (kind, mutation) in [
        ("an ordinary pair, with PME", mutation.with(switched())),
        ("a 1-4 pair", Mutation { system: scaled, ..mutation.clone() }),
    ] {
        let got = mutation.check(target, &[0.25], kind).remove(0);
        assert!(got.slopes().iter().all(|slope| slope.is_finite()) && got.slopes()[0] == 0.0, "{got:?}");
        // The charges attract, but no energy is −∞.
        assert!(got.totals.foreign[2].is_finite() && got.totals.foreign[3..] == [f64::INFINITY; 2], "{got:?}");
    }
    // At the electrostatic kink the slope is infinite, and nothing else is.
    let outcomes =
        mutation.check_each(target, &[(0.5, everything()), (0.0, everything()), (0.5, Want::FORCES)], "kink");
    assert!(outcomes[0].slopes()[0].is_infinite() && outcomes[1].slopes().iter().all(|slope| slope.is_finite()));
    // In f64, 1 − 0.7 is a little more than 0.3.
    lined_up([8.0, 1.0, 1.0, 4.0]).scheduled(0.3, 1.0, 5.0).check(target, &[0.7], "a vanishing atom at its kink");
    // With no soft core, only an atom of no weight may overlap.
    let got = mutation.scheduled(0.5, 1.0, 0.0).check(target, &[0.0], "no soft core").remove(0);
    assert!(got.slopes()[1] == f64::INFINITY && got.totals.foreign[1..] == [f64::INFINITY; 4], "{got:?}");
}

fn alchemy_foreign_energies_may_be_huge(target: &Target) {
    for (distance, least) in [(0.25, 1e11), (1.0 / 16.0, 1e18), (1.0 / 128.0, 1e29)] {
        let mutation = lined_up([1.0 + distance, 8.0, 1.0, 4.0]);
        let mutation = Mutation { foreign: vec![0.0, 0.3, 0.6, 0.9, 0.99, 1.0], ..mutation };
        let foreign = mutation.check(target, &[0.3], &format!("{distance} Å apart")).remove(0).totals.foreign;
        assert!(foreign[5] > least && foreign[5].is_finite(), "{foreign:?}");
    }
}

fn alchemy_partitions_may_share_a_point(target: &Target) {
    let mut mutation = lined_up([1.0, 1.0, -2.0, 4.0]).scheduled(0.0, 1.0, 5.0);
    mutation.with(switched()).check(target, &[0.5], "with PME");
    mutation.check(target, &[0.0, 1.0], "at the ends");
    mutation.system = changed(&mutation.system, |topology| topology.one_four([one_four([APPEARING, VANISHING])]));
    mutation.perturbation.decouple = true;
    mutation.check(target, &[0.5], "decoupled, as a 1-4 pair");
}

fn alchemy_of_pairs_that_nearly_clash(target: &Target) {
    lined_up([2.0, 0.0, 1.0, 4.0]).with(switched()).check(target, &[1.0, 0.0, 0.9], "forces of 1e5");
    let mut excluded = lined_up([1.0, 8.0, 1.0, 4.0]).with(switched());
    excluded.system = changed(&excluded.system, |topology| topology.exclusions([[APPEARING, HOST]]));
    excluded.check(target, &[0.75], "excluded, on one point");
}

fn alchemy_names_a_real_clash_beside_a_ghost(target: &Target) {
    let apart = lined_up([1.0, 8.0, -2.0, 4.0]).with(switched());
    let mut clashes = vec![
        // The ghost is nearer to each of the two than they are to each other.
        ([1.0, 8.0, 1.0, 1.125], 0.25, [HOST, GUEST]),
        ([1.125, 1.125, 1.0, 4.0], 1.0, [APPEARING, HOST]),
        ([1.0, 1.125, 1.0, 4.0], 0.0, [VANISHING, HOST]),
        // A soft core does not soften the charges.
        ([1.0, 8.0, 1.0, 4.0], 0.6, [APPEARING, HOST]),
    ];
    for &precision in apart.precisions(target) {
        let mut plan = apart.plan(target.device(), precision);
        for &(places, lambda, pair) in &clashes {
            let result = lined_up(places).run(&mut plan, lambda, Want::FORCES);
            assert!(matches!(result, Err(Error::Clash { atoms, .. }) if atoms == pair), "{places:?}: {result:?}");
        }
        clashes.reverse();
        let (places, lambda, pair) = clashes[0];
        let result = lined_up(places).run(&mut plan, lambda, everything());
        assert!(matches!(result, Err(Error::Clash { atoms, .. }) if atoms == pair), "{places:?}: {result:?}");
        if precision == Precision::Exact {
            let expected = apart.once(&reference(), precision, 0.7);
            apart.run(&mut plan, 0.7, everything()).unwrap().assert_same_bits(&expected, "after the clashes");
        }
    }
}

/// At the later step's λ, the ghost's overlap would be the worse clash.
fn alchemy_names_the_clash_of_an_earlier_step(target: &Target) {
    let steps = [(lined_up([1.0, 8.0, 1.0, 1.125]), 0.25), (lined_up([1.0, 8.0, -2.0, 4.0]), 1.0)];
    let array =
        |(step, _): &(Mutation, f64)| CallerArray::new(target.device(), step.system.positions.concat()).unwrap();
    let mut arrays = steps.each_ref().map(|step| [array(step), array(step)]);
    let mut plan = steps[0].0.plan(target.device(), Precision::Exact);
    for count in [1, 2] {
        steps[1].0.run(&mut plan, 1.0, Want::FORCES).unwrap();
        let enqueued = steps[..count].iter().zip(&mut arrays).try_for_each(|((step, lambda), [positions, forces])| {
            let (positions, forces) = (positions.vectors(64, [3, 1]), forces.vectors_mut(64, [3, 1]));
            plan.enqueue(positions, step.system.cell.as_ref(), *lambda, Want::FORCES, forces, Stream::DEFAULT)
        });
        let result = enqueued.and_then(|()| plan.finish());
        assert!(matches!(result, Err(Error::Clash { atoms: [HOST, GUEST], .. })), "{count} steps: {result:?}");
    }
}
