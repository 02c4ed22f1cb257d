//! Alchemy with each option, and in systems of every size.

use molkern::{Device, Precision, Settings, Switch, Topology, Want};

use super::Mutation;
use crate::compare::{assert_matches, assert_small, distance, magnitude};
use crate::engine::{changed, switched, switched_without_mesh, with_table};
use crate::rig::everything;
use crate::system::*;
use crate::targets::Target;

crate::cases![
    large_alchemy_with_every_lj_form,
    alchemy_without_a_mesh,
    large_alchemy_beside_tables_and_fixed_atoms,
    alchemy_with_many_and_distant_listed_pairs,
    alchemy_of_the_fast_part,
    large_slow_alchemy_parts_add_up_to_the_whole,
    alchemy_in_wide_clusters,
    alchemy_of_few_atoms,
    alchemy_of_atoms_in_other_cells_and_on_faces,
    alchemy_of_most_atoms_in_several_blocks,
    large_alchemy_matches_the_cpu: Gpu,
];

/// A deep soft core takes many pairs past the switch distance, and past the cutoff.
fn large_alchemy_with_every_lj_form(target: &Target) {
    let charged = Mutation::in_fluid(1, [9, 7], false);
    // Without charges, nothing hides the small forces in the switching range.
    let system = charged.system.with_charges(&[0.0; 150]).transformed(&scaling([1.5; 3]));
    let uncharged = Mutation { system, ..charged.clone() }.scheduled(0.5, 1.0, 20.0);
    for settings in SWITCHES.map(smooth).into_iter().chain([ewald(CUTOFF)]) {
        charged.with(settings.tail_correction(true)).check(target, &[0.7], &format!("{settings:?}"));
        let got = uncharged.with(settings).check(target, &[0.4], &format!("no charges, {settings:?}")).remove(0);
        assert_eq!(got.totals.energy.unwrap().electrostatic(), 0.0);
    }
    // The polynomials end before the cutoff.
    charged.with(Settings::new(CUTOFF).alpha(0.9).grid([45, 45, 49])).check(target, &[0.7], "a large α");
    let open = Mutation::about_first_atom(&System::droplet(1, 150, None), [9, 7], true);
    open.with(Settings::new(f64::INFINITY)).check(target, &[0.7], "no cutoff");
}

fn alchemy_without_a_mesh(target: &Target) {
    let [periodic, open] = System::both_kinds(2);
    let field = switched_without_mesh().reaction_field(78.3);
    for (system, settings, decouple) in
        [(&periodic, field.tail_correction(true), true), (&open, field, false), (&open, switched_without_mesh(), true)]
    {
        let mutation = Mutation::about_first_atom(system, [9, 7], decouple).scheduled(0.2, 0.9, 12.0);
        mutation.with(settings).check(target, &[0.3, 1.0], &format!("{settings:?}"));
    }
}

fn large_alchemy_beside_tables_and_fixed_atoms(target: &Target) {
    let system = with_table(&System::fluid(3, 150, triclinic()));
    let of_type = |kind| (0..60).filter(|&atom| system.topology.lj_types()[atom] == kind).collect();
    let partitions = [of_type(0), of_type(2)];
    let system = changed(&system, |topology| topology.fixed(60..120));
    for decouple in [false, true] {
        let mutation = Mutation::of(system.clone(), partitions.clone(), decouple).bonded().scheduled(0.1, 1.0, 5.0);
        mutation.with(switched().tail_correction(true)).check(target, &[0.6], "tables and fixed atoms");
    }
}

fn alchemy_with_many_and_distant_listed_pairs(target: &Target) {
    let mut mutation = Mutation::of(System::fluid(10, 150, triclinic()), [vec![0, 1], vec![2, 3]], false);
    let (plain, scaled) = ((1..150).map(|atom| [0, atom]), (1..150).step_by(2).map(|atom| one_four([2, atom])));
    mutation.system = changed(&mutation.system, |topology| topology.exclusions(plain).one_four(scaled));
    mutation.system = mutation.system.rewrapped(&mut seeded(10), 3);
    mutation.scheduled(0.2, 1.0, 5.0).check(target, &[0.6], "listed pairs all over the cell");
}

fn alchemy_of_the_fast_part(target: &Target) {
    let mutation = Mutation { part: Want::FAST_PART, ..Mutation::in_fluid(4, [9, 7], true).scheduled(0.2, 1.0, 5.0) };
    mutation.with(switched().tail_correction(true)).check(target, &[0.4], "the fast part");
}

fn large_slow_alchemy_parts_add_up_to_the_whole(target: &Target) {
    let field = switched_without_mesh().reaction_field(20.0);
    for (settings, decouple) in [(switched().tail_correction(true), true), (switched(), false), (field, false)] {
        let mutation = Mutation::in_fluid(5, [9, 7], decouple).scheduled(0.2, 1.0, 5.0).with(settings);
        let [fast, slow, whole] = [Want::FAST_PART, Want::SLOW_PART, Want::FAST_PART | Want::SLOW_PART]
            .map(|part| Mutation { part, ..mutation.clone() }.check(target, &[0.4], &format!("{part:?}")).remove(0));
        let mut sum = fast.answer();
        sum.add_weighted(&slow.answer(), 1.0);
        assert_small("forces", distance(&sum.forces, &whole.forces), magnitude(&whole.forces), 1e-5);
        let [fast, slow, whole] = [fast, slow, whole].map(|got| [&got.slopes()[..], &got.totals.foreign].concat());
        for ((fast, slow), whole) in fast.into_iter().zip(slow).zip(whole) {
            assert_small("a slope or an energy", fast + slow - whole, fast.abs() + slow.abs(), 1e-5);
        }
    }
}

/// The cutoff is four times the usual one and α a quarter, which leaves the kernels the same.
fn alchemy_in_wide_clusters(target: &Target) {
    let partitions = [(0..80).step_by(7).collect(), (1..80).step_by(7).collect()];
    let mutation = Mutation::of(System::dipoles(6, 40, cube(90.0)), partitions, false).scheduled(0.2, 1.0, 5.0);
    let settings = ewald(4.0 * CUTOFF).alpha(0.65 / 4.0).switch(Switch::Force(4.0 * SWITCH_START));
    mutation.with(settings).check_each(target, &[(0.4, everything()), (1.0, Want::FORCES)], "sparse");
}

fn alchemy_of_few_atoms(target: &Target) {
    for (atoms, decouple) in [1, 2, 3, 31, 32, 33, 63, 64, 65].into_iter().zip([false, true].repeat(5)) {
        let partitions = [vec![atoms - 1], (0..atoms - 1).step_by(5).collect()];
        let mutation =
            Mutation::of(System::droplet(7, atoms, None).snapped(), partitions, decouple).scheduled(0.1, 1.0, 5.0);
        mutation.with(switched_without_mesh()).check(target, &[0.6], &format!("{atoms} atoms"));
        let periodic = Mutation { system: System { cell: Some(cube(24.0)), ..mutation.system }, ..mutation };
        periodic.check(target, &[0.6], &format!("{atoms} atoms, with PME"));
    }
    // One ion and no environment. Its energy is that with its images and the background, times e.
    let ion = System::new(Topology::builder([1.0]), [[1.0, 2.0, 3.0]], Some(cube(13.0)));
    let got = Mutation::of(ion, [vec![0], Vec::new()], false).check(target, &[0.75], "an ion").remove(0);
    assert_small("an ion", got.energy() + 0.5 * 471.08 / 13.0, 18.0, 1e-3);
}

fn alchemy_of_atoms_in_other_cells_and_on_faces(target: &Target) {
    let mutation = |system| Mutation::of(system, [vec![0, 7], vec![1, 13]], false).scheduled(0.1, 1.0, 5.0);
    for system in System::fluid(11, 60, triclinic()).in_other_cells() {
        mutation(system).check(target, &[0.6], "far away");
    }
    mutation(System::on_faces(11)).with(switched_without_mesh().reaction_field(80.0)).check(target, &[0.6], "faces");
}

fn alchemy_of_most_atoms_in_several_blocks(target: &Target) {
    let mutation = Mutation::of(System::bulk(8, 700), [(0..400).collect(), (400..650).collect()], false);
    let mutation = mutation.scheduled(0.1, 1.0, 5.0).with(switched_without_mesh().reaction_field(80.0));
    mutation.check(target, &[0.6], "650 of 700 atoms");
}

fn large_alchemy_matches_the_cpu(target: &Target) {
    let system = System::bulk(9, 50_000);
    for (sizes, decouple) in [([40, 30], true), ([6000, 0], false)] {
        let mut mutation =
            Mutation::of(system.clone(), [(0..sizes[0]).collect(), (9000..9000 + sizes[1]).collect()], decouple)
                .scheduled(0.2, 0.9, 5.0)
                .with(Settings::new(9.0).switch(Switch::Charmm(8.0)).grid([120, 125, 112]).tail_correction(true));
        mutation.foreign = (0..=40).map(|index| f64::from(index) / 40.0).collect();
        let expected = mutation.once(&Device::cpu(), Precision::Exact, 0.4);
        mutation.once(target.device(), Precision::Exact, 0.4).assert_same_bits(&expected, "exact, against the CPU");

        let (got, whole) = (mutation.once(target.device(), Precision::Fast, 0.4), expected.answer());
        assert_matches(&got.answer(), &whole, "fast, against the CPU");
        // Against the total, a small partition's errors would vanish.
        let [got, expected] = [got, expected].map(|one| {
            let differences = one.totals.foreign.iter().map(|other| other - one.energy());
            differences.chain(one.slopes()).collect::<Vec<_>>()
        });
        for (got, expected) in got.into_iter().zip(expected) {
            assert_small("a slope or a difference", got - expected, expected.abs().max(whole.energy.reciprocal), 1e-6);
        }
    }
}
