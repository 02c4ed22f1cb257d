//! What the objects of one backend share: the threads, the SIMD level and the count of memory.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use molkern_core::backend::Stage;
use molkern_core::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::memory::Ledger;
use crate::simd::Level;

const MAX_THREADS: usize = 1024;

/// Returns the size of a pool, unless it is out of range.
pub fn check_threads(threads: impl TryInto<usize> + Display + Copy) -> Result<usize> {
    let refusal = || Error::invalid("thread count", format!("it is {threads}, but must be from 1 to {MAX_THREADS}"));
    threads.try_into().ok().filter(|count| (1..=MAX_THREADS).contains(count)).ok_or_else(refusal)
}

pub struct Host {
    pub level: Level,
    pub ledger: Ledger,
    pool: Option<ThreadPool>,
    /// While it is set, long work fails as soon as it looks.
    pub interrupt: Arc<AtomicBool>,
}

impl Host {
    pub fn in_callers_pool(level: Level) -> Self {
        Self { level, ledger: Ledger::default(), pool: None, interrupt: Arc::default() }
    }

    pub fn with_threads(level: Level, threads: usize) -> Result<Self> {
        check_threads(threads)?;
        let pool =
            ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("molkern-{index}")).build();
        let pool =
            pool.map_err(|error| Error::unavailable("cpu", format!("cannot start {threads} threads: {error}")))?;
        Ok(Self { pool: Some(pool), ..Self::in_callers_pool(level) })
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.load(Relaxed) { Err(Error::device("the work was interrupted")) } else { Ok(()) }
    }

    /// Runs `work` on a thread of the pool, so that the caller sleeps once and not once per parallel loop.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => rayon::scope(|_| work()),
        }
    }
}

/// Returns a function that records the microseconds since its last call as a stage's, if times are wanted.
pub fn stopwatch(times: &mut Option<Vec<(Stage, f64)>>) -> impl FnMut(Stage) {
    let mut clock = Instant::now();
    move |stage| {
        let start = std::mem::replace(&mut clock, Instant::now());
        times.iter_mut().for_each(|times| times.push((stage, 1e6 * (clock - start).as_secs_f64())));
    }
}

/// Scratch space that outlives parallel loops: one value for each thread that needs one at the same time.
#[derive(Default)]
pub struct Scratch<T>(Vec<Padded<T>>);

/// Keeps one thread's writes, such as a vector's length, out of the next one's cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(Mutex<T>);

impl<T: Default> Scratch<T> {
    /// Makes a value for each thread of the current pool.
    pub fn prepare(&mut self) {
        self.0.resize_with(rayon::current_num_threads().max(self.0.len()), Padded::default);
    }

    /// The current thread's value. Its contents are whatever the last task left. Start no parallel work while holding it.
    pub fn local(&self) -> MutexGuard<'_, T> {
        self.0[rayon::current_thread_index().unwrap_or(0)].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(|value| value.0.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn bytes(&self, of_one: impl Fn(&T) -> usize) -> usize {
        self.0.iter().map(|value| of_one(&value.0.lock().unwrap_or_else(PoisonError::into_inner))).sum()
    }
}
