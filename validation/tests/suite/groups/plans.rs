//! One plan through changes and errors, and what `exact` must not depend on.

use molkern::{Error, Stream};
use molkern_crosscheck::caller::CallerArray;
use rand::seq::SliceRandom;

use super::*;
use crate::compare::{assert_invalid, assert_refused};
use crate::engine::{changed, switched, switched_without_mesh, with_table};
use crate::system::*;
use crate::targets::Kind;

crate::cases![
    groups_after_any_change_equal_a_fresh_plan,
    groups_count_once_when_the_list_grows,
    groups_in_exact_ignore_threads_order_and_skin,
    groups_name_a_clash_and_stay_usable,
    groups_refuse_bad_input: Cpu,
];

fn groups_after_any_change_equal_a_fresh_plan(target: &Target) {
    let (first, device) = (with_table(&System::fluid(1, 150, triclinic())), target.device());
    let (settings, rows, columns) = (exact(switched().tail_correction(true)), dealt(100, 2), dealt(150, 5));
    let mut groups =
        device.plan_group_energies(&first.topology, first.cell.as_ref(), &settings, &rows, &columns).unwrap();
    let mut atoms = device.plan_atom_energies(&first.topology, first.cell.as_ref(), &settings).unwrap();
    assert_eq!([groups.settings(), atoms.settings()], [&settings.resolve(first.cell.as_ref()).unwrap(); 2]);
    groups.compute(&first.positions, first.cell.as_ref()).unwrap();
    atoms.compute(&first.positions, first.cell.as_ref()).unwrap();

    // The largest charge, which sets the grids' unit, changes too.
    let charges: Vec<_> = random_charges(&mut seeded(1), 150).iter().map(|charge| 2.5 * charge).collect();
    let second = first.with_charges(&charges).shaken(&mut seeded(1), 1.0).transformed(&scaling([1.04, 0.98, 1.1]));
    groups.set_charges(&charges).unwrap();
    atoms.set_charges(&charges).unwrap();
    // Both plans share one frame.
    let mut frame = device.frame(150).unwrap();
    frame.set(&second.positions, second.cell.as_ref()).unwrap();
    let expected = matrix(&reference(), &second, settings, [&rows, &columns]).unwrap();
    assert_same_matrix(&groups.compute_frame(&frame).unwrap(), &expected, "other charges, positions and cell");
    let expected = per_atom(&reference(), &second, settings).unwrap();
    assert_same_atoms(&atoms.compute_frame(&frame).unwrap(), &expected, "other charges, positions and cell");

    let mut array = CallerArray::new(device, second.positions.as_flattened().to_vec()).unwrap();
    let (resident, cell) = (array.vectors(150, [3, 1]), second.cell.as_ref());
    assert_same_atoms(&atoms.compute_on_device(resident, cell, Stream::DEFAULT).unwrap(), &expected, "on the device");
    let got = groups.compute_on_device(resident, cell, Stream::DEFAULT).unwrap();
    assert_same_matrix(&got, &groups.compute_frame(&frame).unwrap(), "on the device");
}

fn groups_count_once_when_the_list_grows(target: &Target) {
    let dense = with_table(&System::droplet(5, 900, None));
    let (settings, groups) = (exact(Settings::new(20.0).switch(SWITCHES[2])), dealt(900, 9));
    let mut plan = target.device().plan_group_energies(&dense.topology, None, &settings, &groups, &groups).unwrap();
    plan.compute(&dense.transformed(&scaling([8.0; 3])).positions, None).unwrap();
    let expected = matrix(&reference(), &dense, settings, [&groups; 2]).unwrap();
    assert_same_matrix(&plan.compute(&dense.positions, None).unwrap(), &expected, "after the atoms crowded");
}

fn groups_in_exact_ignore_threads_order_and_skin(target: &Target) {
    let (system, settings) = (with_table(&System::fluid(2, 200, triclinic())), exact(switched().tail_correction(true)));
    let mut groups = [dealt(150, 2), dealt(200, 9)];
    let expected = matrix(&reference(), &system, settings, [&groups[0], &groups[1]]).unwrap();
    let device = |threads| if target.kind == Kind::Cpu { target.own_device(threads) } else { target.device().clone() };

    let (mut rng, cell) = (seeded(2), system.cell.as_ref());
    let pruned = settings.skin(1.5).inner_skin(0.3);
    let mut plan = device(1).plan_group_energies(&system.topology, cell, &pruned, &groups[0], &groups[1]).unwrap();
    plan.compute(&system.shaken(&mut rng, 0.5).positions, cell).unwrap();
    assert_same_matrix(&plan.compute(&system.positions, cell).unwrap(), &expected, "one thread and an older list");

    let mut new_index: Vec<_> = (0..200).collect();
    new_index.shuffle(&mut rng);
    groups.iter_mut().flatten().flatten().for_each(|atom| *atom = new_index[*atom]);
    let (shuffled, context) = (with_table(&system.renumbered(&new_index)), "seven threads, shuffled atoms and no skin");
    let got = matrix(&device(7), &shuffled, settings.skin(0.0), [&groups[0], &groups[1]]).unwrap();
    assert_same_matrix(&got, &expected, context);
    let mut got = per_atom(&device(7), &shuffled, settings.skin(0.0)).unwrap();
    for values in [&mut got.lj, &mut got.electrostatic, &mut got.potential] {
        *values = new_index.iter().map(|&new| values[new]).collect();
    }
    assert_same_atoms(&got, &per_atom(&reference(), &system, settings).unwrap(), context);
}

fn groups_name_a_clash_and_stay_usable(target: &Target) {
    let (system, settings) = (with_table(&System::droplet(3, 100, None)), exact(switched_without_mesh()));
    let (groups, topology) = (dealt(100, 3), &system.topology);
    let pair_of = |kinds: [usize; 2]| {
        let mut pairs = (0..100).flat_map(|i| (i + 1..100).map(move |j| [i, j]));
        pairs.find(|pair| pair.map(|atom| topology.lj_types()[atom]) == kinds && !topology.exclusions().contains(pair))
    };
    let brought = |[i, j]: [usize; 2], r: f64| {
        system.moved(|atom, at| if atom == j { add(system.positions[i], [r, 0.0, 0.0]) } else { at })
    };
    let mut plan = target.device().plan_group_energies(topology, None, &settings, &groups, &groups).unwrap();
    let mut atoms = target.device().plan_atom_energies(topology, None, &settings).unwrap();
    let mut errors =
        |system: System| [plan.compute(&system.positions, None).err(), atoms.compute(&system.positions, None).err()];
    let (ordinary, scaled) = (pair_of([0, 0]).unwrap(), topology.one_four()[0].atoms);
    for (pair, r) in [(ordinary, 0.0), (ordinary, 0.1), (scaled, 0.0), (scaled, 0.1)] {
        for error in errors(brought(pair, r)) {
            assert!(matches!(error, Some(Error::Clash { atoms, .. }) if atoms == pair), "{pair:?} at {r}: {error:?}");
        }
    }
    let tabulated = pair_of([1, 3]).unwrap();
    for error in errors(brought(tabulated, 0.9)) {
        assert!(matches!(error, Some(Error::BelowTable { atoms, .. }) if atoms == tabulated), "{error:?}");
    }
    let expected = matrix(&reference(), &system, settings, [&groups; 2]).unwrap();
    assert_same_matrix(&plan.compute(&system.positions, None).unwrap(), &expected, "after the clashes");
    let expected = per_atom(&reference(), &system, settings).unwrap();
    assert_same_atoms(&atoms.compute(&system.positions, None).unwrap(), &expected, "after the clashes");

    // An energy of 5e7 is no clash, and excluded atoms may share a point.
    check_matrix(target, &brought(ordinary, 0.5).snapped(), settings, [&groups; 2], "0.5 Å apart");
    let excluded = changed(&brought(ordinary, 0.0), |topology| topology.exclusions([ordinary]));
    check_atoms(target, &System { cell: Some(cube(24.0)), ..excluded }, switched(), "excluded, on one point");
}

fn groups_refuse_bad_input(target: &Target) {
    let (system, device) = (System::fluid(4, 100, triclinic()), target.device());
    let plan = |rows: &Groups, columns: &Groups| {
        device.plan_group_energies(&system.topology, system.cell.as_ref(), &switched(), rows, columns)
    };
    let (good, mut overlapping) = (dealt(100, 2), dealt(100, 9));
    overlapping[8].push(61);
    assert_invalid(plan(&overlapping, &good), &["61", "row", "7", "8"]);
    assert_invalid(plan(&good, &overlapping), &["61", "column", "7", "8"]);
    assert_invalid(plan(&[vec![3, 100]], &good), &["100", "range"]);
    assert_invalid(plan(&good, &[vec![usize::MAX]]), &[&usize::MAX.to_string(), "range"]);
    assert_invalid(plan(&vec![Vec::new(); 65_536], &good), &["65536"]);

    let (mut groups, System { topology, positions, cell }) = (plan(&good, &good).unwrap(), &system);
    let mut atoms = device.plan_atom_energies(topology, cell.as_ref(), &switched()).unwrap();
    let lost = system.moved(|atom, at| if atom == 77 { [f64::NAN; 3] } else { at });
    for (positions, cell, words) in [
        (&positions[1..], *cell, &["100", "99"][..]),
        (positions, None, &["no cell"]),
        (positions, Some(cube(11.0)), &["cutoff", "too long"]),
        (&lost.positions, *cell, &["77", "coordinate"]),
    ] {
        assert_refused(groups.compute(positions, cell.as_ref()), words);
        assert_refused(atoms.compute(positions, cell.as_ref()), words);
    }
    assert_refused(groups.set_charges(&[0.5; 99]), &["100", "99"]);
    assert_refused(atoms.set_charges(&[f64::INFINITY; 100]), &["charge"]);
    let mut foreign = reference().frame(100).unwrap();
    foreign.set(positions, cell.as_ref()).unwrap();
    assert_refused(groups.compute_frame(&foreign), &["device"]);
    assert_refused(atoms.compute_frame(&foreign), &["device"]);
    assert!(groups.compute_frame(&device.frame(100).unwrap()).is_err(), "a frame that was never set");
    let expected = matrix(device, &system, switched(), [&good; 2]).unwrap();
    assert_same_matrix(&groups.compute(positions, cell.as_ref()).unwrap(), &expected, "after the refusals");
}
