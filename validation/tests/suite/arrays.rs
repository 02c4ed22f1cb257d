//! The kinds of array that positions come from and forces go to.

use molkern::Want;
use ndarray::{Array2, ShapeBuilder, s};

use crate::compare::assert_refused;
use crate::rig::check;
use crate::system::*;
use crate::targets::Target;

crate::cases![f32_and_ndarray_in_and_out];

fn f32_and_ndarray_in_and_out(target: &Target) {
    let system = System::fluid(1, 90, triclinic()).moved(|_, at| at.map(|v| f64::from(v as f32)));
    let (cell, expected) = (system.cell.as_ref(), check(target.device(), &system, system.settings(), "f64").forces);
    let mut evaluator = target.device().plan_energy(&system.topology, cell, &system.settings()).unwrap();
    let narrow = |rows: &[[f64; 3]]| rows.iter().map(|row| row.map(|v| v as f32)).collect::<Vec<_>>();

    let mut forces = [[f32::NAN; 3]; 90];
    evaluator.compute_into(&narrow(&system.positions), cell, Want::FORCES, &mut forces).unwrap();
    assert_eq!(forces.to_vec(), narrow(&expected));

    let by_columns = Array2::from_shape_fn((90, 3).f(), |(atom, axis)| system.positions[atom][axis]);
    let mut forces = Array2::from_elem((90, 3).f(), f32::NAN);
    evaluator.compute_into(&by_columns, cell, Want::FORCES, &mut forces).unwrap();
    assert_eq!(forces, Array2::from(narrow(&expected)));

    // Views with gaps and a negative stride, whose surroundings must stay as they are.
    let mut padded = Array2::from_elem((180, 5), f32::NAN);
    padded.slice_mut(s![..;-2, 1..4]).assign(&by_columns.mapv(|v| v as f32));
    let mut forces = Array2::from_elem((90, 4), 7.0);
    let mut view = forces.slice_mut(s![..;-1, 1..]);
    evaluator.compute_into(&padded.slice(s![..;-2, 1..4]), cell, Want::FORCES, &mut view).unwrap();
    assert_eq!(view, Array2::from(expected));
    assert!(forces.column(0).iter().all(|&value| value == 7.0));

    assert_refused(evaluator.compute(&by_columns.t(), cell, Want::FORCES), &["shape", "(3, 90)"]);
    assert_refused(evaluator.compute_into(&by_columns, cell, Want::FORCES, &mut forces), &["shape", "(90, 4)"]);
}
