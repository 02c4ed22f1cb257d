//! The emulator's device memory.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use molkern_core::{Error, Result};
use molkern_gpu::runtime::Memory;

/// The bytes in use, the most allowed, and the calls that would have held up the host.
pub struct Budget {
    pub used: AtomicUsize,
    pub limit: AtomicUsize,
    pub stalls: AtomicUsize,
}

/// Exactly as large as asked for, so that a sanitiser sees an overrun of one byte.
pub struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
    budget: Arc<Budget>,
}

// SAFETY: it owns its bytes, and `Memory` rules out copies while a kernel uses them.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn new(budget: &Arc<Budget>, bytes: usize, what: &'static str) -> Result<Self> {
        if bytes == 0 {
            return Err(Error::device(format!("no bytes were asked for {what}")));
        }
        budget.stalls.fetch_add(1, SeqCst);
        let refusal = || Error::out_of_memory(what, bytes as u64);
        let layout = Layout::from_size_align(bytes, 16).map_err(|_| refusal())?;
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&total| total <= budget.limit.load(SeqCst));
        budget.used.fetch_update(SeqCst, SeqCst, within_limit).map_err(|_| refusal())?;
        // SAFETY: the size is not zero.
        let Some(start) = NonNull::new(unsafe { alloc_zeroed(layout) }) else {
            budget.used.fetch_sub(bytes, SeqCst);
            return Err(refusal());
        };
        Ok(Self { start, layout, budget: budget.clone() })
    }

    fn check_copy(&self, bytes: usize) -> Result<()> {
        self.budget.stalls.fetch_add(1, SeqCst);
        let size = self.layout.size();
        if bytes <= size { Ok(()) } else { Err(Error::device(format!("a copy of {bytes} bytes overruns {size}"))) }
    }
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.start.as_ptr().expose_provenance() as u64
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.check_copy(bytes.len())?;
        // SAFETY: the length was checked, and `bytes` cannot borrow from an allocation that is borrowed mutably.
        unsafe { self.start.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        self.check_copy(bytes.len())?;
        // SAFETY: as in `write`.
        unsafe { self.start.as_ptr().copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn peek(&self) -> Option<u32> {
        // SAFETY: the word lies in the allocation and is aligned, and its queue's kernels run on this thread.
        (self.layout.size() >= 4).then(|| unsafe { self.start.cast::<u32>().read() })
    }

    fn host_bytes(&mut self) -> Option<&mut [u8]> {
        // SAFETY: the allocation is owned and was zeroed, and no kernel is using it.
        Some(unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.layout.size()) })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.layout.size(), SeqCst);
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) };
    }
}
