//! Group energies of the proteins. `validation/group_energies.py` wrote OpenMM's into `group_energies.json`.

use molkern::{EnergyMatrix, Precision, Settings, Switch};
use serde_json::Value;

use super::proteins::Protein;
use super::{number, report_and_assert};
use crate::groups::{matrix, per_atom, plain, upper_sum};
use crate::targets::Target;

/// In kcal/mol, for each element.
const CONVERGED_TOLERANCE: f64 = 0.05;
const SUM_TOLERANCE: f64 = 3e-6;

pub fn data_large_slow_groups_amber_tz2_truncoct(target: &Target) {
    check_converged(target, "amber_tz2_truncoct", [0.42, 0.5], 80);
}

pub fn data_large_slow_groups_charmm_ala3_nbfix(target: &Target) {
    check_converged(target, "charmm_ala3_nbfix", [0.32, 0.42], 64);
}

fn check_converged(target: &Target, name: &'static str, alphas: [f64; 2], grid: usize) {
    let all: Value = serde_json::from_str(include_str!("group_energies.json")).unwrap();
    let (case, system) = (&all[name], Protein::load(name).system);
    let range = |ends: &Value| (number(&ends[0]) as usize..number(&ends[1]) as usize).collect();
    let groups: Vec<Vec<usize>> = case["groups"].as_array().unwrap().iter().map(range).collect();
    let switch = case["switch"].as_f64().map_or(Switch::None, Switch::Quintic);
    let settings = Settings::new(number(&case["cutoff"])).switch(switch).grid([grid; 3]).order(8);

    let upper = |got: EnergyMatrix| {
        let is_upper = |(at, _): &(usize, f64)| at / groups.len() <= at % groups.len();
        [got.lj, got.electrostatic].map(|all| all.into_iter().enumerate().filter(is_upper).map(|one| one.1).collect())
    };
    let furthest = |a: &Vec<f64>, b: &Vec<f64>| {
        assert!(a.len() == 10 && b.len() == 10);
        a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
    };
    let openmm = ["lj", "electrostatic"].map(|term| case[term].as_array().unwrap().iter().map(number).collect());
    for precision in [Precision::Fast, Precision::Exact] {
        let [low, high] = alphas.map(|alpha| {
            upper(matrix(target.device(), &system, settings.alpha(alpha).precision(precision), [&groups; 2]).unwrap())
        });
        let errors = [
            ("across α", furthest(&low[1], &high[1])),
            ("lj against OpenMM", furthest(&low[0], &openmm[0])),
            ("low α against OpenMM", furthest(&low[1], &openmm[1])),
            ("high α against OpenMM", furthest(&high[1], &openmm[1])),
        ];
        let errors = errors.map(|(what, error)| (what, error, 1.0, CONVERGED_TOLERANCE));
        report_and_assert(target, &format!("{name}, {precision:?}, in kcal/mol"), &errors);
    }
}

/// At each case's production settings. The groups cut through molecules.
pub fn data_large_slow_groups_sum_to_the_total(target: &Target) {
    for name in ["amber_ff14ipq", "amber_tz2_truncoct", "charmm_ala3_nbfix", "amber_dhfr_jac", "charmm_dhfr"] {
        let protein = Protein::load(name);
        let (system, device) = (&protein.system, target.device());
        let groups = [(0..20).collect(), (20..2000).collect(), (2000..system.atoms()).collect()];
        for precision in [Precision::Fast, Precision::Exact] {
            let settings = protein.production().precision(precision);
            let (total, atoms) = (plain(device, system, settings), per_atom(device, system, settings).unwrap());
            let got = matrix(device, system, settings, [&groups; 2]).unwrap();
            let errors = [
                ("the groups' lj", upper_sum(&got.lj), total.lj()),
                ("their electrostatics", upper_sum(&got.electrostatic), total.electrostatic()),
                ("the atoms' lj", atoms.lj.iter().sum(), total.lj()),
                ("their electrostatics", atoms.electrostatic.iter().sum(), total.electrostatic()),
            ];
            let errors = errors.map(|(what, sum, total)| (what, sum - total, total, SUM_TOLERANCE));
            report_and_assert(target, &format!("{name}, {precision:?}"), &errors);
        }
    }
}
