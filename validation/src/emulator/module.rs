//! Loaded kernel libraries, and calls into them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, LazyLock, Mutex};

use libloading::Library;
use molkern_core::{Error, Result};
use molkern_gpu::runtime::Launch;

use super::{Order, compiler};

/// Not a multiple of the page size, so that the tops of the stacks fall in different cache sets.
const STACK_BYTES: usize = (64 << 10) + 448;
const MAX_THREADS: usize = 1024;

// These three mirror fibers.hpp.
#[repr(C)]
struct Declaration {
    entry: *const c_void,
    threads: u32,
    argument_bytes: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Stop {
    thread: u32,
    call: u32,
    line: u32,
}

#[repr(C)]
struct Job {
    kernel: Declaration,
    arguments: *const c_void,
    stacks: *mut c_void,
    stack_bytes: u64,
    blocks: u32,
    lanes: u32,
    reverse: u32,
    block: u32,
    stops: [Stop; 2],
}

#[repr(C, align(16))]
struct Arguments([u8; 4096]);

/// One source, shared by every emulator of the process.
pub struct Module {
    source: String,
    copies: Mutex<Copies>,
}

/// A copy of a library runs one launch at a time, so there are as many as have ever been busy at once.
#[derive(Default)]
struct Copies {
    idle: Vec<Library>,
    loaded: usize,
}

impl Module {
    pub fn of(source: &str) -> Arc<Self> {
        static MODULES: LazyLock<Mutex<HashMap<String, Arc<Module>>>> = LazyLock::new(Mutex::default);
        let new = || Arc::new(Self { source: source.into(), copies: Mutex::default() });
        MODULES.lock().unwrap().entry(source.into()).or_insert_with(new).clone()
    }

    /// Compiles the source if need be, and fails unless it has this kernel.
    pub fn find(&self, name: &str) -> Result<()> {
        self.with_copy(|library| declaration(library, name).map(drop))
    }

    pub fn run(&self, name: &str, launch: &Launch, lanes: u32, order: Order) -> Result<()> {
        self.with_copy(|library| {
            run(library, declaration(library, name)?, launch, lanes, order)
                .map_err(|reason| Error::device(format!("kernel {name}: {reason}")))
        })
    }

    fn with_copy(&self, work: impl FnOnce(&Library) -> Result<()>) -> Result<()> {
        let mut copies = self.copies.lock().unwrap();
        let library = match copies.idle.pop() {
            Some(library) => library,
            None => {
                let path = compiler::library(&self.source, copies.loaded)?;
                // SAFETY: the library is this source behind the prelude, and neither runs code when loaded.
                let library = unsafe { Library::new(&path) };
                copies.loaded += 1;
                library.map_err(|error| Error::device(format!("{} does not load: {error:?}", path.display())))?
            }
        };
        drop(copies);
        let result = work(&library);
        self.copies.lock().unwrap().idle.push(library);
        result
    }
}

fn declaration(library: &Library, name: &str) -> Result<Declaration> {
    // SAFETY: only the prelude's KERNEL macro exports such names, and it gives them this type.
    let declare = unsafe { library.get::<extern "C" fn() -> Declaration>(format!("emulated_{name}").as_bytes()) };
    Ok(declare.map_err(|_| Error::device(format!("the source has no kernel {name}")))?())
}

fn run(library: &Library, kernel: Declaration, launch: &Launch, lanes: u32, order: Order) -> Result<(), String> {
    thread_local! {
        static STACKS: RefCell<Vec<u64>> = RefCell::new(vec![0; MAX_THREADS * STACK_BYTES / 8]);
    }
    let (threads, bytes) = (launch.threads, launch.arguments.len());
    if threads != kernel.threads {
        return Err(format!("it is declared for {} threads, but launched with {threads}", kernel.threads));
    } else if bytes != kernel.argument_bytes as usize {
        return Err(format!("its arguments take {} bytes, but {bytes} were given", kernel.argument_bytes));
    } else if launch.blocks == 0 || launch.blocks > i32::MAX as u32 {
        return Err(format!("it cannot be launched with {} blocks", launch.blocks));
    }
    let mut arguments = Arguments([0; 4096]);
    arguments.0[..bytes].copy_from_slice(&launch.arguments);
    STACKS.with_borrow_mut(|stacks| {
        let mut job = Job {
            kernel,
            arguments: (&raw const arguments).cast(),
            stacks: stacks.as_mut_ptr().cast(),
            stack_bytes: STACK_BYTES as u64,
            blocks: launch.blocks,
            lanes,
            reverse: u32::from(order == Order::Reverse),
            block: 0,
            stops: Default::default(),
        };
        // SAFETY: fibers.hpp exports this signature, this thread alone holds the copy, and the job's pointers outlive
        // the call. As on a GPU, the kernel and its caller answer for the addresses among the arguments.
        let finished = unsafe {
            library.get::<unsafe extern "C" fn(*mut Job) -> bool>(b"emulator_run").map_err(|e| e.to_string())?(&mut job)
        };
        if finished { Ok(()) } else { Err(describe_failure(&job)) }
    })
}

fn describe_failure(job: &Job) -> String {
    let [first, second] = job.stops.map(|Stop { thread, call, line }| {
        let waits = |name: &str| format!("thread {thread} waits in {name} at line {line}");
        match call {
            1 => format!("thread {thread} has left the kernel"),
            2 => waits("block_sync"),
            3 => waits("group_sync"),
            4 => waits("group_ballot"),
            5 => waits("group_shuffle"),
            6 => waits("group_shuffle_xor"),
            7 => format!("thread {thread} is in a deadlock: it keeps polling an unchanged word at line {line}"),
            _ => format!("thread {thread} overflowed its stack"),
        }
    });
    let what = if first == second { first } else { format!("threads diverge: {first}, but {second}") };
    format!("in block {}, {what}", job.block)
}
