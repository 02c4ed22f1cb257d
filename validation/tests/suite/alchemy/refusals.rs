//! Bad alchemical input.

use molkern::{Alchemy, Precision, Stream, Want};
use molkern_crosscheck::caller::CallerArray;

use super::{Mutation, Outcome};
use crate::compare::{assert_invalid, assert_refused};
use crate::engine::{changed, switched, switched_without_mesh, with_table};
use crate::exact::reference;
use crate::rig::everything;
use crate::system::*;
use crate::targets::Target;

crate::cases![alchemy_refuses_bad_plans: Cpu, alchemy_refuses_bad_calls_and_stays_usable];

fn alchemy_refuses_bad_plans(target: &Target) {
    let system = System::fluid(1, 100, triclinic());
    let plan_for = |system: &System, alchemy: Alchemy| {
        target.device().plan_alchemy(&system.topology, system.cell.as_ref(), &switched(), &alchemy)
    };
    let (plan, good) = (|alchemy| plan_for(&system, alchemy), || Alchemy::new().appearing([3, 17]));
    assert_invalid(plan(good().vanishing([5, 17])), &["17", "both"]);
    assert_invalid(plan(Alchemy::new().appearing([3, 100])), &["100", "range"]);
    assert_invalid(plan(good().vanishing([usize::MAX])), &[&usize::MAX.to_string(), "range"]);
    assert_invalid(plan(Alchemy::new()), &["atom"]);
    assert_invalid(plan_for(&System::fluid(1, 0, triclinic()), Alchemy::new()), &["atom"]);
    assert_invalid(plan(Alchemy::new().appearing([]).vanishing([]).decouple(true)), &["atom"]);
    for bad in [-0.25, 1.0, f64::NAN] {
        assert_invalid(plan(good().electrostatic_start(bad)), &["electrostatic", &bad.to_string()]);
    }
    for bad in [0.0, 1.25, f64::NAN] {
        assert_invalid(plan(good().lj_end(bad)), &["end", &bad.to_string()]);
    }
    for bad in [-0.25, 100.5, f64::NAN, f64::INFINITY] {
        assert_invalid(plan(good().soft_core(bad)), &["soft", &bad.to_string()]);
    }
    assert!(plan(good().electrostatic_start(0.0).lj_end(1.0).soft_core(100.0)).is_ok());

    assert_invalid(plan_for(&changed(&system, |topology| topology.fixed([2, 17])), good()), &["17", "fixed"]);
    for kind in [1, 3] {
        let atom = (10..100).find(|&atom| system.topology.lj_types()[atom] == kind).unwrap();
        assert_invalid(plan_for(&with_table(&system), Alchemy::new().vanishing([atom])), &[&atom.to_string(), "tabul"]);
    }
}

fn alchemy_refuses_bad_calls_and_stays_usable(target: &Target) {
    let mutation = Mutation::in_fluid(2, [9, 7], false).with(switched_without_mesh().reaction_field(80.0));
    let (mut plan, System { positions, cell, .. }) =
        (mutation.plan(target.device(), Precision::Exact), &mutation.system);
    let mut arrays = [(); 2].map(|()| CallerArray::new(target.device(), positions.as_flattened().to_vec()).unwrap());
    for bad in [-0.25, 1.25, f64::NAN, f64::INFINITY] {
        assert_invalid(mutation.run(&mut plan, bad, Want::FORCES), &[&bad.to_string()]);
        assert_invalid(plan.set_foreign_lambdas(&[0.5, bad]), &["foreign", &bad.to_string()]);
        let (from, to) = (arrays[0].vectors(150, [3, 1]), arrays[1].vectors_mut(150, [3, 1]));
        assert_invalid(plan.enqueue(from, cell.as_ref(), bad, Want::FORCES, to, Stream::DEFAULT), &[&bad.to_string()]);
    }
    assert_invalid(plan.set_foreign_lambdas(&[0.5; 4097]), &["foreign", "4097"]);
    assert_refused(plan.set_charges(&[0.5; 149]), &["150", "149"]);
    let charges: Vec<_> = (0..150).map(|atom| if atom == 77 { f64::NAN } else { 0.5 }).collect();
    assert_refused(plan.set_charges(&charges), &["77", "charge"]);
    assert_refused(plan.compute(&positions[1..], cell.as_ref(), 0.5, Want::FORCES), &["150", "149"]);
    assert_refused(plan.compute(positions, None, 0.5, Want::FORCES), &["no cell"]);
    assert_refused(plan.compute(positions, Some(&cube(11.0)), 0.5, Want::FORCES), &["cutoff", "too long"]);
    let lost = mutation.system.moved(|atom, at| if atom == 77 { [f64::NAN; 3] } else { at });
    assert_refused(plan.compute(&lost.positions, cell.as_ref(), 0.5, Want::FORCES), &["77", "coordinate"]);

    let expected = mutation.once(&reference(), Precision::Exact, 0.7);
    mutation.run(&mut plan, 0.7, everything()).unwrap().assert_same_bits(&expected, "after the refusals");
    let got = plan.compute(positions, cell.as_ref(), 0.7, everything()).unwrap();
    let Outcome { forces, totals } = expected;
    assert!((got.forces, got.energy, got.virial) == (forces, totals.energy, totals.virial));
    assert_eq!((got.du_dlambda, got.foreign), (totals.du_dlambda, totals.foreign));
    assert_eq!(got.numerics_version, totals.numerics_version);
    let too_few = plan.compute_into(positions, cell.as_ref(), 0.7, everything(), &mut vec![[0.0; 3]; 149]);
    assert_refused(too_few, &["150", "149"]);
}
