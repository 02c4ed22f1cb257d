//! The emulator's queues.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use molkern_core::{Error, Result, Stream};
use molkern_gpu::runtime::{Batch, Launch, Queue};

use super::{Emulator, Order};

/// As on a GPU, a kernel's failure surfaces in `wait`, and the work behind it is lost.
pub struct HostQueue {
    emulator: Emulator,
    deferred: Vec<Batch>,
    failure: Option<Error>,
}

impl HostQueue {
    pub fn new(emulator: &Emulator) -> Self {
        Self { emulator: emulator.clone(), deferred: Vec::new(), failure: None }
    }
}

impl Queue for HostQueue {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        match self.emulator.order {
            Order::Forward if self.failure.is_some() => {}
            Order::Forward => self.failure = self.emulator.run(batch).err(),
            Order::Reverse => self.deferred.push(batch.clone()),
        }
        Ok(())
    }

    fn append(&mut self, launches: &[Launch]) -> Result<()> {
        self.submit(&Batch { branches: Vec::new(), tail: launches.to_vec() })
    }

    /// The caller has no stream here. It fills its memory before a call, and reads it after a wait.
    fn follow(&mut self, _: Stream) -> Result<()> {
        Ok(())
    }

    fn lead(&mut self, _: Stream) -> Result<()> {
        Ok(())
    }

    fn stream(&self) -> Stream {
        Stream::DEFAULT
    }

    fn wait(&mut self) -> Result<()> {
        self.emulator.budget.stalls.fetch_add(1, SeqCst);
        self.failure.take().map_or(Ok(()), Err)?;
        self.deferred.drain(..).try_for_each(|batch| self.emulator.run(&batch))
    }

    fn run_timed(&mut self, batch: &Batch) -> Result<Vec<f64>> {
        self.wait()?;
        let timed = |launch| {
            let start = Instant::now();
            self.emulator.launch(launch).map(|()| start.elapsed().as_secs_f64() * 1e6)
        };
        batch.launches().map(timed).collect()
    }
}
