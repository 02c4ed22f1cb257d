//! hipRTC, set up for one architecture.

use std::ffi::{CString, c_char, c_int};

use molkern_core::{Error, Result};
use molkern_rtc::{Compiled, Dialect, Library};

use crate::rocm::{Rocm, Version};

const PRELUDE: &str = concat!(include_str!("../kernels/prelude.cuh"), include_str!("../kernels/groups.cuh"));

/// IEEE arithmetic with no fusing but what the source spells out, so that kernels and Rust can agree in every bit.
const OPTIONS: [&str; 6] = [
    "-std=c++17",
    "-O3",
    "-ffp-contract=off",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    "-fno-gpu-flush-denormals-to-zero",
    // Pairing floats for packed instructions takes a fifth more registers in the pair kernels, and makes some spill.
    "-fno-slp-vectorize",
];

/// Whether the card is behind AMD's HIP-on-NVIDIA headers, which let this backend be tested without an AMD card.
pub fn is_nvidia(architecture: &str) -> bool {
    architecture.starts_with("sm_")
}

pub struct Hiprtc {
    library: Library,
    /// `hiprtcVersion` gives 9.0 for every release, so the runtime's version stands for it.
    version: Version,
    architecture: String,
}

impl Hiprtc {
    pub fn new(rocm: &Rocm, architecture: &str) -> Result<Self, String> {
        if !is_nvidia(architecture) {
            check_known(rocm, architecture)?;
        }
        let library = rocm.sibling("libhiprtc", rocm.version.major())?;
        Ok(Self { library, version: rocm.version, architecture: architecture.into() })
    }

    /// Everything that `compile`'s output depends on.
    pub fn fingerprint(&self, source: &str) -> String {
        format!("hipRTC {:?} {} {OPTIONS:?}\n{PRELUDE}{source}", self.version, self.architecture)
    }

    pub fn compile(&self, source: &str) -> Result<Compiled> {
        let architecture = format!("--offload-arch={}", self.architecture);
        let options = [&OPTIONS[..], &[&architecture]].concat();
        let dialect = Dialect { name: "hipRTC", prefix: "hiprtc", output: "Code" };
        // SAFETY: the library is hipRTC, and knows the architecture.
        let compiled = unsafe { dialect.compile(&self.library, &format!("{PRELUDE}{source}"), &options) };
        // Without a folder to work in, it fails with an empty log.
        compiled.map_err(|error| match tempfile::tempfile() {
            Ok(_) => error,
            Err(cause) => {
                let folder = std::env::temp_dir();
                Error::device(format!("hipRTC cannot write to {}: {cause}; set TMPDIR", folder.display()))
            }
        })
    }
}

/// hipRTC crashes on an architecture or a feature that it does not know. So ask comgr, the compiler behind it, first.
fn check_known(rocm: &Rocm, architecture: &str) -> Result<(), String> {
    type Metadata = u64;
    type Get = unsafe extern "C" fn(*const c_char, *mut Metadata) -> c_int;
    type Destroy = unsafe extern "C" fn(Metadata) -> c_int;

    let comgr = rocm.sibling("libamd_comgr", if rocm.version < Version(60_400_000) { 2 } else { 3 })?;
    let name = CString::new(format!("amdgcn-amd-amdhsa--{architecture}")).map_err(|error| error.to_string())?;
    let mut metadata = 0;
    // SAFETY: the signatures are those of amd_comgr.h, where metadata is a struct of one 64-bit handle.
    unsafe {
        if comgr.get::<Get>("amd_comgr_get_isa_metadata")?(name.as_ptr(), &mut metadata) != 0 {
            return Err(format!("{} cannot compile for {architecture:?}; a newer ROCm may", rocm.describe()));
        }
        comgr.call("amd_comgr_destroy_metadata", |destroy: Destroy| destroy(metadata))
    }
}
