//! Runs batches as CUDA graphs, whose kernels start about a microsecond apart instead of four.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUgraphNode};
use molkern_core::{Result, Stream};
use molkern_gpu::runtime::{Batch, Launch, Queue};

use crate::context::{Context, Handle, call, create};

/// Batches differ by what is asked for, by their plans and by their buffers. An engine alternates between a few.
const KEPT_GRAPHS: usize = 32;

type Executable = Handle<sys::CUgraphExec_st>;

pub struct CudaQueue {
    context: Arc<Context>,
    stream: Handle<sys::CUstream_st>,
    /// A wait takes the record that came before it, so one event serves them all.
    event: Handle<sys::CUevent_st>,
    urgent_priority: i32,
    /// The most recently used first.
    graphs: Vec<(Batch, Executable)>,
}

impl CudaQueue {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let _current = context.enter()?;
        let (mut least, mut urgent_priority) = (0, 0);
        // SAFETY: these take only addresses of results, and flags.
        call!(cuCtxGetStreamPriorityRange(&mut least, &mut urgent_priority))?;
        let stream = create!(cuStreamCreate(_, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
        let stream = Handle::new(context, stream, sys::cuStreamDestroy_v2);
        let event = create!(cuEventCreate(_, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
        let event = Handle::new(context, event, sys::cuEventDestroy_v2);
        Ok(Self { context: context.clone(), stream, event, urgent_priority, graphs: Vec::new() })
    }

    /// Makes later work on `second` wait for the work so far on `first`.
    fn order(&self, first: sys::CUstream, second: sys::CUstream) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event and one stream are owned, and the maker of the other's `Stream` vouches for it.
        call!(cuEventRecord(self.event.raw(), first))?;
        call!(cuStreamWaitEvent(second, self.event.raw(), 0))
    }

    fn build(&self, batch: &Batch) -> Result<Executable> {
        let graph = Graph::new(&self.context)?;
        let mut ends = Vec::new();
        // The driver starts branches in the order that they were added.
        let mut branches: Vec<_> = batch.branches.iter().collect();
        branches.sort_by_key(|branch| !branch.urgent);
        for branch in branches {
            let priority = if branch.urgent { self.urgent_priority } else { 0 };
            ends.extend(graph.add_chain(Vec::new(), &branch.launches, priority)?);
        }
        graph.add_chain(ends, &batch.tail, 0)?;
        graph.instantiate(&self.context)
    }

    fn launch(&self, executable: &Executable) -> Result<()> {
        // SAFETY: the graph's launches came from a batch, whose memory outlives the run.
        call!(cuGraphLaunch(executable.raw(), self.stream.raw()))
    }
}

impl Queue for CudaQueue {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        let _current = self.context.enter()?;
        match self.graphs.iter().position(|(kept, _)| kept == batch) {
            Some(at) => self.graphs[..=at].rotate_right(1),
            None => {
                self.graphs.truncate(KEPT_GRAPHS - 1);
                self.graphs.insert(0, (batch.clone(), self.build(batch)?));
            }
        }
        self.launch(&self.graphs[0].1)
    }

    fn append(&mut self, launches: &[Launch]) -> Result<()> {
        let _current = self.context.enter()?;
        launches.iter().try_for_each(|&Launch { kernel, blocks, threads, ref arguments, .. }| {
            let (function, stream) = (kernel.0 as sys::CUfunction, self.stream.raw());
            let mut arguments = arguments.as_ptr().cast_mut().cast();
            // SAFETY: the kernel is loaded and has one parameter, whose bytes the driver copies here.
            call!(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, &mut arguments, null_mut()))
        })
    }

    fn follow(&mut self, stream: Stream) -> Result<()> {
        self.order(stream.raw().cast(), self.stream.raw())
    }

    fn lead(&mut self, stream: Stream) -> Result<()> {
        self.order(self.stream.raw(), stream.raw().cast())
    }

    fn stream(&self) -> Stream {
        // SAFETY: it is a stream of this device, which tests use only while the queue lives.
        unsafe { Stream::from_raw(self.stream.raw().cast()) }
    }

    fn wait(&mut self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the stream is owned.
        call!(cuStreamSynchronize(self.stream.raw()))
    }

    fn run_timed(&mut self, batch: &Batch) -> Result<Vec<f64>> {
        let _current = self.context.enter()?;
        let graph = Graph::new(&self.context)?;
        let mut events = Vec::new();
        let mut mark = |after: &[CUgraphNode]| -> Result<CUgraphNode> {
            // SAFETY: the nodes belong to the graph, and the event outlives it.
            let event = create!(cuEventCreate(_, 0))?;
            events.push(Handle::new(&self.context, event, sys::cuEventDestroy_v2));
            create!(cuGraphAddEventRecordNode(_, graph.0.raw(), dependencies(after), after.len(), event))
        };
        let mut last = mark(&[])?;
        for launch in batch.launches() {
            last = mark(&[graph.add_kernel(&[last], launch, 0)?])?;
        }
        let executable = graph.instantiate(&self.context)?;
        self.launch(&executable)?;
        self.wait()?;
        // SAFETY: all events have been recorded.
        let milliseconds = events.windows(2).map(|pair| create!(cuEventElapsedTime(_, pair[0].raw(), pair[1].raw())));
        milliseconds.map(|time| Ok(1e3 * f64::from(time?))).collect()
    }
}

fn dependencies(nodes: &[CUgraphNode]) -> *const CUgraphNode {
    if nodes.is_empty() { std::ptr::null() } else { nodes.as_ptr() }
}

/// A graph under construction. Building it node by node, unlike capturing a stream, cannot be upset by other threads.
struct Graph(Handle<sys::CUgraph_st>);

impl Graph {
    fn new(context: &Arc<Context>) -> Result<Self> {
        // SAFETY: it takes only the result's address and flags.
        Ok(Self(Handle::new(context, create!(cuGraphCreate(_, 0))?, sys::cuGraphDestroy)))
    }

    /// Returns what later nodes must wait for.
    fn add_chain(&self, after: Vec<CUgraphNode>, launches: &[Launch], priority: i32) -> Result<Vec<CUgraphNode>> {
        launches.iter().try_fold(after, |after, launch| Ok(vec![self.add_kernel(&after, launch, priority)?]))
    }

    fn add_kernel(&self, after: &[CUgraphNode], launch: &Launch, priority: i32) -> Result<CUgraphNode> {
        let mut arguments = launch.arguments.as_ptr().cast_mut().cast();
        let parameters = sys::CUDA_KERNEL_NODE_PARAMS {
            func: launch.kernel.0 as sys::CUfunction,
            gridDimX: launch.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: launch.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            kernelParams: &mut arguments,
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        // SAFETY: the kernel is loaded and has one parameter, whose bytes the driver copies here.
        let node = create!(cuGraphAddKernelNode_v2(_, self.0.raw(), dependencies(after), after.len(), &parameters))?;
        let attribute = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PRIORITY;
        call!(cuGraphKernelNodeSetAttribute(node, attribute, &sys::CUlaunchAttributeValue { priority }))?;
        Ok(node)
    }

    fn instantiate(&self, context: &Arc<Context>) -> Result<Executable> {
        let flags = u64::from(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0);
        // SAFETY: the graph is owned and complete.
        Ok(Handle::new(context, create!(cuGraphInstantiateWithFlags(_, self.0.raw(), flags))?, sys::cuGraphExecDestroy))
    }
}
