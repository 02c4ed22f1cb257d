//! NVRTC, loaded by path. cudarc's own loader looks only for the major version that it was built for.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;
use molkern_core::{Error, Result};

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

type Program = *mut c_void;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// What to compile for, as 10·major + minor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// Machine code.
    Cubin(u32),
    /// PTX, which the driver finishes, for a card newer than the compiler.
    Ptx(u32),
}

pub struct Compiled {
    pub image: Vec<u8>,
    /// Warnings, and each kernel's registers and spills.
    #[cfg_attr(not(test), expect(dead_code))]
    pub log: String,
}

pub struct Nvrtc {
    library: Library,
    _builtins: Option<Library>,
    version: (u32, u32),
    architectures: Vec<u32>,
}

impl Nvrtc {
    /// `path` is a file, or a name for the system's loader.
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: NVRTC's initialisers have no requirements.
        let open = |path: &Path| unsafe { Library::new(path) };
        let cause =
            |error: libloading::Error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        let library = open(path).map_err(|error| Error::device(cause(error)))?;
        let mut nvrtc = Self { library, _builtins: None, version: (0, 0), architectures: Vec::new() };
        type Two = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        type One = unsafe extern "C" fn(*mut c_int) -> c_int;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the signatures are those of nvrtc.h, and the array has the length that NVRTC asked for.
        let architectures = unsafe {
            nvrtc.call("nvrtcVersion", |version: Two| version(&mut major, &mut minor))?;
            nvrtc.call("nvrtcGetNumSupportedArchs", |get: One| get(&mut count))?;
            let mut architectures = vec![0; count as usize];
            nvrtc.call("nvrtcGetSupportedArchs", |get: One| get(architectures.as_mut_ptr()))?;
            architectures
        };
        nvrtc.version = (major as u32, minor as u32);
        nvrtc.architectures = architectures.into_iter().map(|architecture| architecture as u32).collect();
        // NVRTC opens this by name when it first compiles, which fails outside the library path unless it is loaded.
        nvrtc._builtins = open(&path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"))).ok();
        Ok(nvrtc)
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
        format!("{:?} {target:?} {OPTIONS:?}\n{PRELUDE}{source}", self.version)
    }

    pub fn compile(&self, source: &str, target: Target) -> Result<Compiled> {
        type Names = *const *const c_char;
        type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Names, Names) -> c_int;
        type Compile = unsafe extern "C" fn(Program, c_int, Names) -> c_int;
        type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

        let (architecture, output) = match target {
            Target::Cubin(number) => (format!("--gpu-architecture=sm_{number}"), "nvrtcGetCUBIN"),
            Target::Ptx(number) => (format!("--gpu-architecture=compute_{number}"), "nvrtcGetPTX"),
        };
        let c_string = |text: &str| CString::new(text).map_err(|error| Error::device(error.to_string()));
        let source = c_string(&format!("{PRELUDE}{source}"))?;
        let options = OPTIONS.into_iter().chain([&*architecture]).map(c_string).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, name) = (null_mut(), c"prelude.cuh".as_ptr());
        // SAFETY: the signatures are those of nvrtc.h, the strings outlive the calls, and the program is destroyed last.
        let (status, log, image) = unsafe {
            self.call("nvrtcCreateProgram", |create: Create| {
                create(&mut program, source.as_ptr(), name, 0, null(), null())
            })?;
            let status =
                self.call("nvrtcCompileProgram", |run: Compile| run(program, options.len() as c_int, options.as_ptr()));
            let outputs = (status, self.output(program, "nvrtcGetProgramLog"), self.output(program, output));
            self.call("nvrtcDestroyProgram", |destroy: Destroy| destroy(&mut program))?;
            outputs
        };
        let log = String::from_utf8_lossy(&log?).trim_end_matches('\0').to_owned();
        status.map_err(|_| Error::device(format!("NVRTC could not compile a kernel:\n{log}")))?;
        Ok(Compiled { image: image?, log })
    }

    /// # Safety
    /// `program` is live, and `getter` has a sibling that ends in `Size`.
    unsafe fn output(&self, program: Program, getter: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: all of NVRTC's getters have these two signatures, and the buffer has the size asked for.
        unsafe {
            self.call(&format!("{getter}Size"), |get: GetSize| get(program, &mut size))?;
            let mut bytes = vec![0; size];
            self.call(getter, |get: GetBytes| get(program, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    /// # Safety
    /// `Function` is the type of the symbol `name`.
    unsafe fn call<Function: Copy>(&self, name: &str, run: impl FnOnce(Function) -> c_int) -> Result<()> {
        // SAFETY: the caller vouches for the type.
        let function = unsafe { self.library.get::<Function>(name) };
        match run(*function.map_err(|error| Error::device(format!("{name}: {error}")))?) {
            0 => Ok(()),
            status => Err(Error::device(format!("{name} failed with status {status}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles_with_no_warning_and_no_spill() {
        for architecture in [80, 90] {
            let (nvrtc, target) = crate::locate::find_compiler(architecture, u32::MAX).unwrap();
            for (name, source) in molkern_gpu::sample_sources() {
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
