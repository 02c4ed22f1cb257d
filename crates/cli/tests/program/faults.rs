//! Full disks, closed pipes and signals. None may leave a temporary file, or harm an earlier result.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::sandbox::{ON_FILES, Sandbox, expect_status};

const EARLIER: &str = "an earlier result";
const SIGNALS: [(&str, i32); 3] = [("HUP", 1), ("INT", 2), ("TERM", 15)];

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

fn send(signal: &str, child: &Child) {
    expect_status(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", child.id())]), 0);
}

/// Starts a command that reads its frames from a pipe, and waits until it has spoken.
#[allow(unsafe_code)]
fn start(mut command: Command) -> Child {
    // Tests that run in the background or under `nohup` would pass on signals as ignored.
    // SAFETY: `signal` may be called between fork and exec, and nothing else is.
    unsafe {
        command.pre_exec(|| {
            for (_, number) in SIGNALS {
                libc::signal(number, libc::SIG_DFL);
            }
            Ok(())
        });
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

/// Its input stays open, so only a signal can end it.
fn signal_that_ends(mut child: Child) -> Option<i32> {
    let _open = child.stdin.take();
    child.wait().unwrap().signal()
}

fn hidden_files(sandbox: &Sandbox) -> usize {
    sandbox.file_names().iter().filter(|name| name.starts_with('.')).count()
}

/// Starts a series of meshes, and gives it frames until `is_far_enough`.
fn start_series(sandbox: &Sandbox, is_far_enough: impl Fn() -> bool) -> Child {
    let mut child = start(sandbox.command("surface /dev/stdin --threads 1 -o run.ply -o out.csv"));
    // The padding fills the reader's buffer in a few frames.
    let frame = format!("1\n{:4000}\nC 0 0 0\n", "");
    while !is_far_enough() {
        child.stdin.as_mut().unwrap().write_all(frame.as_bytes()).unwrap();
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

#[test]
fn a_full_disk_fails_every_format_and_keeps_earlier_results() {
    let sandbox = Sandbox::new();
    for (line, extensions) in ON_FILES.into_iter().chain([("devices", "csv json")]) {
        for name in extensions.split(' ').map(|extension| format!("out.{extension}")) {
            sandbox.write(&name, EARLIER);
            let mut command = sandbox.after("ulimit -f 0", &format!("{line} -o {name}"));
            let stderr = sandbox.fail_as(&mut command, 1, &["error: cannot write", &name, "too large"]);
            assert!(stderr.lines().all(|line| line.starts_with("note: ") || line.starts_with("error: ")), "{stderr}");
            assert_eq!(sandbox.read(&name), EARLIER);
        }
    }
}

#[test]
fn files_that_fit_wait_for_one_that_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("growing", &[([0.1, 0.0, 0.0], None), ([20.0, 20.0, 20.0], None)]);
    let names = ["out.csv", "out.json", "run_000000.mrc", "run_000001.mrc"];
    names.iter().for_each(|name| sandbox.write(name, EARLIER));
    for (line, too_large) in [
        ("rdf near --bins 5000 -o out.json -o out.csv", "out.json"),
        ("energy amber near -o out.csv --group all --per-atom a.npy --time-plot time.svg", "time.svg"),
        ("surface growing -o out.csv -o run.mrc", "run_000001.mrc"),
    ] {
        let blocks = if line.starts_with("surface") { 100 } else { 4 };
        sandbox.fail_as(&mut sandbox.after(&format!("ulimit -f {blocks}"), line), 1, &["cannot write", too_large]);
        assert_eq!(names.map(|name| sandbox.read(name)), [EARLIER; 4]);
    }
}

#[test]
fn a_closed_pipe_is_silent_and_a_full_one_is_an_error() {
    let sandbox = Sandbox::new();
    let results =
        ON_FILES.iter().flat_map(|(line, _)| ["", "--json"].map(|form| format!("{line} --backend cpu {form}")));
    for line in results.chain(["devices", "--help", "--version", "rdf --help", "completions bash"].map(String::from)) {
        let (_, stderr) = expect_status(sandbox.command(&line).stdout(closed_pipe()), 0);
        assert!(stderr.lines().all(|line| line.starts_with("note: ")), "{line}: {stderr}");
        let (_, stderr) = expect_status(sandbox.command(&line).stdout(File::create("/dev/full").unwrap()), 1);
        assert!(stderr.contains("error: cannot write to standard output: No space left"), "{line}: {stderr}");
    }
}

#[test]
fn closed_pipes_change_no_status_and_lose_no_file() {
    let sandbox = Sandbox::new();
    for (line, status) in [("rdf near -o out.csv", 0), ("rdf absent", 1), ("rdf near --bins 0", 2), ("", 2)] {
        expect_status(sandbox.command(line).stdout(closed_pipe()).stderr(closed_pipe()), status);
    }
    assert!(sandbox.read("out.csv").starts_with("r,g,"));
}

#[test]
fn signals_end_a_command_that_waits_for_input() {
    let sandbox = Sandbox::new();
    sandbox.write("out.csv", EARLIER);
    let before = sandbox.file_names();
    for ((line, _), (name, number)) in ON_FILES.into_iter().zip(SIGNALS.into_iter().cycle()) {
        let child = start(sandbox.command(&format!("{} -o out.csv", line.replace("near", "/dev/stdin"))));
        send(name, &child);
        assert_eq!(signal_that_ends(child), Some(number), "{line}");
        assert_eq!((sandbox.file_names(), sandbox.read("out.csv")), (before.clone(), EARLIER.into()));
    }
}

#[test]
fn signals_remove_staged_files_and_keep_an_earlier_series() {
    let sandbox = Sandbox::new();
    let names = ["run_000000.ply", "run_000001.ply", "out.csv"];
    names.iter().for_each(|name| sandbox.write(name, EARLIER));
    let before = sandbox.file_names();
    for (name, number) in SIGNALS {
        let child = start_series(&sandbox, || hidden_files(&sandbox) > 2 || sandbox.read(names[0]) != EARLIER);
        send(name, &child);
        assert_eq!(signal_that_ends(child), Some(number));
        assert_eq!(sandbox.file_names(), before);
        assert_eq!(names.map(|name| sandbox.read(name)), [EARLIER; 3]);
    }
}

#[test]
fn a_new_series_keeps_its_finished_frames_but_input_cut_by_a_signal_is_no_whole_run() {
    let sandbox = Sandbox::new();
    let mut child = start_series(&sandbox, || sandbox.path("run_000001.ply").exists());
    send("INT", &child);
    // Waiting closes its input.
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert_eq!(sandbox.bytes("run_000000.ply"), sandbox.bytes("run_000001.ply"));
    assert_eq!((hidden_files(&sandbox), sandbox.path("out.csv").exists()), (0, false));
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let sandbox = Sandbox::new();
    let mut child = start(sandbox.after("trap '' HUP", "rdf /dev/stdin -o out.csv"));
    send("HUP", &child);
    child.stdin.as_mut().unwrap().write_all(&sandbox.bytes("near")).unwrap();
    assert!(child.wait().unwrap().success() && sandbox.path("out.csv").exists());
}
