//! NIST's SPC/E water and the Madelung crystals, at tight settings.

use molkern::{LjTable, Precision, Settings, Topology};
use molkern_core::vector::{Vector, norm};
use molkern_validation::oracle::{Answer, pairs_within};

use super::{cell_of, number, open_case, read_forces, read_text, report_and_assert};
use crate::compare::{VIRIAL_TOLERANCE, distance, magnitude, pairs_in_range};
use crate::exact::check_invariance;
use crate::rig::{Rig, everything};
use crate::system::System;
use crate::targets::Target;

const TOLERANCE: f64 = 1e-5;

fn tight() -> Settings {
    Settings::new(10.0).ewald_tolerance(1e-7).order(8)
}

/// Evaluates a system. In `exact` it also compares the bits.
fn run(target: &Target, system: &System, settings: Settings, precision: Precision) -> Answer {
    match precision {
        Precision::Exact => check_invariance(target, system, settings, "lattice sum"),
        _ => Rig::new(target.device(), system, settings).run(system, everything()).unwrap(),
    }
}

/// All three formats have two lines of header, then a label and the numbers of one atom per line.
fn columns<const N: usize>(text: &str) -> Vec<[f64; N]> {
    let rows = text.lines().skip(2).filter(|line| !line.trim().is_empty());
    let parse = |line: &str| {
        let mut fields = line.split_whitespace().skip(1);
        [(); N].map(|()| fields.next().unwrap().parse().unwrap())
    };
    rows.map(parse).collect()
}

/// What the pairs that snapping moves across the cutoff add. NIST's α is so weak that one is worth 1e-5 of the sum.
fn direct_energy_of_crossings(system: &System, settings: Settings) -> f64 {
    let System { topology, positions, cell } = system;
    let settings = settings.resolve(cell.as_ref()).unwrap();
    let unsnapped = pairs_within(positions, cell.as_ref(), topology.exclusions(), settings.cutoff);
    let [snapped, unsnapped] = [pairs_in_range(system, settings.cutoff), unsnapped].map(|mut pairs| {
        pairs.retain(|pair| norm(pair.displacement) > settings.cutoff - 1e-5);
        let mut answer = Answer::new(positions.len());
        answer.add_pair_terms(topology, positions, cell.as_ref(), &settings, &pairs);
        answer.energy.direct
    });
    snapped - unsnapped
}

pub fn data_large_madelung(target: &Target) {
    check_madelung(target, Precision::Fast);
    check_madelung(target, Precision::Exact);
}

pub fn data_large_nist(target: &Target) {
    check_nist(target, Precision::Fast);
    check_nist(target, Precision::Exact);
}

fn check_madelung(target: &Target, precision: Precision) {
    let (folder, expected) = open_case("madelung");
    for (name, crystal) in expected["crystals"].as_object().unwrap() {
        let rows = columns::<4>(&read_text(&folder.join(crystal["file"].as_str().unwrap())));
        let (positions, charges): (Vec<Vector>, Vec<f64>) = rows.iter().map(|&[x, y, z, q]| ([x, y, z], q)).unzip();
        let system = System::new(Topology::builder(charges), positions, Some(cell_of(crystal)));
        let got = run(target, &system, tight(), precision);
        let energy = number(&crystal["elec_total"]);
        // Every force is zero, so they count against the pull of one neighbour.
        let pull = molkern::COULOMB_CONSTANT / number(&crystal["nearest_neighbour_distance"]).powi(2);
        let trace: f64 = (0..3).map(|axis| got.virial[axis][axis]).sum();
        let errors = [
            ("energy", got.energy.total() - energy, energy, TOLERANCE),
            ("forces", magnitude(&got.forces), pull * (rows.len() as f64).sqrt(), TOLERANCE),
            ("virial", trace - energy, energy, VIRIAL_TOLERANCE),
        ];
        report_and_assert(target, &format!("{name}, {precision:?}"), &errors);
    }
}

fn check_nist(target: &Target, precision: Precision) {
    let (folder, expected) = open_case("nist_spce");
    let model = |key: &str| number(&expected["model"][key]);
    for (name, case) in expected["configurations"].as_object().unwrap() {
        let file = |key: &str| folder.join(case[key].as_str().unwrap());
        let molecules = number(&case["n_molecules"]) as usize;
        let table = LjTable::lorentz_berthelot(&[(model("sigma_O"), model("epsilon_O")), (0.0, 0.0)]).unwrap();
        let topology = Topology::builder([model("q_O"), model("q_H"), model("q_H")].repeat(molecules))
            .lennard_jones([0, 1, 1].repeat(molecules), table)
            .exclusions((0..3 * molecules).step_by(3).flat_map(|o| [[o, o + 1], [o, o + 2], [o + 1, o + 2]]));
        let system = System::new(topology, columns::<3>(&read_text(&file("file"))), Some(cell_of(case)));
        let run = |settings| run(target, &system, settings, precision);

        let (converged, terms) =
            (run(tight()), run(tight().alpha(number(&case["alpha"])).tail_correction(true)).energy);
        let forces = read_forces(&file("forces_lj_plus_elec_converged"));
        let published = |key: &str| number(&case["nist_kelvin"][key]) * number(&expected["kcal_per_kelvin"]);
        let crossings = direct_energy_of_crossings(&system, tight().alpha(number(&case["alpha"])));
        let energies = [
            ("converged", converged.energy.electrostatic(), number(&case["elec_converged_kcal"])),
            ("disp", terms.lj_pairs, published("disp")),
            ("lrc", terms.lj_tail, published("lrc")),
            ("real", terms.direct, published("real") + crossings),
            ("self", terms.self_energy, published("self")),
            ("intra", terms.exclusion, published("intra")),
            ("fourier", terms.reciprocal, number(&case["fourier_all_wave_vectors_kcal"])),
        ];
        let mut errors = energies.map(|(what, got, expected)| (what, got - expected, expected, TOLERANCE)).to_vec();
        errors.push(("forces", distance(&converged.forces, &forces), magnitude(&forces), TOLERANCE));
        report_and_assert(target, &format!("{name}, {precision:?}"), &errors);
    }
}
