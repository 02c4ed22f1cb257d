//! `molkern potential` and `molkern surface --color potential`, on a few ions.

use std::f64::consts::FRAC_2_SQRT_PI;

use serde_json::json;

use crate::sandbox::{COULOMB, Sandbox, assert_close, number, numbers};

/// The potential of a unit charge at its own centre, at the default α.
const PEAK: f64 = COULOMB * FRAC_2_SQRT_PI * 0.25;

/// A residue, x and a charge for each atom.
fn pqr(atoms: &[(&str, f64, f64)]) -> String {
    let line = |(&(residue, x, charge), n): (&(&str, f64, f64), usize)| {
        format!("ATOM  {n:5}  O   {residue:3}  {n:4}    {x:8.3}   0.000   0.000 {charge:7.4} 1.5000\n")
    };
    atoms.iter().zip(1..).map(line).collect::<String>() + "END\n"
}

/// Also holds `ion`, `pair`, and `wet`, in which a charged water outweighs the pair's anion.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("ion", pqr(&[("LIG", 50.0, 1.0)]));
    sandbox.write("pair", pqr(&[("LIG", 0.0, -1.0), ("LIG", 20.0, 1.0)]));
    sandbox.write("wet", pqr(&[("LIG", 0.0, -1.0), ("LIG", 20.0, 1.0), ("HOH", -4.0, 5.0)]));
    sandbox
}

/// The value of an OpenDX file at a point of its grid, which must run along x, y and z.
fn value_in(dx: &str, point: [f64; 3]) -> f64 {
    let numbers = |text: &str| text.split_whitespace().map_while(|word| word.parse().ok()).collect::<Vec<f64>>();
    let after = |word: &str, nth: usize| numbers(dx.split(word).nth(nth).unwrap());
    let (counts, origin) = (after("counts", 1), after("origin", 1));
    let steps = [0, 1, 2].map(|axis| (point[axis] - origin[axis]) / after("delta", axis + 1)[axis]);
    assert!((0..3).all(|axis| steps[axis].fract() == 0.0 && (0.0..counts[axis]).contains(&steps[axis])), "{steps:?}");
    after("follows", 1)[((steps[0] * counts[1] + steps[1]) * counts[2] + steps[2]) as usize]
}

#[test]
fn an_open_ion_has_coulombs_potential_in_each_unit() {
    let sandbox = sandbox();
    // The last factors are 1/RT and 4184 J/F.
    for (options, unit, factor) in [
        ("", "kcal/mol/e", 1.0),
        ("--units kj", "kJ/mol/e", 4.184),
        ("--units kT/e --temperature 310", "kT/e at 310 K", 1.0 / 0.616_033),
        ("--units volts", "V", 0.043_364_1),
    ] {
        let (text, _) = sandbox.succeed(&format!("potential ion -o p.dx -o p.mrc {options}"));
        let (dx, title) = (sandbox.read("p.dx"), format!("molkern electrostatic potential in {unit}"));
        assert!(text.contains(unit) && dx.starts_with(&format!("# {title},")), "{text}");
        assert_eq!(String::from_utf8_lossy(&sandbox.bytes("p.mrc")[224..304]).trim_end(), title);
        assert_close(value_in(&dx, [50.0, 0.0, 0.0]), factor * PEAK, 2e-5);
        assert_close(value_in(&dx, [60.0, -10.0, 5.0]), factor * COULOMB / 15.0, 2e-5);
    }
    sandbox.succeed("potential ion --grid 2,1,1 --origin 90,30,0 -o p.dx");
    assert_close(value_in(&sandbox.read("p.dx"), [90.0, 30.0, 0.0]), COULOMB / 50.0, 1e-4);
}

#[test]
fn topologies_give_their_charges_and_frames_are_averaged() {
    let sandbox = sandbox();
    sandbox.write_frames("run", &[([4.0, 0.0, 0.0], Some(20.0)), ([-4.0, 0.0, 0.0], Some(20.0))]);
    let at_anion = |line: &str| {
        sandbox.succeed(&format!("potential run {line} -o p.dx"));
        value_in(&sandbox.read("p.dx"), [4.0, 0.0, 0.0])
    };
    let (first, second) = (at_anion("psf --frames 0"), at_anion("psf --frames 1"));
    assert!(first < -10.0 && second > 10.0, "{first} {second}");
    assert_close(at_anion("amber --frames 0"), first, 1e-5);
    assert_close(at_anion("psf --frames 0 --cubic --padding 1"), first, 1e-6);
    assert!((at_anion("psf") - 0.5 * (first + second)).abs() < 1e-3);
    let parts = ["SOD", "CLA"].map(|name| at_anion(&format!("psf --frames 0 --select 'name {name}'")));
    assert_close(parts[0] + parts[1], first, 1e-4);
}

#[test]
fn the_report_has_the_mean_cell_and_every_setting() {
    let sandbox = sandbox();
    sandbox.write_frames("run", &[([4.0, 0.0, 0.0], Some(20.0)), ([9.0, 0.0, 0.0], Some(22.0))]);
    let line = "potential psf run --select 'within 5 of name SOD' --backend cpu --threads 1";
    assert!(sandbox.succeed(line).1.contains("the cell of frame 1 differs"));
    let report = sandbox.json(line);
    let settings = json!({
        "select": "within 5 of name SOD", "pme_grid": [18, 18, 18], "order": 6, "alpha": 0.25, "units": "kcal/mol/e",
        "temperature": null, "coulomb_constant": COULOMB, "spacing": 1.0, "cubic": false, "padding": null, "grid": null,
        "origin": null, "cell": [[20.0, 0.0, 0.0], [0.0, 20.0, 0.0], [0.0, 0.0, 20.0]], "frames": "::1",
        "precision": "fast", "threads": 1,
    });
    assert_eq!((&report["settings"], &report["backend"]), (&settings, &json!("cpu")));
    let keys = ["frame_count", "selected_atoms", "net_charge"];
    assert_eq!(keys.map(|key| number(&report[key])), [2.0, 1.5, 0.5]);
    assert_eq!(
        (numbers(&report["cell"][1]), numbers(&report["steps"][2])),
        (vec![0.0, 21.0, 0.0], vec![0.0, 0.0, 1.05])
    );
    assert!(number(&report["mean"]).abs() < 1e-5 * number(&report["maximum"]));
}

#[test]
fn doubtful_maps_get_a_notice_and_impossible_ones_an_error() {
    let sandbox = sandbox();
    sandbox.write("neutral", pqr(&[("LIG", 0.0, 0.0)]));
    sandbox.write_frames("drifts", &[([4.0, 0.0, 0.0], None), ([40.0, 0.0, 0.0], None)]);
    sandbox.write("turned", "2\nLattice=\"0 20 20 20 0 20 20 20 0\"\nNa 0 0 0\nCl 4 0 0\n");
    sandbox.write(
        "polar",
        sandbox.read("amber").replace("%FLAG IPOL\n%FORMAT(10I8)\n       0", "%FLAG IPOL\n%FORMAT(10I8)\n       1"),
    );
    sandbox.write("flipped", pqr(&[("NA", 0.0, -1.0), ("CL", 4.0, 1.0)]));
    sandbox.write_frames("unwrapped", &[([4.0, 200.0, 0.0], Some(20.0))]);
    let split = pqr(&[("LIG", 0.5, 1.0), ("LIG", 29.0, -1.0)]).replace("LIG     2", "LIG     1");
    sandbox.write("split", format!("CRYST1   30.000   30.000   30.000  90.00  90.00  90.00 P 1           1\n{split}"));
    assert!(!sandbox.succeed("potential wet --select 'not water'").1.contains("water but no cell"));
    for (line, notice) in [
        ("split --cell none", "split across the cell"),
        ("psf flipped", "those of the topology"),
        ("psf unwrapped --cubic", "as large as"),
        ("ion --spacing 4", "too coarse"),
        ("ion", "no map is written"),
        ("wet", "water but no cell"),
        ("neutral", "a charge of zero"),
        ("psf turned -o p.dx", "--cubic"),
    ] {
        assert!(sandbox.succeed(&format!("potential {line}")).1.contains(notice), "{line}");
    }
    for (line, status, words) in [
        ("near", 1, &["no charges", "PQR"][..]),
        ("polar near", 1, &["no charges", "polarisable"]),
        ("psf drifts", 1, &["frame 1", "atom index 1", "padding"]),
        ("psf turned -o p.mrc", 1, &["p.mrc", "--cubic"]),
        ("ion --select water", 1, &["--select"]),
        ("ion --alpha 0", 2, &["alpha"]),
        ("ion --spacing nan", 2, &["spacing"]),
        ("ion --spacing 0.01", 2, &["spacing", "limit"]),
        ("ion --temperature 300", 2, &["kT/e"]),
        ("ion --cell 20,20,20 --padding 3", 2, &["--cubic"]),
        ("ion -o p.png", 2, &[".dx"]),
    ] {
        sandbox.fail(&format!("potential {line} -o q.dx"), status, words);
    }
    sandbox.succeed("potential psf turned --cubic -o p.mrc");
}

/// The mean of blue less red, from −1 to 1, over the vertices near x = 0 and over the others.
fn blueness(sandbox: &Sandbox, options: &str) -> [f64; 2] {
    sandbox.succeed(&format!("surface --color potential -o s.obj {options}"));
    let (obj, mut sums) = (sandbox.read("s.obj"), [[0.0; 2]; 2]);
    for vertex in obj.lines().filter_map(|line| line.strip_prefix("v ")) {
        let numbers: Vec<f64> = vertex.split(' ').map(|word| word.parse().unwrap()).collect();
        let [sum, count] = &mut sums[usize::from(numbers[0] > 10.0)];
        (*sum, *count) = (*sum + numbers[5] - numbers[3], *count + 1.0);
    }
    sums.map(|[sum, count]| sum / count)
}

#[test]
fn a_surface_is_red_where_its_own_atoms_make_it_negative() {
    let sandbox = sandbox();
    let [anion, cation] = blueness(&sandbox, "pair");
    assert!(anion < -0.6 && cation > 0.6, "{anion} {cation}");
    assert_eq!(blueness(&sandbox, "wet"), [anion, cation]);
    assert!(blueness(&sandbox, "wet --charges all")[0] > 0.4);
    assert_eq!(blueness(&sandbox, "pair --color-range 200"), blueness(&sandbox, "pair --color-range 200,-200"));
    // At the sphere's radius of 1.766 Å the potential is 87.9 kcal/mol/e, or 3.81 V. A cell alone changes nothing.
    for options in ["--color-range 0,175.8", "--color-range 0,7.62 --units V --cell 20,20,20"] {
        assert!(blueness(&sandbox, &format!("ion --spacing 0.3 {options}"))[1].abs() < 0.005, "{options}");
    }
    assert!(blueness(&sandbox, "ion --color-range 0,175.8 --cell 20,20,20 --periodic-images")[1] < -0.2);
}

#[test]
fn the_scale_of_a_surface_is_stated_wherever_it_shows() {
    let sandbox = sandbox();
    let files = ["s.ply", "s.obj", "s.glb", "s.png"];
    let line =
        format!("surface pair --color potential --units kT/e --color-range 5 --size 32 -o {}", files.join(" -o "));
    let title = "potential in kT/e at 300 K: red at -5, blue at 5";
    assert!(sandbox.succeed(&line).0.contains(title));
    assert!(files.iter().all(|file| String::from_utf8_lossy(&sandbox.bytes(file)).contains(title)));
    let settings = sandbox.json("surface ion --color potential --spacing 0.3 -o s.ply")["settings"].take();
    assert_eq!((&settings["color_range"], &settings["potential"]["charges"]), (&json!([-88.0, 88.0]), &json!("all")));

    let (_, notices) = sandbox.succeed("surface wet --color potential --charges water --cell 30,30,30 -o s.ply");
    assert!(notices.contains("--periodic-images adds them") && notices.contains("one sign"), "{notices}");

    sandbox.fail("surface wet --color potential --charges 'water and within 1 of resname LIG' -o t.ply", 1, &["empty"]);
    sandbox.fail("surface near --color potential", 1, &["--color potential", "no charges"]);
    sandbox.fail("surface ion --color potential --periodic-images -o t.ply", 1, &["needs a cell"]);
    sandbox.fail("surface ion --alpha 0.3", 2, &["--color potential"]);
    sandbox.fail("surface ion --color potential --charges 'name'", 2, &["--charges"]);
}
