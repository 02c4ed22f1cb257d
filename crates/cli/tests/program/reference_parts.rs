//! Group energies and alchemy on real systems, against the reference totals and each other. Run as `reference` is.

use serde_json::Value;

use crate::reference::{read_case, run_case};
use crate::salt::assert_within;
use crate::sandbox::{Sandbox, number, numbers, read_npy};

/// `form` is the force field's usual form of Lennard-Jones.
fn check_parts(name: &str, form: &str, residues: usize) {
    let ((folder, case), sandbox) = (read_case(name), Sandbox::new());
    let run = |line: &str| run_case(&sandbox, &folder, &case, line)["frames"][0].take();
    let frame = run("energy --group protein --per-residue --per-atom a.npy");
    let atoms = read_npy::<f64>(&sandbox.path("a.npy")).unwrap().1;
    let pairs = |key: &str| [0, 1, 2].map(|pair| number(&frame["groups"][pair][key]));
    let totals = [("lj", &case["lj"][form], 1e-5), ("electrostatic", &case["elec_production"], 3e-6)];
    let (mut whole, mut error) = (0.0, 0.0);
    for (term, (key, expected, relative)) in totals.into_iter().enumerate() {
        let expected = number(&expected["total"]);
        let allowed = relative * expected.abs();
        assert_within(pairs(key).iter().sum(), expected, allowed);
        assert_within(atoms.iter().skip(term).step_by(3).sum(), expected, allowed);
        let row = numbers(&frame["per_residue"][0][key]);
        assert_within(row[..residues].iter().sum(), pairs(key)[0], allowed);
        assert_within(row[residues..].iter().sum(), pairs(key)[1], allowed);
        (whole, error) = (whole + expected, error + allowed);
    }

    let [protein, _, rest] = pairs("total");
    for (option, absent) in [("", rest), ("--decouple", rest + protein)] {
        let frame: Value =
            run(&format!("alchemy --vanish protein {option} --lambda 0.3 --foreign-lambdas 0,1,0.29,0.31"));
        let foreign = numbers(&frame["foreign"]);
        assert_within(foreign[0], whole, error);
        assert_within(foreign[1], absent, error);
        let difference = (foreign[3] - foreign[2]) / 0.02;
        assert_within(number(&frame["du_dlambda"]), difference, 1e-3 * difference.abs());
    }
}

#[test]
#[ignore = "needs MOLKERN_TEST_DATA"]
fn amber_tz2_truncoct() {
    check_parts("amber_tz2_truncoct", "truncated", 13);
}

#[test]
#[ignore = "needs MOLKERN_TEST_DATA"]
fn charmm_ala3_nbfix() {
    check_parts("charmm_ala3_nbfix", "force_switch", 3);
}
