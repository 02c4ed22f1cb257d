//! Writing more than the caches hold. Where a system lacks one of these means, plain code stands in.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, _MM_HINT_T0, _mm_prefetch, _mm_sfence, _mm_stream_si128};
use std::mem::MaybeUninit;

/// Starts to load the cache line of any address, valid or not.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Copies whole cache lines without reading them first. On Sapphire Rapids, scattered rows of 1 kB go three times as fast.
///
/// # Safety
///
/// `to` must be aligned and valid for as many words, and no part of `from`. This thread must drop a [`Fence`] before
/// anything else touches them.
#[inline(always)]
pub unsafe fn copy_past_cache(from: &[u32], to: *mut u32) {
    // SAFETY: the three parts lie one after another within both arrays, and the middle one starts at a cache line.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        const LINE: usize = 16;
        let (head, rest) = from.split_at((to.addr().wrapping_neg() / 4 % LINE).min(from.len()));
        let (lines, tail) = rest.as_chunks::<LINE>();
        to.copy_from_nonoverlapping(head.as_ptr(), head.len());
        for (index, line) in lines.iter().enumerate() {
            let (to, quarters) = (to.add(head.len() + index * LINE).cast::<__m128i>(), line.as_ptr().cast::<__m128i>());
            for quarter in 0..4 {
                _mm_stream_si128(to.add(quarter), quarters.add(quarter).read_unaligned());
            }
        }
        to.add(from.len() - tail.len()).copy_from_nonoverlapping(tail.as_ptr(), tail.len());
    }
    // SAFETY: the caller promises it.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe {
        to.copy_from_nonoverlapping(from.as_ptr(), from.len());
    }
}

/// Dropping it orders this thread's [`copy_past_cache`] before all its later stores.
pub struct Fence;

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: every x86-64 processor has the instruction.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            _mm_sfence();
        }
    }
}

/// Asks Linux to back new memory with pages of 2 MiB. Touching it for the first time then takes a third as long.
pub fn prefer_huge_pages<T>(_room: &mut [MaybeUninit<T>]) {
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            fn madvise(address: *mut c_void, length: usize, advice: c_int) -> c_int;
        }
        const MADV_HUGEPAGE: c_int = 14;
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = _room.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let length = size_of_val(_room).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            // SAFETY: the pages lie within the slice, and the advice changes no contents. A refusal costs only time.
            unsafe { madvise(_room.as_mut_ptr().byte_add(skipped).cast(), length, MADV_HUGEPAGE) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_any_length_and_alignment_touches_only_its_words() {
        let from: Vec<u32> = (1..=70).collect();
        for (start, len) in (0..20).flat_map(|start| (0..=70).map(move |len| (start, len))) {
            let (mut to, mut expected) = ([0; 100], [0; 100]);
            // SAFETY: the words lie within `to`, which is read only after the fence.
            unsafe { copy_past_cache(&from[..len], to[start..].as_mut_ptr()) };
            drop(Fence);
            expected[start..start + len].copy_from_slice(&from[..len]);
            assert_eq!(to, expected);
        }
    }
}
