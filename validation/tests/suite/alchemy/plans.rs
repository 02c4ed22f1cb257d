//! One evaluator through changes, and what `exact` must not depend on.

use molkern::{Device, Precision, Settings, Stream, Want};
use molkern_crosscheck::caller::CallerArray;
use molkern_validation::oracle::Alchemical;
use rand::seq::SliceRandom;

use super::{Mutation, Outcome};
use crate::compare::with_input;
use crate::engine::{switched, switched_without_mesh};
use crate::exact::reference;
use crate::rig::everything;
use crate::system::*;
use crate::targets::{Kind, Target};

crate::cases![
    alchemy_after_any_change_equals_a_fresh_plan,
    alchemy_counts_once_when_the_list_grows,
    alchemy_in_exact_ignores_threads_order_and_skin,
    alchemy_steps_run_ahead_with_changing_lambda,
    large_alchemy_in_fast_repeats_its_bits_and_survives_pruning,
];

fn alchemy_after_any_change_equals_a_fresh_plan(target: &Target) {
    let mut mutation = Mutation::in_fluid(1, [9, 7], false).with(switched().tail_correction(true));
    let mut plan = mutation.plan(target.device(), Precision::Exact);
    mutation.run(&mut plan, 0.2, Want::FORCES).unwrap();
    let compare = |mutation: &Mutation, plan: &mut _, lambda, change| {
        let expected = mutation.once(&reference(), Precision::Exact, lambda);
        mutation.run(plan, lambda, everything()).unwrap().assert_same_bits(&expected, change);
    };

    mutation.foreign = (0..40).map(|index| f64::from(index) / 39.0).collect();
    plan.set_foreign_lambdas(&mutation.foreign).unwrap();
    compare(&mutation, &mut plan, 0.9, "another λ, and more foreign ones");

    // The largest charge, which sets the grids' unit, changes too.
    let charges: Vec<_> = random_charges(&mut seeded(1), 150).iter().map(|charge| 2.5 * charge).collect();
    (mutation.system, mutation.foreign) = (mutation.system.with_charges(&charges), vec![0.7]);
    plan.set_charges(&charges).unwrap();
    plan.set_foreign_lambdas(&mutation.foreign).unwrap();
    compare(&mutation, &mut plan, 0.9, "other charges, and fewer foreign λ");

    mutation.system = mutation.system.shaken(&mut seeded(1), 1.0).transformed(&scaling([1.04, 0.98, 1.1]));
    mutation.foreign.clear();
    plan.set_foreign_lambdas(&[]).unwrap();
    compare(&mutation, &mut plan, 0.1, "another cell, and no foreign λ");
}

fn alchemy_counts_once_when_the_list_grows(target: &Target) {
    let open = System::droplet(5, 900, None);
    let dense = Mutation::of(open, [(0..300).collect(), (300..320).collect()], false);
    let dense = dense.with(Settings::new(20.0).switch(SWITCHES[2]));
    let mut plan = dense.plan(target.device(), Precision::Exact);
    let sparse = Mutation { system: dense.system.transformed(&scaling([8.0; 3])), ..dense.clone() };
    sparse.run(&mut plan, 0.7, everything()).unwrap();
    let expected = dense.once(&reference(), Precision::Exact, 0.7);
    dense.run(&mut plan, 0.7, everything()).unwrap().assert_same_bits(&expected, "after the atoms crowded");
}

fn alchemy_in_exact_ignores_threads_order_and_skin(target: &Target) {
    let mutation = Mutation::in_fluid(2, [9, 7], false).scheduled(0.2, 1.0, 5.0).with(switched().tail_correction(true));
    let expected = mutation.once(&reference(), Precision::Exact, 0.4);
    let device = |threads| if target.kind == Kind::Cpu { target.own_device(threads) } else { target.device().clone() };

    let (mut rng, mut new_index) = (seeded(2), (0..150).collect::<Vec<_>>());
    new_index.shuffle(&mut rng);
    let mut shuffled = mutation.with(mutation.settings.skin(0.0));
    shuffled.system = mutation.system.renumbered(&new_index);
    shuffled.perturbation.partitions.iter_mut().flatten().for_each(|atom| *atom = new_index[*atom]);
    let mut got = shuffled.once(&device(7), Precision::Exact, 0.4);
    got.forces = new_index.iter().map(|&new| got.forces[new]).collect();
    got.assert_same_bits(&expected, "seven threads, shuffled atoms and no skin");

    let mut earlier = mutation.with(mutation.settings.skin(1.5).inner_skin(0.3));
    earlier.system = mutation.system.shaken(&mut rng, 0.5);
    let mut plan = earlier.plan(&device(1), Precision::Exact);
    earlier.run(&mut plan, 1.0, Want::FORCES).unwrap();
    let got = mutation.run(&mut plan, 0.4, everything()).unwrap();
    got.assert_same_bits(&expected, "one thread, and an older list that is pruned");
}

/// The atoms wander and the cell breathes, so that the list is pruned and built on the way.
fn wandering(start: &Mutation, steps: usize) -> Vec<Mutation> {
    let (mut system, mut rng) = (start.system.clone(), seeded(3));
    let step = |index: usize| {
        system = system.shaken(&mut rng, 0.2).transformed(&scaling([[1.002, 0.997, 1.0][index % 3]; 3]));
        Mutation { system: system.clone(), ..start.with(start.settings.skin(1.0).inner_skin(0.45)) }
    };
    (0..steps).map(step).collect()
}

fn alchemy_steps_run_ahead_with_changing_lambda(target: &Target) {
    let steps = wandering(&Mutation::in_fluid(3, [9, 7], false), 8);
    let (slow, fast) = (Want::FORCES, Want::FAST_PART);
    let wants = [slow, fast, fast | Want::ENERGY, slow, fast, fast, slow, everything()];
    let lambdas = [0.0, 0.9, 0.3, 0.5, 1.0, 0.1, 0.7, 0.2];
    let array = |values: Vec<f64>| CallerArray::new(target.device(), values).unwrap();
    let arrays = steps.iter().map(|step| [step.system.positions.as_flattened().to_vec(), vec![7.0; 450]].map(array));
    let (mut arrays, mut plan) = (arrays.collect::<Vec<_>>(), steps[0].plan(target.device(), Precision::Exact));
    for (index, [positions, forces]) in arrays.iter_mut().enumerate() {
        let (positions, forces) = (positions.vectors(150, [3, 1]), forces.vectors_mut(150, [3, 1]));
        let cell = steps[index].system.cell.as_ref();
        plan.enqueue(positions, cell, lambdas[index], wants[index], forces, Stream::DEFAULT).unwrap();
    }
    let last = plan.finish().unwrap();
    let mut twin = steps[0].plan(&Device::cpu(), Precision::Exact);
    for (index, [_, forces]) in arrays.iter_mut().enumerate() {
        let expected = steps[index].run(&mut twin, lambdas[index], wants[index]).unwrap();
        assert!(forces.read().unwrap() == expected.forces.as_flattened(), "step {index}");
        assert!(index < 7 || format!("{last:?}") == format!("{:?}", expected.totals), "{last:?}");
    }

    let ([positions, forces], step) = (&mut arrays[0], &steps[0]);
    let (from, to, want) = (positions.vectors(150, [3, 1]), forces.vectors_mut(150, [3, 1]), fast | everything());
    let totals = plan.compute_on_device(from, step.system.cell.as_ref(), 0.6, want, to, Stream::DEFAULT).unwrap();
    let got = Outcome { forces: forces.read().unwrap().as_chunks().0.to_vec(), totals };
    got.assert_same_bits(&step.run(&mut twin, 0.6, want).unwrap(), "a step that waits");
}

fn large_alchemy_in_fast_repeats_its_bits_and_survives_pruning(target: &Target) {
    let start = Mutation::in_fluid(4, [9, 7], true).scheduled(0.1, 1.0, 5.0);
    for start in [start.with(switched_without_mesh().reaction_field(80.0)), start] {
        let steps = wandering(&start, 6);
        let mut plans = [1, 3].map(|threads| steps[0].plan(&target.own_device(threads), Precision::Fast));
        for (index, step) in steps.iter().enumerate() {
            let lambda = index as f64 / 5.0;
            let [first, second] = plans.each_mut().map(|plan| step.run(plan, lambda, everything()).unwrap());
            second.assert_same_bits(&first, &format!("step {index}, with other threads"));
            let expected = with_input(&step.system, step.settings, Want::FORCES, |input| {
                Alchemical::new(input, &step.perturbation).answer(lambda, &step.foreign)
            });
            first.assert_near(&expected, &[], &format!("step {index}"));
        }
    }
}
