//! Lists of zones, driven as an engine would.

use molkern::domains::{Model, ZoneList, Zones};
use molkern::{Cell, Device, Error, Topology, Want};
use molkern_validation::oracle::Answer;
use rand::Rng;

use super::*;
use crate::compare::*;
use crate::rig::everything;
use crate::system::*;
use crate::targets::Target;

crate::cases![
    zones_of_the_eighth_shell_have_each_pair_once,
    zones_follow_any_table,
    zones_keep_their_lists_while_atoms_cross_faces,
    zones_refuse_what_would_miscount,
];

/// The lists of all domains. Each halo has all atoms of its neighbours, so that only the images keep a pair from
/// counting on both sides.
fn eighth_shell(device: &Device, model: &Model, system: &System, pieces: [usize; 3]) -> Vec<ZoneList> {
    let domain_of = |atom: usize| {
        let fractions = cell_of(system).fractional(system.positions[atom]);
        [0, 1, 2].map(|axis| (fractions[axis].rem_euclid(1.0) * pieces[axis] as f64) as usize)
    };
    let (mut lists, [_, across, up]) = (Vec::new(), pieces);
    for own in (0..pieces.iter().product()).map(|at: usize| [at / up / across, at / up % across, at % up]) {
        let face = |axis: usize, step: usize| (own[axis] + step) as f64 / pieces[axis] as f64;
        let empty = Zones::new([0, 1, 2].map(|axis| (pieces[axis] > 1).then(|| face(axis, 0)..face(axis, 1))));
        let add = |zones: Zones, zone: usize| {
            let beside = [0, 1, 2].map(|axis| (own[axis] + (zone >> axis & 1)) % pieces[axis]);
            let exists = (0..3).all(|axis| zone >> axis & 1 == 0 || pieces[axis] > 1);
            zones.zone(zone, (0..system.atoms()).filter(|&atom| exists && domain_of(atom) == beside))
        };
        for zones in [add(empty.clone(), 0).interacting(Zones::HOME), (0..8).fold(empty, add).interacting(Zones::HALO)]
        {
            lists.push(device.plan_zones(model, &zones, &[]).unwrap());
        }
    }
    lists.push(listed_pairs(device, model, system));
    lists
}

fn listed_pairs(device: &Device, model: &Model, system: &System) -> ZoneList {
    let everything = Zones::new([None, None, None]).zone(5, (0..system.atoms()).rev());
    device.plan_zones(model, &everything, system.topology.exclusions()).unwrap()
}

/// Starts every other list and then the rest, and finishes them on other threads, last first. Checks their pairs, and adds them up.
#[track_caller]
fn check(lists: &mut [ZoneList], model: &Model, system: &System, context: &str) -> Answer {
    let step = model.step(cell_of(system), everything()).unwrap();
    let (mut sums, mut subtotals, mut pairs) = (ForceSums::new(system), step.subtotals(), Vec::new());
    for index in (1..lists.len()).step_by(2).chain((0..lists.len()).step_by(2)) {
        let list = &mut lists[index];
        list.start(&list.atoms().iter().map(|&atom| system.positions[atom]).collect::<Vec<_>>(), &step).unwrap();
    }
    for list in lists.iter_mut().rev() {
        let atoms = list.atoms().to_vec();
        let mut finish = |forces: &mut [[i64; 3]]| list.finish(forces, &mut subtotals);
        sums.add(&atoms, |forces| std::thread::scope(|scope| scope.spawn(|| finish(forces)).join().unwrap()));
        pairs.extend(list.pairs_in_range().unwrap().into_iter().map(|[i, j]| [i.min(j), i.max(j)]));
    }
    pairs.sort_unstable();
    assert_same_pairs(&pairs, &pairs_in_range(system, model.settings().cutoff), context);
    let mut totals = step.totals(&subtotals).unwrap();
    // These two come with the totals, but belong to the mesh.
    totals.energy.iter_mut().for_each(|energy| (energy.self_energy, energy.background) = (0.0, 0.0));
    answer(sums.forces(), totals)
}

#[track_caller]
fn check_bits(lists: &mut [ZoneList], model: &Model, system: &System, context: &str) {
    let (mut got, expected) =
        (check(lists, model, system, context), whole(Parts::Pairs, system, exact(), everything()));
    // The background is in the virial too.
    (0..3).for_each(|axis| got.virial[axis][axis] = expected.virial[axis][axis]);
    assert_same_bits(&got, &expected, context);
}

fn zones_of_the_eighth_shell_have_each_pair_once(target: &Target) {
    for (cell, pieces) in [(cube(17.0), [2, 2, 2]), (triclinic(), [1, 3, 2]), (cube(17.0), [1, 1, 2])] {
        let system = System::fluid(1, 200, cell).rewrapped(&mut seeded(2), 2);
        let model = model_of(&system, exact());
        check_bits(
            &mut eighth_shell(target.device(), &model, &system, pieces),
            &model,
            &system,
            &format!("{pieces:?}"),
        );
    }
    let mut system = System::fluid(3, 200, triclinic());
    system.topology = system.topology.into_builder().fixed((0..200).filter(|atom| atom % 3 != 0)).build().unwrap();
    let model = model_of(&system, exact());
    check_bits(&mut eighth_shell(target.device(), &model, &system, [2, 2, 1]), &model, &system, "fixed atoms");
}

/// Zones that are mixed in space, some empty and none of them zone 0, shared by several lists.
fn zones_follow_any_table(target: &Target) {
    let (system, mut rng) = (System::fluid(4, 250, triclinic()), seeded(5));
    let zone_of: Vec<usize> = (0..system.atoms()).map(|_| [1, 2, 4, 7][rng.random_range(0..4)]).collect();
    let add = |zones: Zones, zone: usize| zones.zone(zone, (0..system.atoms()).filter(|&atom| zone_of[atom] == zone));
    let zones = [7, 3, 1, 4, 2].into_iter().fold(Zones::new([None, None, None]), add);
    let mut tables = vec![Vec::new(); 3];
    for [a, b] in (0..8).flat_map(|a| (a..8).map(move |b| [a, b])) {
        tables[rng.random_range(0..3)].extend([[b, a], [a, b]]);
    }
    let model = model_of(&system, exact());
    let plan = |table: Vec<_>| target.device().plan_zones(&model, &zones.clone().interacting(table), &[]).unwrap();
    let mut lists: Vec<_> = tables.into_iter().map(plan).collect();
    lists.push(listed_pairs(target.device(), &model, &system));
    lists.push(target.device().plan_zones(&model, &Zones::new([Some(0.0..0.5), None, None]), &[]).unwrap());
    check_bits(&mut lists, &model, &system, "three random tables");
}

fn zones_keep_their_lists_while_atoms_cross_faces(target: &Target) {
    let (system, mut rng) = (System::fluid(6, 200, cube(17.0)), seeded(7));
    let model = model_of(&system, exact().skin(1.0).inner_skin(0.3));
    let mut lists = eighth_shell(target.device(), &model, &system, [2, 1, 2]);
    let shifted = |by: f64| system.moved(|_, at| add(at, [by, -by, -by]));
    let frames = [shifted(0.0), shifted(0.25).rewrapped(&mut rng, 1), shifted(0.9).transformed(&scaling([1.01; 3]))];
    for (frame, builds) in frames.iter().zip([1, 1, 2]) {
        check_bits(&mut lists, &model, frame, &format!("build {builds}"));
        assert_eq!(lists[1].list_statistics().unwrap().builds, builds);
    }
}

fn zones_refuse_what_would_miscount(target: &Target) {
    let topology = random_atoms(&mut seeded(8), 9).exclusions([[2, 7]]);
    let (topology, cell): (Topology, _) = (topology.lennard_jones([0; 9], hard_spheres()).build().unwrap(), cube(17.0));
    let (device, model) = (target.device(), Model::new(topology.clone(), &cell, &exact()).unwrap());
    let half = || Zones::new([Some(0.0..0.5), None, None]);
    let plan = |zones: Zones, listed: &[[usize; 2]]| device.plan_zones(&model, &zones, listed);
    assert_invalid(plan(half().zone(8, [0]), &[]), &["zone", "8", "0 to 7"]);
    assert_invalid(plan(half().interacting([[0, 9]]), &[]), &["zone", "9"]);
    assert_invalid(plan(half().zone(0, [9]), &[]), &["atom index 9", "out of range"]);
    assert_invalid(plan(half().zone(0, [1, 4]).zone(1, [4]), &[]), &["atom index 4", "twice"]);
    assert_invalid(plan(half().zone(0, [2, 3]), &[[2, 7]]), &["[2, 7]", "not both"]);
    assert_invalid(plan(half().zone(0, [2, 3]), &[[2, 3]]), &["[2, 3]", "not excluded"]);
    for bounds in [0.0..1.0, 0.5..0.5, f64::NAN..0.5, 8.5..17.0] {
        assert_invalid(plan(Zones::new([None, Some(bounds), None]), &[]), &["domain", "fractional"]);
    }

    let mut list = plan(half().zone(0, [8]).zone(1, [5]).interacting(Zones::HALO), &[]).unwrap();
    let (step, apart) = (model.step(&cell, Want::ENERGY).unwrap(), [[7.0, 0.0, 0.0], [10.0, 0.0, 0.0]]);
    let (mut forces, mut subtotals) = ([[0; 3]; 2], step.subtotals());
    assert_invalid(list.finish(&mut forces, &mut subtotals), &["no evaluation"]);
    let other = Model::new(topology, &cell, &exact()).unwrap();
    assert_invalid(list.start(&apart, &other.step(&cell, Want::ENERGY).unwrap()), &["another model"]);
    let skewed = Cell::new([[17.0, 0.0, 0.0], [17.0, 17.0, 0.0], [0.0, 0.0, 17.0]]).unwrap();
    assert_invalid(list.start(&apart, &model.step(&skewed, Want::ENERGY).unwrap()), &["Cell::reduced"]);
    assert_refused(model.step(&cube(10.0), Want::ENERGY), &["too long"]);
    assert_refused(list.start(&[apart[0], [f64::NAN; 3]], &step), &["atom index 5", "coordinate"]);
    list.start(&[[8.4, 0.0, 0.0], [8.6, 0.0, 0.0]], &step).unwrap();
    assert!(matches!(list.finish(&mut forces, &mut subtotals), Err(Error::Clash { atoms: [5, 8], .. })));
    assert!(subtotals.words_mut().iter().all(|&word| word == 0));

    // A start replaces an unfinished evaluation, and a refused finish leaves it running.
    list.start(&[[1.0, 0.0, 0.0], [10.0, 0.0, 0.0]], &step).unwrap();
    list.start(&apart, &step).unwrap();
    assert_refused(list.finish(&mut forces[..1], &mut subtotals), &["room for forces"]);
    list.finish(&mut forces, &mut subtotals).unwrap();
    assert!(forces[0][0] != 0 && forces[0][0] == -forces[1][0]);
    list.start(&apart, &step).unwrap();
}

fn hard_spheres() -> molkern::LjTable {
    molkern::LjTable::lorentz_berthelot(&[(3.0, 0.2)]).unwrap()
}
