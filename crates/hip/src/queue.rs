//! Runs batches on three streams.
//!
//! A graph would save the host some launches. But nothing short of a card shows how ROCm's graphs treat priorities and
//! branches, while streams and events are what every HIP program relies on.

use std::ptr::null_mut;

use molkern_core::{Error, Result, Stream};
use molkern_gpu::runtime::{Batch, Launch, Queue};

use crate::api::{call, create, hipEventDefault, hipEventDisableTiming, hipFunction_t, hipStream_t};
use crate::device::{Device, Handle};

/// The stream of the first ordinary branch, and of the tail.
const MAIN: usize = 0;
/// That of the other ordinary branches. More would not help: ROCm shares four hardware queues among all streams.
const SIDE: usize = 1;
const URGENT: usize = 2;

pub struct HipQueue {
    device: Device,
    streams: [Handle; 3],
    /// For each stream, a point that another waits for. A wait takes the record that came before it.
    marks: [Handle; 3],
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
        let mark = || device.event(hipEventDisableTiming);
        Ok(Self { device, streams, marks: [mark()?, mark()?, mark()?], busy: false })
    }

    /// Makes later work on each of `waiting` wait for the work so far on `first`, through one of the marks.
    fn order(&self, mark: usize, first: hipStream_t, waiting: &[hipStream_t]) -> Result<()> {
        let (api, mark) = (self.device.api, self.marks[mark].raw());
        // SAFETY: the event is owned. So is each stream, or else the maker of its `Stream` vouches for it.
        call!(api.hipEventRecord(mark, first))?;
        waiting.iter().try_for_each(|&stream| call!(api.hipStreamWaitEvent(stream, mark, 0)))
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

    fn start(&self, batch: &Batch) -> Result<()> {
        let raw = self.streams.each_ref().map(Handle::raw);
        if self.busy {
            self.order(MAIN, raw[MAIN], &raw[SIDE..])?;
        }
        let of_kind = |urgent| batch.branches.iter().filter(move |branch| branch.urgent == urgent);
        let urgent = of_kind(true).map(|branch| (URGENT, branch));
        let ordinary = of_kind(false).enumerate().map(|(index, branch)| (index.min(SIDE), branch));
        let mut used = [false; 3];
        for (stream, branch) in urgent.chain(ordinary) {
            used[stream] |= !branch.launches.is_empty();
            branch.launches.iter().try_for_each(|launch| self.launch(stream, launch))?;
        }
        for stream in [SIDE, URGENT].into_iter().filter(|&stream| used[stream]) {
            self.order(stream, raw[stream], &[raw[MAIN]])?;
        }
        batch.tail.iter().try_for_each(|launch| self.launch(MAIN, launch))
    }

    /// Starts work. If that fails midway, nothing is left running.
    fn begin<T>(&mut self, start: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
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

    fn follow(&mut self, stream: Stream) -> Result<()> {
        self.begin(|queue| queue.order(MAIN, stream.raw(), &[queue.streams[MAIN].raw()]))
    }

    fn lead(&mut self, stream: Stream) -> Result<()> {
        self.begin(|queue| queue.order(MAIN, queue.streams[MAIN].raw(), &[stream.raw()]))
    }

    fn stream(&self) -> Stream {
        // SAFETY: it is a stream of this device, which tests use only while the queue lives.
        unsafe { Stream::from_raw(self.streams[MAIN].raw()) }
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
