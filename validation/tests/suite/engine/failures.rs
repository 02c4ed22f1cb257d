//! Steps on a caller's memory that fail, are refused, or run short of room.

use molkern::{Error, Evaluator, Precision, Settings, Stream, Topology, Want};

use super::steps::{Step, plan, run, trajectory};
use super::{changed, soft_table, switched, with_table};
use crate::compare::{assert_refused, pairs_in_range};
use crate::faults::own_emulator;
use crate::system::*;
use crate::targets::{Kind, Target, device_on};

crate::cases![
    steps_report_a_late_failure_and_recover,
    steps_explain_a_failure_in_its_own_cell,
    steps_towards_a_fixed_slab_have_room,
    steps_that_outgrow_their_storage_say_so,
    steps_make_room_in_time_for_slow_growth,
    steps_survive_any_failed_launch: Emulator,
    steps_refuse_wrong_arrays,
];

fn steps_report_a_late_failure_and_recover(target: &Target) {
    let system = with_table(&System::fluid(4, 120, triclinic()));
    let of_type = |kind| (0..120).rfind(|&atom| system.topology.lj_types()[atom] == kind).unwrap();
    let onto = |moved: usize, to: usize| system.moved(|atom, at| if atom == moved { system.positions[to] } else { at });
    let spoilt = system.moved(|atom, at| if atom % 50 == 17 { [at[0], f64::NAN, at[2]] } else { at });
    let pair = |i: usize, j: usize| format!("{} and {}", i.min(j), i.max(j));
    let failures = [
        (onto(of_type(0), of_type(2)), [pair(of_type(0), of_type(2)), "clash".into()]),
        (onto(of_type(1), of_type(3)), [pair(of_type(1), of_type(3)), "tabulated".into()]),
        (spoilt, ["atom index 17".into(), "coordinate".into()]),
    ];
    for (bad, words) in &failures {
        let words = words.each_ref().map(String::as_str);
        let mut steps = [&system, bad, &system].map(|system| Step::new(target.device(), system, Want::FORCES));
        let mut evaluator = plan(target.device(), &system, switched());
        assert_refused(steps[1].enqueue(&mut evaluator), &words);
        assert_refused(run(&mut evaluator, &mut steps), &words);
        steps[0].check(switched());
        // The step behind the failure ran only if the host was ahead.
        let [failed, behind] = [1, 2].map(|step| steps[step].forces());
        assert!(target.kind == Kind::Cpu || failed.as_flattened().iter().all(|value| value.is_nan()));
        assert!(behind.as_flattened().iter().all(|&value| value.is_nan() || value == 7.0));
        assert_refused(evaluator.finish(), &["no step"]);
        assert_refused(steps[1].compute(&mut evaluator), &words);
        run(&mut evaluator, &mut steps[2..]).unwrap();
        steps[2].check(switched());
    }
}

fn steps_explain_a_failure_in_its_own_cell(target: &Target) {
    let ends = Topology::builder([0.0; 2]).tabulated([0, 0], soft_table());
    let in_cube = |edge: f64| System::new(ends.clone(), [[0.25, 1.0, 1.0], [19.25, 1.0, 1.0]], Some(cube(edge)));
    let mut steps = [20.1, 19.98, 20.3].map(|edge| Step::new(target.device(), &in_cube(edge), Want::FAST_PART));
    let mut evaluator = plan(target.device(), &in_cube(20.0), switched());
    assert_refused(run(&mut evaluator, &mut steps), &["0 and 1 are 0.980000 Å apart"]);
}

fn steps_towards_a_fixed_slab_have_room(target: &Target) {
    let block = System::bulk(8, 1000);
    let is_fixed = |atom: &usize| block.positions[*atom][2] < 25.0;
    let held = System { cell: None, ..changed(&block, |topology| topology.fixed((0..1000).filter(is_fixed))) };
    let lifted =
        |step: i32| held.moved(|atom, at| add(at, [0.0, 0.0, if is_fixed(&atom) { 0.0 } else { f64::from(6 - step) }]));
    let mut steps: Vec<_> = (0..=6).map(|step| Step::new(target.device(), &lifted(step), Want::FORCES)).collect();
    run(&mut plan(target.device(), &held, Settings::new(CUTOFF)), &mut steps).unwrap();
    steps[6].check(Settings::new(CUTOFF));
}

fn steps_that_outgrow_their_storage_say_so(target: &Target) {
    let dense = System::droplet(5, 900, None);
    let settings = Settings::new(20.0).inner_skin(0.5);
    let spread = dense.moved(|_, at| at.map(|v| 8.0 * v));
    for waits in [false, true] {
        let mut steps = [&spread, &dense].map(|system| Step::new(target.device(), system, Want::ENERGY));
        let mut evaluator = plan(target.device(), &dense, settings);
        run(&mut evaluator, &mut steps[..1]).unwrap();
        let result = if waits { steps[1].compute(&mut evaluator) } else { run(&mut evaluator, &mut steps[1..]) };
        if !waits && target.kind != Kind::Cpu {
            assert!(matches!(result, Err(Error::Outgrown { .. })) && steps[1].forces()[0][0].is_nan(), "{result:?}");
            run(&mut evaluator, &mut steps[1..]).unwrap();
        }
        assert_eq!(evaluator.finish(), Ok(steps[1].check(settings)));
    }
}

fn steps_make_room_in_time_for_slow_growth(target: &Target) {
    let (system, settings) = (System::droplet(6, 400, None), Settings::new(12.0));
    let scales = (0..12).map(|step| 1.0 + 0.1 * f64::from(11 - step));
    let squeezed = |scale| Step::new(target.device(), &system.transformed(&scaling([scale; 3])), Want::FORCES);
    let (mut steps, mut evaluator): (Vec<_>, _) =
        (scales.map(squeezed).collect(), plan(target.device(), &system, settings));
    for some in steps.chunks_mut(1) {
        run(&mut evaluator, some).unwrap();
        some[0].check(settings);
        let pairs = pairs_in_range(&some[0].system, 12.0).len() as u64;
        assert_eq!(evaluator.list_statistics().unwrap().pairs_in_range, pairs);
    }
}

fn steps_survive_any_failed_launch(target: &Target) {
    let emulator = own_emulator(target);
    let device = device_on(&emulator);
    let (mut steps, settings) = trajectory(&device, 4);
    let mut evaluator = plan(&device, &steps[0].system, settings);
    run(&mut evaluator, &mut steps).unwrap();
    for launches in (0..).step_by(3) {
        emulator.fail_after_launches(Some(launches));
        let result = run(&mut evaluator, &mut steps[..2]);
        emulator.fail_after_launches(None);
        if result.is_ok() {
            return assert!(launches > 20);
        }
        assert_refused(result, &["made to fail"]);
        let step = if launches % 2 == 0 { 1 } else { 3 };
        assert_eq!(run(&mut evaluator, &mut steps[step..=step]), Ok(steps[step].check(settings)));
    }
}

fn steps_refuse_wrong_arrays(target: &Target) {
    let system = System::droplet(7, 20, None);
    let mut step = Step::new(target.device(), &system, Want::FORCES);
    let pairs = target.device().plan_nonbonded(&system.topology, None, &system.settings().precision(Precision::Exact));
    let mut evaluator = Evaluator::from_plans(pairs.unwrap(), None).unwrap();
    let [positions, forces] = &mut step.arrays;
    let (good, short, folded) =
        (forces.vectors_mut(20, [3, 1]), forces.vectors_mut(19, [3, 1]), forces.vectors_mut(20, [2, 1]));
    let mut enqueue =
        |forces, cell| evaluator.enqueue(positions.vectors(20, [3, 1]), cell, Want::FORCES, forces, Stream::DEFAULT);
    assert_refused(enqueue(short, None), &["forces", "20", "19"]);
    assert_refused(enqueue(folded, None), &["forces", "overlap"]);
    let cell = cube(30.0);
    assert_refused(enqueue(good, Some(&cell)), &["open system"]);
    // A refused step reads nothing later, and leaves the totals of the one before.
    step.enqueue(&mut evaluator).unwrap();
    step.enqueue(&mut evaluator).unwrap();
    let spoilt = System { cell: Some(cell), ..system.moved(|_, _| [f64::NAN; 3]) };
    assert_refused(Step::new(target.device(), &spoilt, Want::ENERGY).enqueue(&mut evaluator), &["open system"]);
    let totals = evaluator.finish();
    assert_eq!(totals, Ok(step.check(system.settings())));
    evaluator.compute(&system.positions, None, Want::ENERGY).unwrap();
    assert_refused(evaluator.finish(), &["no step"]);

    let empty = System::droplet(7, 0, None);
    let mut steps = [(); 2].map(|()| Step::new(target.device(), &empty, Want::ENERGY));
    let totals = run(&mut plan(target.device(), &empty, empty.settings()), &mut steps).unwrap();
    assert_eq!(totals.energy.unwrap().total(), 0.0);
}
