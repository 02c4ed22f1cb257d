//! Every check of this backend that needs no card.

mod code;
mod headers;
mod host;
mod lazy;

#[test]
#[ignore = "needs ROCm, and no AMD GPU"]
fn rocm_without_a_device_is_a_clear_error() {
    for error in [crate::device_count().err(), crate::open(0).err()] {
        let message = error.unwrap().to_string();
        assert!(message.contains("found no usable device") && message.contains("hipErrorNoDevice"), "{message}");
    }
}
