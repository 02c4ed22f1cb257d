use std::process::Command;

use molkern_core::backend::Stage;

use super::*;

const THREADS: usize = 96;
const WORDS: usize = 2 * THREADS;
const POISON: u32 = 0x7ff5_a5a5;

fn emulators() -> [Emulator; 4] {
    [(32, Order::Forward), (32, Order::Reverse), (64, Order::Forward), (64, Order::Reverse)]
        .map(|(lanes, order)| Emulator::new(lanes, order))
}

fn run_altered(emulator: &Emulator, name: &str, alter: impl FnOnce(&mut Launch)) -> Result<Vec<u32>> {
    let kernel = emulator.load(include_str!("planted.cuh"), &[name])?[0];
    let memory = emulator.allocate(4 * WORDS, Placement::Device, "words")?;
    let arguments = memory.address().to_ne_bytes().to_vec();
    let mut launch = Launch { kernel, blocks: 2, threads: THREADS as u32, arguments, stage: Stage::Pairs };
    alter(&mut launch);
    let mut queue = emulator.queue()?;
    queue.submit(&Batch { branches: vec![], tail: vec![launch] })?;
    queue.wait()?;
    let mut bytes = [0; 4 * WORDS];
    memory.read(&mut bytes)?;
    Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect())
}

fn run(emulator: &Emulator, name: &str) -> Result<Vec<u32>> {
    run_altered(emulator, name, |_| ())
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn exchanges_and_barriers_work_from_several_threads_at_once() {
    let expected = (0..WORDS as u32).map(|word| {
        let (group, lane) = (word % 96 / 32, word % 32);
        let votes: u32 = (0..32).filter(|lane| (32 * group + lane) % 3 == 0).map(|lane| 1 << lane).sum();
        (1024 * ((group + 1) % 3) + 496) + votes + (32 * group + (lane + 1) % 32)
    });
    let expected: Vec<u32> = expected.collect();
    std::thread::scope(|scope| {
        for emulator in emulators() {
            let expected = &expected;
            scope.spawn(move || (0..200).for_each(|_| assert_eq!(&run(&emulator, "exchanges").unwrap(), expected)));
        }
    });
}

#[test]
fn the_order_decides_which_thread_runs_first() {
    for emulator in emulators() {
        let words = run(&emulator, "tickets").unwrap();
        let first = if emulator.order == Order::Forward { 0 } else { WORDS - 1 };
        assert_eq!([words[0], words[WORDS - 1]], [first as u32, WORDS as u32]);
    }
}

#[test]
fn only_explicit_multiply_adds_are_fused() {
    assert_eq!(run(&emulators()[0], "unfused").unwrap(), [3; WORDS]);
}

#[test]
fn a_missing_barrier_reads_poison_in_every_block() {
    for emulator in emulators() {
        let words = run(&emulator, "missing_barrier").unwrap();
        assert!(words.chunks(THREADS).all(|block| block.contains(&POISON)), "{words:?}");
    }
}

#[test]
fn divergence_and_deadlock_are_errors_that_leave_it_usable() {
    for emulator in emulators() {
        assert_fails(run(&emulator, "divergent_ballot"), "group_ballot at line 40, but thread 40 has left");
        assert_fails(run(&emulator, "divergent_barrier"), "at line 45, but thread 32 waits in block_sync at line 47");
        assert_fails(run(&emulator, "spin"), "deadlock");
        run(&emulator, "exchanges").unwrap();
    }
}

#[test]
fn launches_must_match_their_declaration() {
    let emulator = Emulator::new(32, Order::Forward);
    assert_fails(run_altered(&emulator, "tickets", |launch| launch.threads = 64), "declared for 96 threads");
    assert_fails(run_altered(&emulator, "tickets", |launch| launch.arguments.push(0)), "take 8 bytes, but 9");
    assert_fails(run_altered(&emulator, "tickets", |launch| launch.blocks = 0), "0 blocks");
    assert_fails(run(&emulator, "absent"), "no kernel absent");
    assert_fails(emulator.load("u32 f() { return threadIdx.x; }", &["f"]), "threadIdx");
}

#[test]
fn memory_and_launches_fail_on_request() {
    let emulator = Emulator::new(32, Order::Forward);
    emulator.set_memory_limit(4 * WORDS);
    let held = emulator.allocate(1, Placement::Host, "a byte").unwrap();
    assert!(matches!(run(&emulator, "tickets"), Err(Error::OutOfMemory { what: "words", .. })));
    drop(held);
    emulator.fail_after_launches(Some(1));
    run(&emulator, "tickets").unwrap();
    assert_fails(run(&emulator, "tickets"), "made to fail");
    run(&emulator, "tickets").unwrap();
    assert_eq!(emulator.memory_in_use(), 0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it preloads libasan")]
fn the_sanitiser_catches_overruns() {
    const VARIABLE: &str = "MOLKERN_PLANTED_KERNEL";
    if let Ok(name) = std::env::var(VARIABLE) {
        run(&Emulator::new(64, Order::Forward), &name).unwrap();
        return;
    }
    let library = compiler::compiler().arg("-print-file-name=libasan.so").output().unwrap().stdout;
    for (name, report) in [
        ("exchanges", None),
        ("global_overrun", Some("heap-buffer-overflow")),
        ("shared_overrun", Some("global-buffer-overflow")),
    ] {
        let child = Command::new(std::env::current_exe().unwrap())
            .arg("the_sanitiser_catches_overruns")
            .env(VARIABLE, name)
            .env("LD_PRELOAD", String::from_utf8_lossy(&library).trim())
            .env("ASAN_OPTIONS", "detect_leaks=0")
            .output()
            .unwrap();
        let messages = String::from_utf8_lossy(&child.stderr);
        assert_eq!(child.status.success(), report.is_none(), "{name}: {messages}");
        assert!(messages.contains(report.unwrap_or("")), "{name}: {messages}");
    }
}
