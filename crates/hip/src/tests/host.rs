//! The host code's waits, error paths and choice of device, on the lazy HIP.

use std::sync::Arc;

use molkern_core::Error;
use molkern_core::backend::Stage;
use molkern_gpu::runtime::{Batch, Branch, Kernel, Launch, Memory, Queue};

use super::lazy::{BAD_KERNEL, MEMORY, STATE, device};
use crate::memory::DeviceMemory;
use crate::queue::HipQueue;
use crate::staging::{Copier, PIECE};

/// Runs a test as a caller whose own device is 0, and which must find everything as it left it.
fn tidily(test: impl FnOnce()) {
    test();
    STATE.with_borrow(|state| assert_eq!((state.current, state.last_error, state.live.len()), (0, 0, 0)));
}

fn launches(kernels: &[usize]) -> Vec<Launch> {
    let launch = |&id| Launch { kernel: Kernel(id), blocks: 1, threads: 64, arguments: vec![0], stage: Stage::Pairs };
    kernels.iter().map(launch).collect()
}

/// Kernels 3 and 4 are urgent.
fn batch(tail: usize) -> Batch {
    let branch = |urgent, kernels: &[usize]| Branch { urgent, launches: launches(kernels) };
    let branches = vec![branch(false, &[1, 2]), branch(true, &[3, 4]), branch(false, &[5]), branch(false, &[6])];
    Batch { branches, tail: launches(&[tail]) }
}

fn take_ran() -> Vec<usize> {
    STATE.with_borrow_mut(|state| state.ran.drain(..).map(|(kernel, _)| kernel).collect())
}

#[test]
fn copies_of_any_length_arrive_whole() {
    tidily(|| {
        let copier = Arc::new(Copier::new(device()));
        for bytes in [1, PIECE, PIECE + 1, 2 * PIECE, 2 * PIECE + 1, 5 * PIECE - 3] {
            let mut memory = DeviceMemory::new(&copier, bytes + 1, "a test").unwrap();
            let sent: Vec<u8> = (0..bytes).map(|at| (at % 251) as u8).collect();
            memory.write(&sent).unwrap();
            let mut received = vec![1; bytes + 1];
            memory.read(&mut received).unwrap();
            assert!(received == [&sent[..], &[0]].concat(), "{bytes} bytes");
        }
    });
}

#[test]
fn a_full_device_is_out_of_memory() {
    tidily(|| {
        let refusal = DeviceMemory::new(&Arc::new(Copier::new(device())), MEMORY + 1, "a test").err();
        assert_eq!(refusal, Some(Error::out_of_memory("a test", MEMORY as u64 + 1)));
    });
}

#[test]
fn the_tail_follows_every_branch_and_a_batch_the_one_before() {
    tidily(|| {
        let mut queue = HipQueue::new(device()).unwrap();
        queue.submit(&batch(7)).unwrap();
        queue.submit(&batch(8)).unwrap();
        assert_eq!(take_ran(), [], "submitting should not wait");
        queue.wait().unwrap();
        STATE.with_borrow(|state| assert!(state.ran.iter().all(|(kernel, urgent)| [3, 4].contains(kernel) == *urgent)));
        assert_eq!(take_ran(), [1, 2, 5, 6, 3, 4, 7, 1, 2, 5, 6, 3, 4, 8]);
        assert_eq!(queue.run_timed(&batch(9)).unwrap(), [1000.0; 7]);
        assert_eq!(take_ran(), [1, 2, 3, 4, 5, 6, 9]);
    });
}

#[test]
fn a_batch_keeps_its_place_in_the_callers_stream() {
    tidily(|| {
        let [mut own, mut callers] = [(); 2].map(|()| HipQueue::new(device()).unwrap());
        callers.append(&launches(&[10])).unwrap();
        own.follow(callers.stream()).unwrap();
        own.submit(&Batch { branches: batch(7).branches[1..2].to_vec(), ..batch(7) }).unwrap();
        own.lead(callers.stream()).unwrap();
        callers.append(&launches(&[11])).unwrap();
        assert_eq!(take_ran(), []);
        callers.wait().unwrap();
        assert_eq!(take_ran(), [10, 3, 4, 7, 11]);
        own.wait().unwrap();
    });
}

#[test]
fn a_refused_launch_leaves_nothing_running() {
    let mut bad_kernel = batch(7);
    bad_kernel.branches[3].launches = launches(&[BAD_KERNEL]);
    let mut too_large = batch(7);
    too_large.branches[3].launches[0].blocks = 1 << 26;
    tidily(|| {
        let mut queue = HipQueue::new(device()).unwrap();
        for (batch, words) in [(bad_kernel, "hipModuleLaunchKernel: refused"), (too_large, "fewer than 2³² threads")]
        {
            let message = queue.submit(&batch).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
            assert_eq!(take_ran(), [1, 2, 5, 3, 4]);
        }
    });
}
