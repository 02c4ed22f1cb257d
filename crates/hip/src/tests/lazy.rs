//! A HIP that does nothing until it is waited for, and then only what that wait covers. So a missing wait always shows.
//!
//! Each thread has its own. The device under test is 1, and work while another is current is an error.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the callers keep to HIP's own contracts")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::api::{Api, hipError_t, hipErrorOutOfMemory, hipSuccess};
use crate::device::Device;

pub const MEMORY: usize = 1 << 24;
/// The kernel that cannot be launched.
pub const BAD_KERNEL: usize = 999;
const URGENT: c_int = -1;
const INVALID: hipError_t = 1;

type Raw = *mut c_void;
/// A stream, and a number of its steps.
type Point = (usize, usize);

#[derive(Clone, Copy)]
enum Step {
    Copy(Raw, *const c_void, usize),
    Fill(Raw, u8, usize),
    Kernel(usize),
    Await(Point),
}

#[derive(Default)]
struct Stream {
    urgent: bool,
    steps: Vec<Step>,
    done: usize,
}

#[derive(Default)]
pub struct State {
    pub current: c_int,
    pub last_error: hipError_t,
    /// The kernels that have run, and whether their streams were urgent.
    pub ran: Vec<(usize, bool)>,
    /// The objects not yet destroyed, with the bytes of those that are memory.
    pub live: HashMap<usize, Vec<u8>>,
    streams: HashMap<usize, Stream>,
    events: HashMap<usize, Point>,
}

thread_local! {
    pub static STATE: RefCell<State> = RefCell::default();
}

impl State {
    fn make(&mut self, handle: *mut Raw, bytes: usize) -> usize {
        let mut memory = vec![0xa5; bytes];
        let raw = memory.as_mut_ptr();
        unsafe { *handle = raw.cast() };
        self.live.insert(raw as usize, memory);
        raw as usize
    }

    fn stream(&mut self, stream: usize) -> &mut Stream {
        self.streams.get_mut(&stream).unwrap()
    }

    fn end_of(&mut self, stream: Raw) -> Point {
        (stream as usize, self.stream(stream as usize).steps.len())
    }

    fn run_to(&mut self, (stream, end): Point) {
        while self.stream(stream).done < end {
            let Stream { urgent, steps, done } = self.stream(stream);
            let (step, urgent) = (steps[*done], *urgent);
            *done += 1;
            match step {
                Step::Copy(target, source, bytes) => unsafe { target.copy_from(source, bytes) },
                Step::Fill(target, value, bytes) => unsafe { target.write_bytes(value, bytes) },
                Step::Kernel(kernel) => self.ran.push((kernel, urgent)),
                Step::Await(point) => self.run_to(point),
            }
        }
    }
}

fn answer(status: hipError_t) -> hipError_t {
    STATE.with_borrow_mut(|state| state.last_error = state.last_error.max(status));
    status
}

/// A function that needs the right device. `if … => error` adds another way to fail.
macro_rules! work {
    (|$state:ident $(, $name:tt: $kind:ty)*| $(if $bad:expr => $error:expr,)? $body:block) => {{
        extern "C" fn function($($name: $kind),*) -> hipError_t {
            answer(STATE.with_borrow_mut(|$state| {
                $(if $bad { return $error; })?
                if $state.current != 1 {
                    return INVALID;
                }
                $body;
                hipSuccess
            }))
        }
        function
    }};
}

extern "C" fn get_device(device: *mut c_int) -> hipError_t {
    unsafe { *device = STATE.with_borrow(|state| state.current) };
    hipSuccess
}

extern "C" fn set_device(device: c_int) -> hipError_t {
    STATE.with_borrow_mut(|state| state.current = device);
    hipSuccess
}

extern "C" fn take_error() -> hipError_t {
    STATE.with_borrow_mut(|state| std::mem::take(&mut state.last_error))
}

extern "C" fn error_text(_: hipError_t) -> *const c_char {
    c"refused".as_ptr()
}

pub fn device() -> Device {
    let destroy = work!(|state, raw: Raw| { state.live.remove(&(raw as usize)).unwrap() });
    let api = Api {
        hipGetDevice: get_device,
        hipSetDevice: set_device,
        hipGetLastError: take_error,
        hipGetErrorName: error_text,
        hipGetErrorString: error_text,
        hipMalloc: work!(|state, raw: *mut Raw, bytes: usize| if bytes > MEMORY => hipErrorOutOfMemory, { state.make(raw, bytes) }),
        hipHostMalloc: work!(|state, raw: *mut Raw, bytes: usize, _: c_uint| { state.make(raw, bytes) }),
        hipHostGetDevicePointer: work!(|state, address: *mut Raw, host: Raw, _: c_uint| { unsafe { *address = host } }),
        hipFree: destroy,
        hipHostFree: destroy,
        hipStreamDestroy: destroy,
        hipEventDestroy: destroy,
        hipMemsetAsync: work!(|state, target: Raw, value: c_int, bytes: usize, stream: Raw| {
            state.stream(stream as usize).steps.push(Step::Fill(target, value as u8, bytes))
        }),
        hipMemcpyAsync: work!(|state, target: Raw, source: *const c_void, bytes: usize, _: c_uint, stream: Raw| {
            state.stream(stream as usize).steps.push(Step::Copy(target, source, bytes))
        }),
        hipModuleLaunchKernel: work!(
            |state, kernel: Raw, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, stream: Raw, _: *mut Raw, _: *mut Raw|
            if kernel as usize == BAD_KERNEL => INVALID,
            { state.stream(stream as usize).steps.push(Step::Kernel(kernel as usize)) }
        ),
        hipDeviceGetStreamPriorityRange: work!(|state, least: *mut c_int, greatest: *mut c_int| {
            unsafe { (*least, *greatest) = (1, URGENT) }
        }),
        hipStreamCreateWithPriority: work!(|state, raw: *mut Raw, _: c_uint, priority: c_int| {
            let stream = state.make(raw, 1);
            state.streams.insert(stream, Stream { urgent: priority == URGENT, ..Stream::default() })
        }),
        hipStreamSynchronize: work!(|state, stream: Raw| {
            let end = state.end_of(stream);
            state.run_to(end)
        }),
        hipStreamWaitEvent: work!(|state, stream: Raw, event: Raw, _: c_uint| {
            let point = state.events[&(event as usize)];
            state.stream(stream as usize).steps.push(Step::Await(point))
        }),
        hipEventCreateWithFlags: work!(|state, raw: *mut Raw, _: c_uint| { state.make(raw, 1) }),
        hipEventRecord: work!(|state, event: Raw, stream: Raw| {
            let end = state.end_of(stream);
            state.events.insert(event as usize, end)
        }),
        hipEventSynchronize: work!(|state, event: Raw| { state.run_to(state.events[&(event as usize)]) }),
        // Each step takes a millisecond.
        hipEventElapsedTime: work!(|state, time: *mut f32, start: Raw, end: Raw| {
            unsafe { *time = (state.events[&(end as usize)].1 - state.events[&(start as usize)].1) as f32 }
        }),
        ..Api::unsupported()
    };
    Device::new(Box::leak(Box::new(api)), 1)
}
