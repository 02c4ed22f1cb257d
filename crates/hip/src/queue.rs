//! Runs batches on three streams.
//!
//! A graph would save the host some launches. But nothing short of a card shows how ROCm's graphs treat priorities and
//! branches, while streams and events are what every HIP program relies on.

use std::ptr::null_mut;

use molkern_core::{Error, Result};
use molkern_gpu::runtime::{Batch, Launch, Queue};

use crate::api::{call, create, hipEventDefault, hipEventDisableTiming, hipFunction_t};
use crate::device::{Device, Handle};

/// The stream of the first ordinary branch, and of the tail.
const MAIN: usize = 0;
/// That of the other ordinary branches. More would not help: ROCm shares four hardware queues among all streams.
const SIDE: usize = 1;
const URGENT: usize = 2;

pub struct HipQueue {
    device: Device,
    streams: [Handle; 3],
    /// For each stream but the main one, the end of its branches.
    ends: [Handle; 2],
    /// Whether work has been started and not waited for.
    busy: bool,
}

impl HipQueue {
    pub fn new(device: Device) -> Result<Self> {
        let (_current, api) = (device.enter()?, device.api);
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: it takes only addresses of results.
        call!(api.hipDeviceGetStreamPriorityRange(&mut least, &mut greatest))?;
        let streams = [device.stream(0)?, device.stream(0)?, device.stream(greatest)?];
        let ends = [device.event(hipEventDisableTiming)?, device.event(hipEventDisableTiming)?];
        Ok(Self { device, streams, ends, busy: false })
    }

    fn launch(&self, stream: usize, launch: &Launch) -> Result<()> {
        let (api, blocks, threads) = (self.device.api, launch.blocks, launch.threads);
        if blocks.checked_mul(threads).is_none() {
            let reason =
                format!("{blocks} blocks of {threads} threads are too many: HIP launches fewer than 2³² threads");
            return Err(Error::device(reason));
        }
        let (kernel, stream) = (launch.kernel.0 as hipFunction_t, self.streams[stream].raw());
        let mut arguments = launch.arguments.as_ptr().cast_mut().cast();
        // SAFETY: the kernel is loaded and has one parameter, whose bytes HIP copies here. The launch came from a batch,
        // whose memory outlives the run.
        call!(api.hipModuleLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, &mut arguments, null_mut()))
    }

    /// The streams are idle, so branches need no event to start from.
    fn start(&self, batch: &Batch) -> Result<()> {
        let api = self.device.api;
        let of_kind = |urgent| batch.branches.iter().filter(move |branch| branch.urgent == urgent);
        let urgent = of_kind(true).map(|branch| (URGENT, branch));
        let ordinary = of_kind(false).enumerate().map(|(index, branch)| (index.min(SIDE), branch));
        let mut used = [false; 3];
        for (stream, branch) in urgent.chain(ordinary) {
            used[stream] |= !branch.launches.is_empty();
            branch.launches.iter().try_for_each(|launch| self.launch(stream, launch))?;
        }
        for (stream, end) in [SIDE, URGENT].into_iter().zip(&self.ends).filter(|(stream, _)| used[*stream]) {
            // SAFETY: the streams and the event are owned.
            call!(api.hipEventRecord(end.raw(), self.streams[stream].raw()))?;
            call!(api.hipStreamWaitEvent(self.streams[MAIN].raw(), end.raw(), 0))?;
        }
        batch.tail.iter().try_for_each(|launch| self.launch(MAIN, launch))
    }

    /// Starts work once the last batch has finished. If that fails midway, nothing is left running.
    fn begin<T>(&mut self, start: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.wait()?;
        let (_current, api) = (self.device.enter()?, self.device.api);
        let started = start(self);
        self.busy = started.is_ok();
        for stream in self.streams.iter().filter(|_| started.is_err()) {
            // SAFETY: the stream is owned.
            let _ = call!(api.hipStreamSynchronize(stream.raw()));
        }
        started
    }
}

impl Queue for HipQueue {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        self.begin(|queue| queue.start(batch))
    }

    fn append(&mut self, launches: &[Launch]) -> Result<()> {
        let _current = self.device.enter()?;
        self.busy = true;
        launches.iter().try_for_each(|launch| self.launch(MAIN, launch))
    }

    fn wait(&mut self) -> Result<()> {
        if self.busy {
            let (_current, api) = (self.device.enter()?, self.device.api);
            // SAFETY: the stream is owned.
            call!(api.hipStreamSynchronize(self.streams[MAIN].raw()))?;
            self.busy = false;
        }
        Ok(())
    }

    fn run_timed(&mut self, batch: &Batch) -> Result<Vec<f64>> {
        let (_current, api) = (self.device.enter()?, self.device.api);
        let marks = (0..=batch.launches().count()).map(|_| self.device.event(hipEventDefault));
        let marks = marks.collect::<Result<Vec<_>>>()?;
        self.begin(|queue| {
            // SAFETY: the stream and the event are owned.
            let record = |mark: &Handle| call!(api.hipEventRecord(mark.raw(), queue.streams[MAIN].raw()));
            record(&marks[0])?;
            let mut steps = batch.launches().zip(&marks[1..]);
            steps.try_for_each(|(launch, mark)| queue.launch(MAIN, launch).and_then(|()| record(mark)))
        })?;
        self.wait()?;
        // SAFETY: all events have been recorded.
        let milliseconds =
            marks.windows(2).map(|pair| create!(api.hipEventElapsedTime(_, pair[0].raw(), pair[1].raw())));
        milliseconds.map(|time| Ok(1e3 * f64::from(time?))).collect()
    }
}

impl Drop for HipQueue {
    /// The device's modules may be unloaded next.
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
