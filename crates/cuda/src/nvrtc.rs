//! NVRTC, loaded by path. cudarc's own loader looks only for the major version that it was built for.

use std::ffi::c_int;
use std::path::Path;

use molkern_core::Result;
use molkern_rtc::{Compiled, Dialect, Library};

const PRELUDE: &str = include_str!("../kernels/prelude.cuh");

/// IEEE arithmetic with no fusing but what the source spells out, so that kernels and Rust can agree in every bit.
const OPTIONS: [&str; 8] = [
    "--std=c++17",
    "--device-as-default-execution-space",
    "--device-int128",
    "--fmad=false",
    "--ftz=false",
    "--prec-div=true",
    "--prec-sqrt=true",
    "--ptxas-options=-v",
];

/// What to compile for, as 10·major + minor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// Machine code.
    Cubin(u32),
    /// PTX, which the driver finishes, for a card newer than the compiler.
    Ptx(u32),
}

pub struct Nvrtc {
    library: Library,
    version: (u32, u32),
    architectures: Vec<u32>,
}

impl Nvrtc {
    /// `path` is a file, or a name for the system's loader.
    pub fn load(path: &Path) -> Result<Self, String> {
        let library = Library::open(path)?;
        type Two = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        type One = unsafe extern "C" fn(*mut c_int) -> c_int;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the signatures are those of nvrtc.h, and the array has the length that NVRTC asked for.
        let architectures = unsafe {
            library.call("nvrtcVersion", |version: Two| version(&mut major, &mut minor))?;
            library.call("nvrtcGetNumSupportedArchs", |get: One| get(&mut count))?;
            let mut architectures = vec![0; count as usize];
            library.call("nvrtcGetSupportedArchs", |get: One| get(architectures.as_mut_ptr()))?;
            architectures
        };
        // NVRTC opens this by name when it first compiles, which fails outside the library path unless it is loaded.
        let _ = Library::open(&path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}")));
        let architectures = architectures.into_iter().map(|architecture| architecture as u32).collect();
        Ok(Self { library, version: (major as u32, minor as u32), architectures })
    }

    pub fn version(&self) -> (u32, u32) {
        self.version
    }

    /// The best target for a card and its driver (1000·major + 10·minor), or why there is none.
    pub fn target_for(&self, architecture: u32, driver: u32) -> Result<Target, String> {
        let (major, minor) = self.version;
        let nearest = self.architectures.iter().copied().filter(|&known| known <= architecture).max();
        match nearest {
            _ if major < 12 => Err(format!("NVRTC {major}.{minor} is older than 12.0")),
            _ if major > driver / 1000 => Err(format!("NVRTC {major}.{minor} is newer than the driver")),
            Some(known) if known == architecture => Ok(Target::Cubin(known)),
            Some(known) if 1000 * major + 10 * minor <= driver => Ok(Target::Ptx(known)),
            _ => Err(format!("NVRTC {major}.{minor} cannot compile for sm_{architecture}")),
        }
    }

    /// Everything that `compile`'s output depends on.
    pub fn fingerprint(&self, source: &str, target: Target) -> String {
        format!("NVRTC {:?} {target:?} {OPTIONS:?}\n{PRELUDE}{source}", self.version)
    }

    pub fn compile(&self, source: &str, target: Target) -> Result<Compiled> {
        let (architecture, output) = match target {
            Target::Cubin(number) => (format!("--gpu-architecture=sm_{number}"), "CUBIN"),
            Target::Ptx(number) => (format!("--gpu-architecture=compute_{number}"), "PTX"),
        };
        let options = [&OPTIONS[..], &[&architecture]].concat();
        let dialect = Dialect { name: "NVRTC", prefix: "nvrtc", output };
        // SAFETY: the library has answered as NVRTC.
        unsafe { dialect.compile(&self.library, &format!("{PRELUDE}{source}"), &options) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles_with_no_warning_and_no_spill() {
        for (architecture, every_variant) in [(80, false), (90, true)] {
            let (nvrtc, target) = crate::locate::find_compiler(architecture, u32::MAX).unwrap();
            for (name, source) in molkern_gpu::sample_sources(every_variant) {
                let Compiled { image, log } =
                    nvrtc.compile(&source, target).unwrap_or_else(|error| panic!("{name}: {error}"));
                println!("{name} for {target:?}\n{log}");
                assert!(image.starts_with(b"\x7fELF"), "{name}");
                assert!(!log.contains("warning"), "{name}: {log}");
                let spills: Vec<_> = log.lines().filter(|line| line.contains("spill stores")).collect();
                assert!(
                    !spills.is_empty() && spills.iter().all(|line| line.contains(" 0 bytes spill stores")),
                    "{name}: {log}"
                );
            }
        }
    }
}
