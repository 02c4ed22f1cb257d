//! A folder of small inputs in which to run the program.
//!
//! The system is two ions of charge ±1, whose Lennard-Jones well is 0.25 kcal/mol deep at 4 Å. It comes as `amber`, or
//! as `psf` with `prm`. The files have no extensions, because the program must not need them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const COULOMB: f64 = 332.063_713_299_192_1;

/// Each command that reads frames, and the extensions of its `-o`.
pub const ON_FILES: [(&str, &str); 6] = [
    ("energy amber near --group all", "csv json svg"),
    ("alchemy amber near --vanish 'index 0' --lambda 0 --foreign-lambdas 0,1", "csv json xvg npy"),
    ("neighbors near --cutoff 5", "csv json npz"),
    ("rdf near", "csv json xvg svg"),
    ("surface near --size 16", "csv json png glb ply obj stl mrc ccp4 map dx"),
    ("potential amber near", "csv json mrc ccp4 map dx"),
];

pub struct Sandbox(TempDir);

impl Sandbox {
    /// Also holds `near`, with the ions 4 Å apart along x and no cell.
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("amber", include_str!("fixtures/ions.prmtop"));
        sandbox.write("psf", include_str!("fixtures/ions.psf"));
        sandbox.write("prm", include_str!("fixtures/ions.prm"));
        sandbox.write_frames("near", &[([4.0, 0.0, 0.0], None)]);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes a PDB file. Each frame has the cation at the origin, the anion as given, and perhaps a cubic cell.
    pub fn write_frames(&self, name: &str, frames: &[([f64; 3], Option<f64>)]) {
        let mut text = String::new();
        for (index, &(anion, edge)) in frames.iter().enumerate() {
            if let Some(edge) = edge {
                text += &format!("CRYST1{edge:9.3}{edge:9.3}{edge:9.3}  90.00  90.00  90.00 P 1           1\n");
            }
            text += &format!("MODEL     {:4}\n", index + 1);
            for (n, name, [x, y, z]) in [(1, "SOD", [0.0; 3]), (2, "CLA", anion)] {
                text += &format!("ATOM  {n:5}  {name} {name}  {n:4}    {x:8.3}{y:8.3}{z:8.3}  1.00  0.00\n");
            }
            text += "ENDMDL\n";
        }
        self.write(name, text + "END\n");
    }

    pub fn file_names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Splits `line` at blanks, except within single quotes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_molkern"));
        for (index, part) in line.split('\'').enumerate() {
            command.args(if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
        }
        command.current_dir(self.0.path());
        command
    }

    /// The same, after a shell has run `setup`.
    #[cfg(target_os = "linux")]
    pub fn after(&self, setup: &str, line: &str) -> Command {
        let (own, mut shell) = (self.command(line), Command::new("sh"));
        shell.args(["-c", &format!("{setup}; exec \"$0\" \"$@\"")]).arg(own.get_program()).args(own.get_args());
        shell.current_dir(self.0.path());
        shell
    }

    /// Returns standard output and standard error.
    pub fn succeed(&self, line: &str) -> (String, String) {
        expect_status(&mut self.command(line), 0)
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{line} --json")).0).unwrap()
    }

    /// Expects this status, a message with all these words, and neither output nor a new file.
    #[track_caller]
    pub fn fail(&self, line: &str, status: i32, words: &[&str]) {
        self.fail_as(&mut self.command(line), status, words);
    }

    /// The same for any command. It returns standard error.
    #[track_caller]
    pub fn fail_as(&self, command: &mut Command, status: i32, words: &[&str]) -> String {
        let before = self.file_names();
        let (stdout, stderr) = expect_status(command, status);
        assert!(words.iter().all(|word| stderr.contains(word)), "{command:?} should mention {words:?}: {stderr}");
        assert_eq!((stdout.as_str(), self.file_names()), ("", before), "{command:?}");
        stderr
    }
}

#[track_caller]
pub fn expect_status(command: &mut Command, expected: i32) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(expected), "{command:?}: {stderr}");
    (stdout, stderr)
}

pub fn read_npy<T: npyz::Deserialize>(path: &Path) -> std::io::Result<(Vec<u64>, Vec<T>)> {
    let file = npyz::NpyFile::new(std::io::BufReader::new(File::open(path)?))?;
    Ok((file.shape().to_vec(), file.into_vec()?))
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn numbers(array: &Value) -> Vec<f64> {
    array.as_array().unwrap_or_else(|| panic!("{array} is not an array")).iter().map(number).collect()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, relative: f64) {
    assert!((found - expected).abs() <= relative * expected.abs(), "{found} is not {expected} within {relative}");
}
