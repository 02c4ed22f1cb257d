//! The Amber and CHARMM cases, read from their own files.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use molkern::{LennardJones, OneFour, Settings, Switch, Topology, Want};
use molkern_core::vector::Vector;
use molkern_validation::oracle::{Answer, pairs_within};
use serde_json::Value;

use super::{cell_of, matrix, number, open_case, read_forces, report_and_assert};
use crate::compare::*;
use crate::exact::check_invariance;
use crate::rig::{Parts, Rig, everything};
use crate::system::{System, add};
use crate::targets::Target;

pub struct Protein {
    name: &'static str,
    folder: PathBuf,
    expected: Value,
    pub system: System,
}

impl Protein {
    pub fn load(name: &'static str) -> Self {
        let (folder, expected) = open_case(name);
        let inputs = &expected["inputs"];
        let parameters = inputs["parameters"].as_array().into_iter().flatten();
        let files = [&inputs["topology"], &inputs["coordinates"]].into_iter().chain(parameters);
        let paths: Vec<PathBuf> = files.map(|file| folder.join(file.as_str().unwrap())).collect();
        let loaded = molkern::io::load(&paths).unwrap();
        let (snapshot, listed_cell) = (&loaded.frames[0], cell_of(&expected));
        let cell = if expected["box_is_in_coordinate_file"] == true { snapshot.cell.unwrap() } else { listed_cell };
        assert!(distance(&cell.vectors(), &listed_cell.vectors()) < 1e-6);
        let counts = [loaded.topology.atoms(), loaded.topology.exclusions().len(), loaded.topology.one_four().len()];
        let listed = ["/n_atoms", "/counts/excluded_pairs_including_1_4", "/counts/pairs_1_4"];
        assert_eq!(counts, listed.map(|path| number(expected.pointer(path).unwrap()) as usize));
        let system =
            System { topology: loaded.topology.clone(), positions: snapshot.positions.clone(), cell: Some(cell) };
        Self { name, folder, expected, system }
    }

    fn cutoff(&self) -> f64 {
        number(&self.expected["cutoff"])
    }

    pub fn production(&self) -> Settings {
        let settings = &self.expected["elec_production"]["settings"];
        let grid = [0, 1, 2].map(|axis| number(&settings["grid"][axis]) as usize);
        Settings::new(self.cutoff()).alpha(number(&settings["alpha"])).grid(grid).order(5)
    }

    /// Each Lennard-Jones form of the case, with its production settings.
    fn forms(&self) -> impl Iterator<Item = (&str, Settings)> {
        self.expected["lj"].as_object().unwrap().iter().map(|(form, values)| {
            let switch = match form.as_str() {
                "truncated" => Switch::None,
                "switch_charmm" => Switch::Charmm(number(&values["switch_on"])),
                "switch_quintic" => Switch::Quintic(number(&values["switch_on"])),
                "force_switch" => Switch::Force(number(&values["switch_on"])),
                _ => panic!("unknown form {form}"),
            };
            (form.as_str(), self.production().switch(switch))
        })
    }

    fn forces(&self, name: &str) -> Vec<Vector> {
        read_forces(&self.folder.join(self.expected["forces"]["files"][name].as_str().unwrap()))
    }

    /// The size of the error in the atoms that the files hold.
    fn force_error(&self, got: &Answer, expected: &[Vector]) -> f64 {
        let stride = number(&self.expected["forces"]["atom_stride"]) as usize;
        distance(&got.forces.iter().copied().step_by(stride).collect::<Vec<_>>(), expected)
    }

    /// The errors of a whole evaluation, each with its name, scale and tolerance.
    fn errors(&self, form: &str, got: &Answer) -> Vec<(&'static str, f64, f64, f64)> {
        let parts = self.forces(&format!("lj_{form}")).into_iter().zip(self.forces("elec_production"));
        let forces: Vec<Vector> = parts.map(|(lj, electrostatic)| add(lj, electrostatic)).collect();
        let mut errors = vec![("forces", self.force_error(got, &forces), magnitude(&forces), FORCE_TOLERANCE)];
        let (energy, lj, elec) = (got.energy, &self.expected["lj"][form], &self.expected["elec_production"]);
        for (what, key, value) in [
            ("lj", "total", energy.lj()),
            ("lj_pairs", "pairs", energy.lj_pairs),
            ("lj_1-4", "one_four", energy.lj_one_four),
        ] {
            errors.push((what, value - number(&lj[key]), number(&lj[key]), LJ_TOLERANCE));
        }
        for (what, key, value) in [
            ("electrostatic", "total", energy.electrostatic()),
            ("direct", "direct", energy.direct),
            ("coulomb_1-4", "one_four", energy.coulomb_one_four),
            ("exclusion", "exclusion", energy.exclusion),
            ("reciprocal", "reciprocal", energy.reciprocal),
            ("self", "self", energy.self_energy),
            ("background", "background", energy.background),
        ] {
            errors.push((what, value - number(&elec[key]), number(&elec["total"]), ELECTROSTATIC_TOLERANCE));
        }
        if let Some(derivative) = self.expected.get("strain_derivative") {
            let parts = [&format!("lj_pairs_{form}"), "lj_one_four", "elec_production_total"]
                .map(|key| matrix(&derivative[key]));
            let virial = [0, 1, 2].map(|a| [0, 1, 2].map(|b| -parts.iter().map(|part| part[a][b]).sum::<f64>()));
            errors.push(("virial", distance(&got.virial, &virial), magnitude(&virial), VIRIAL_TOLERANCE));
        }
        errors
    }

    pub fn check_production(&self, target: &Target) {
        for (form, settings) in self.forms() {
            let mut rig = Rig::new(target.device(), &self.system, settings);
            let got = rig.run(&self.system, everything()).unwrap();
            report_and_assert(target, &format!("{} {form}", self.name), &self.errors(form, &got));
            let context = format!("{} {form}, exact", self.name);
            let exact = check_invariance(target, &self.system, settings, &context);
            report_and_assert(target, &context, &self.errors(form, &exact));
            if form == "truncated" {
                let counts = &self.expected["counts"];
                let surplus = rig.pairs().len() as f64 - number(&counts["non_excluded_pairs_within_cutoff"]);
                assert!(surplus.abs() <= number(&counts["of_which_within_1e-4_of_cutoff"]), "{surplus} pairs too many");
            }
        }
        let elec = &self.expected["elec_production"];
        for order in [4, 5, 6, 8] {
            let mut rig = Rig::of(Parts::Mesh, target.device(), &self.system, self.production().order(order));
            let got = rig.run(&self.system, Want::ENERGY).unwrap();
            let energy =
                number(elec["reciprocal_at_other_orders"].get(order.to_string()).unwrap_or(&elec["reciprocal"]));
            let mut errors = vec![("energy", got.energy.reciprocal - energy, energy, 1e-5)];
            if order == 5 {
                let error = self.force_error(&got, &self.forces("recip_production"));
                errors.push(("forces", error, magnitude(&self.forces("elec_production")), FORCE_TOLERANCE));
            }
            report_and_assert(target, &format!("{} mesh alone, order {order}", self.name), &errors);
        }
    }

    /// The electrostatic forces at derived settings, against the converged ones.
    pub fn check_tolerances(&self, target: &Target, orders: RangeInclusive<usize>) {
        let topology = &self.system.topology;
        let without_lj = |pair: &OneFour| OneFour::new(pair.atoms, pair.coulomb_scale, LennardJones::default());
        let charges_only = Topology::builder(topology.charges())
            .exclusions(topology.exclusions().iter().copied())
            .one_four(topology.one_four().iter().map(without_lj));
        let system = System::new(charges_only, self.system.positions.clone(), self.system.cell);
        let converged = self.forces("elec_converged");
        for order in orders {
            let errors = [("at 1e-3:", 1e-3), ("at 5e-4:", 5e-4), ("at 1e-4:", 1e-4), ("at 1e-5:", 1e-5)].map(
                |(what, tolerance)| {
                    let settings = Settings::new(self.cutoff()).ewald_tolerance(tolerance).order(order);
                    let got = Rig::new(target.device(), &system, settings).run(&system, Want::FORCES).unwrap();
                    (what, self.force_error(&got, &converged), magnitude(&converged), 5.0 * tolerance)
                },
            );
            report_and_assert(target, &format!("{} against converged forces, order {order}", self.name), &errors);
        }
    }

    /// The oracle must be a thousand times closer than a backend.
    pub fn check_oracle(&self) {
        let System { topology, positions, cell } = &self.system;
        let pairs = pairs_within(positions, cell.as_ref(), topology.exclusions(), self.cutoff());
        assert_eq!(pairs.len() as f64, number(&self.expected["counts"]["non_excluded_pairs_within_cutoff"]));
        for (form, settings) in self.forms() {
            let (settings, mut got) = (settings.resolve(cell.as_ref()).unwrap(), Answer::new(positions.len()));
            got.add_pair_terms(topology, positions, cell.as_ref(), &settings, &pairs);
            got.add_mesh_terms(topology.charges(), positions, &cell.unwrap(), &settings);
            for (what, error, scale, tolerance) in self.errors(form, &got) {
                assert_small(&format!("{form}: {what}"), error, scale, 1e-3 * tolerance);
            }
        }
    }
}
