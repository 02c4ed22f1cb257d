//! Pinned host memory that kernels can address.

use std::ffi::c_void;

use molkern_core::Result;
use molkern_gpu::runtime::Memory;

/// One such allocation. `Owner` is the vendor's handle, which frees it.
pub struct Pinned<Owner> {
    _owner: Owner,
    host: *mut u8,
    address: u64,
    bytes: usize,
}

// SAFETY: the pointer is that of the owner's allocation, and only `&mut` methods write through it.
unsafe impl<Owner: Send> Send for Pinned<Owner> {}
// SAFETY: as above.
unsafe impl<Owner: Sync> Sync for Pinned<Owner> {}

impl<Owner> Pinned<Owner> {
    /// Takes over an allocation, and zeroes it.
    ///
    /// # Safety
    /// `host` starts `bytes` aligned bytes that live as long as `owner`, and that kernels find at `address`.
    pub unsafe fn zeroed(owner: Owner, host: *mut c_void, address: u64, bytes: usize) -> Self {
        // SAFETY: the range is the allocation.
        unsafe { host.cast::<u8>().write_bytes(0, bytes) };
        Self { _owner: owner, host: host.cast(), address, bytes }
    }

    /// Where the host finds it, for the vendor's copies.
    pub fn host(&self) -> *mut c_void {
        self.host.cast()
    }
}

impl<Owner: Send + Sync> Memory for Pinned<Owner> {
    fn address(&self) -> u64 {
        self.address
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        // SAFETY: the range lies in the allocation, and by the trait's contract no kernel is using it.
        unsafe { self.host.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        assert!(bytes.len() <= self.bytes);
        // SAFETY: as in `write`.
        unsafe { self.host.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn peek(&self) -> Option<u32> {
        // SAFETY: the word lies in the allocation and is aligned, so a kernel's store changes it all at once.
        (self.bytes >= 4).then(|| unsafe { self.host.cast::<u32>().read_volatile() })
    }

    fn host_bytes(&mut self) -> Option<&mut [u8]> {
        // SAFETY: the allocation is owned and was zeroed, and by the trait's contract no kernel is writing to it.
        Some(unsafe { std::slice::from_raw_parts_mut(self.host, self.bytes) })
    }
}
