//! Patches and pencils, driven as an engine would.

use std::collections::HashMap;

use molkern::domains::{GridBox, Model, Patch, Pencil, Pencils, Step, Subtotals};
use molkern::{Device, Topology, Want};
use molkern_core::pme::{first_point, grid_fractions};

use super::*;
use crate::compare::*;
use crate::rig::everything;
use crate::system::*;
use crate::targets::Target;

crate::cases![
    pencils_of_any_shape_equal_the_whole_grid,
    large_and_tiny_grids_in_pencils_equal_the_whole_grid,
    pencils_hold_densities_beyond_32_bits,
    pencils_refuse_what_would_be_wrong,
];

/// All patches and pencils of a grid, on one thread.
struct Engine {
    patches: Vec<(Vec<usize>, GridBox, Patch)>,
    pencils: Vec<(GridBox, Pencil)>,
}

impl Engine {
    /// Its patches wrap around the ends of the grid, and are whole along any axis that `halved` leaves out.
    fn new(device: &Device, model: &Model, system: &System, pencils: &Pencils, halved: &[usize]) -> Self {
        let mesh = model.settings().mesh.unwrap();
        let (grid, mut by_box) = (mesh.grid, HashMap::<_, Vec<usize>>::new());
        for (atom, &position) in system.positions.iter().enumerate() {
            let (fractions, mut extents) =
                (grid_fractions(cell_of(system), position), grid.map(|size| (size / 3, size)));
            for &axis in halved {
                let (size, half) = (grid[axis], grid[axis].div_ceil(2));
                let past = (first_point(fractions[axis], size).0 + size - size / 3) % size;
                extents[axis] = ((size / 3 + past / half * half) % size, size.min(half + mesh.order - 1));
            }
            by_box.entry(extents).or_default().push(atom);
        }
        let patches = by_box.into_iter().map(|(extents, atoms): ([(usize, usize); 3], _)| {
            let region = GridBox { start: extents.map(|extent| extent.0), size: extents.map(|extent| extent.1) };
            let patch = device.plan_patch(model, &atoms, region).unwrap();
            (atoms, region, patch)
        });
        let plan = |(index, region)| (region, device.plan_pencil(model, pencils, index).unwrap());
        Self { patches: patches.collect(), pencils: pencils.regions().into_iter().enumerate().map(plan).collect() }
    }

    fn solve(&mut self, system: &System, step: &Step, subtotals: &mut Subtotals) {
        self.pencils.iter_mut().for_each(|(_, pencil)| pencil.start(step).unwrap());
        for (atoms, region, patch) in &mut self.patches {
            patch.spread(&atoms.iter().map(|&atom| system.positions[atom]).collect::<Vec<_>>(), step).unwrap();
            for (own, pencil) in &mut self.pencils {
                pencil.add_density(region, &appended(|values| patch.density_in(own, values))).unwrap();
            }
        }
        for exchange in 0..5 {
            let transposes = self.pencils.iter_mut().map(|(_, pencil)| pencil.advance(subtotals).unwrap());
            let (mut sent, mut rooms) = (HashMap::new(), Vec::new());
            for (index, transpose) in transposes.enumerate() {
                assert_eq!(transpose.is_some(), exchange < 4);
                let Some(transpose) = transpose else { continue };
                sent.extend(transpose.outgoing.into_iter().map(|(to, batch)| ([index, to], batch)));
                rooms.extend(transpose.incoming.into_iter().map(|(from, room)| ([from, index], room)));
            }
            rooms.into_iter().for_each(|(ends, room)| room.copy_from_slice(sent.remove(&ends).unwrap()));
            assert!(sent.is_empty());
        }
    }

    fn run(&mut self, model: &Model, system: &System, want: Want) -> Answer {
        let step = model.step(cell_of(system), want).unwrap();
        let (mut sums, mut subtotals) = (ForceSums::new(system), step.subtotals());
        self.solve(system, &step, &mut subtotals);
        for (atoms, region, patch) in &mut self.patches {
            for (own, pencil) in &mut self.pencils {
                patch.set_potential(own, &appended(|values| pencil.potential_in(region, values))).unwrap();
            }
            sums.add(atoms, |forces| patch.gather(forces, &mut subtotals));
        }
        answer(sums.forces(), step.totals(&subtotals).unwrap())
    }

    /// Each pencil has the whole grid's potential back, point for point.
    fn check_potential(&mut self, system: &System, settings: Settings) {
        let mut rig = Rig::of(Parts::Mesh, &reference(), system, settings);
        rig.frame.set(&system.positions, system.cell.as_ref()).unwrap();
        let pme = rig.pme.as_mut().unwrap();
        let (size @ [_, rows, points], potential) = (pme.mesh().grid, pme.grids(&rig.frame).unwrap().potential);
        for (GridBox { start, size: own }, pencil) in &mut self.pencils {
            let firsts =
                (0..own[0] * own[1]).map(|row| ((start[0] + row / own[1]) * rows + start[1] + row % own[1]) * points);
            let expected: Vec<f32> = firsts.flat_map(|first| &potential[first..first + points]).copied().collect();
            assert!(
                appended(|values| pencil.potential_in(&GridBox { start: [0; 3], size }, values)) == expected,
                "{start:?}"
            );
        }
    }
}

/// What a call adds to a list that is not empty.
fn appended<T: Default>(append: impl FnOnce(&mut Vec<T>) -> molkern::Result<()>) -> Vec<T> {
    let mut values = vec![T::default()];
    append(&mut values).unwrap();
    values.split_off(1)
}

fn check(device: &Device, system: &System, settings: Settings, pencils: &Pencils, halved: &[usize]) {
    let (model, context) = (model_of(system, settings), format!("{pencils:?}"));
    let mut engine = Engine::new(device, &model, system, pencils, halved);
    // The same fractional coordinates, in another cell.
    let stretched = system.transformed(&scaling([2.0, 1.0, 1.0]));
    for (system, want) in [
        (system, everything()),
        (&stretched, Want::FORCES),
        (system, everything() | Want::FAST_PART),
        (system, Want::ENERGY),
    ] {
        let expected = whole(Parts::Mesh, system, settings, want);
        assert_same_bits(&engine.run(&model, system, want), &expected, &format!("{context}, {want:?}"));
    }
    engine.check_potential(system, settings);
}

fn pencils_of_any_shape_equal_the_whole_grid(target: &Target) {
    let system = System::fluid(1, 200, triclinic()).rewrapped(&mut seeded(2), 2);
    // Uneven, empty and thinner than the order.
    let uneven = Pencils::new(MIXED_GRID, [vec![0, 0, 1, 17, 24], vec![0, 2, 20, 21, 21]]).unwrap();
    check(target.device(), &system, exact(), &uneven, &[0, 1, 2]);
    let fast = exact().precision(molkern::Precision::Fast);
    let model = model_of(&system, fast);
    let got = Engine::new(target.device(), &model, &system, &uneven, &[0, 1, 2]).run(&model, &system, everything());
    assert_matches(&got, &Rig::of(Parts::Mesh, target.device(), &system, fast).expected(&system).0, "fast");
    check(target.device(), &system, exact(), &Pencils::even(MIXED_GRID, [1, 1]).unwrap(), &[]);
    // More pieces than the spectrum has waves along c.
    check(target.device(), &system, exact(), &Pencils::even(MIXED_GRID, [1, 13]).unwrap(), &[1]);
}

fn large_and_tiny_grids_in_pencils_equal_the_whole_grid(target: &Target) {
    let system = System::fluid(3, 200, triclinic());
    for (grid, order, pieces) in [([35, 56, 75], 8, [3, 5]), ([5, 4, 7], 4, [7, 2]), ([49, 18, 96], 6, [2, 3])] {
        check(
            target.device(),
            &system,
            exact().grid(grid).order(order),
            &Pencils::even(grid, pieces).unwrap(),
            &[0, 2],
        );
    }
}

fn pencils_hold_densities_beyond_32_bits(target: &Target) {
    let mut rng = seeded(4);
    let heap: Vec<_> = (0..400).map(|_| add([3.0; 3], in_ball(&mut rng, 1e-3))).collect();
    let system = System::new(Topology::builder(vec![0.01; heap.len()]), heap, Some(cube(17.0)));
    check(target.device(), &system, exact(), &Pencils::even(MIXED_GRID, [2, 2]).unwrap(), &[0]);

    let excluded = (0..400).flat_map(|i| (0..i).map(move |j| [i, j]));
    let system = System::new(system.topology.into_builder().exclusions(excluded), system.positions, system.cell);
    let (got, _) = distribute(target.device(), &model_of(&system, exact()), (2, None), &[(&system, everything())]);
    assert_same_bits(&got[0], &whole(Parts::All, &system, exact(), everything()), "between ranks");
}

fn pencils_refuse_what_would_be_wrong(target: &Target) {
    assert_invalid(Pencils::new(MIXED_GRID, [vec![0, 24], vec![0, 7, 21]]), &["7", "even", "6"]);
    for cuts in [vec![], vec![0, 23], vec![1, 24], vec![0, 9, 8, 24]] {
        assert_invalid(Pencils::new(MIXED_GRID, [cuts, vec![0, 21]]), &["ascend", "24"]);
    }
    assert_invalid(Pencils::even(MIXED_GRID, [0, 1]), &["pencils"]);
    assert_invalid(Pencils::even(MIXED_GRID, [1 << 20; 2]), &["pencils", "limit"]);

    let (device, cell, topology) = (target.device(), cube(24.0), Topology::builder([0.5, 0.0, -1.0]).build().unwrap());
    let (model, pencils) =
        (Model::new(topology.clone(), &cell, &exact()).unwrap(), Pencils::even(MIXED_GRID, [1, 1]).unwrap());
    assert_invalid(device.plan_pencil(&model, &pencils, 1), &["number 1", "only 1"]);
    assert_invalid(device.plan_pencil(&model, &Pencils::even([24; 3], [1, 1]).unwrap(), 0), &["[24, 21, 20]"]);
    let field = Model::new(topology, &cell, &Settings::new(6.0).reaction_field(80.0)).unwrap();
    assert_invalid(device.plan_pencil(&field, &pencils, 0), &["reaction field"]);
    let along_a = |start, size| GridBox { start: [start, 0, 0], size: [size, 21, 20] };
    assert_invalid(device.plan_patch(&model, &[0], along_a(0, 4)), &["below the order"]);
    assert_invalid(device.plan_patch(&model, &[0], along_a(0, 25)), &["grid box"]);
    assert_invalid(device.plan_patch(&model, &[0], along_a(24, 5)), &["grid box"]);
    assert_invalid(device.plan_patch(&model, &[2, 2], along_a(0, 5)), &["atom index 2", "twice"]);

    // Along a, a point is an Å. The patch holds atoms from 22 to 2, and one without a charge anywhere.
    let (region, step, all) = (along_a(22, 8), model.step(&cell, Want::ENERGY).unwrap(), pencils.regions()[0]);
    let (mut patch, mut pencil) =
        (device.plan_patch(&model, &[2, 1], region).unwrap(), device.plan_pencil(&model, &pencils, 0).unwrap());
    let (at, mut forces, mut subtotals) = (|a: f64| [[a, 1.0, 1.0], [12.0; 3]], [[0; 3]; 2], step.subtotals());
    assert_invalid(patch.density_in(&all, &mut Vec::new()), &["nothing has been spread"]);
    [21.9, 2.1].into_iter().for_each(|a| assert_invalid(patch.spread(&at(a), &step), &["atom index 2", "leaves"]));
    [22.1, 1.9, -48.5].into_iter().for_each(|a| patch.spread(&at(a), &step).unwrap());
    let density = appended(|values| patch.density_in(&all, values));
    assert!((density.iter().sum::<i64>() + (1 << 27)).abs() < 200);
    assert_invalid(patch.gather(&mut forces, &mut subtotals), &["only 0 of its 3360 points"]);
    assert_invalid(patch.set_potential(&all, &[0.0; 7]), &["there are 7", "3360"]);

    assert_invalid(pencil.advance(&mut subtotals), &["not been started"]);
    assert_invalid(pencil.add_density(&region, &density), &["`start`"]);
    pencil.start(&step).unwrap();
    assert_invalid(pencil.add_density(&region, &density[1..]), &["there are 3359"]);
    pencil.advance(&mut subtotals).unwrap();
    assert_invalid(pencil.add_density(&region, &density), &["`advance`"]);
    assert_invalid(pencil.potential_in(&region, &mut Vec::new()), &["no potential"]);
}
