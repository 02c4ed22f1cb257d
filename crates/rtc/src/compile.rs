//! The interface that NVRTC and hipRTC have in common.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use molkern_core::{Error, Result};

use crate::Library;

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// How one compiler names its functions.
pub struct Dialect {
    /// For people, such as `"NVRTC"`.
    pub name: &'static str,
    /// What its functions start with, such as `"nvrtc"`.
    pub prefix: &'static str,
    /// What to fetch, such as `"CUBIN"` for `nvrtcGetCUBIN`.
    pub output: &'static str,
}

/// A compiler's output.
pub struct Compiled {
    /// What the driver loads.
    pub image: Vec<u8>,
    /// Warnings, and whatever the options asked for.
    pub log: String,
}

impl Dialect {
    /// Compiles a self-contained source.
    ///
    /// # Safety
    /// `library` is the compiler that `self` describes.
    pub unsafe fn compile(&self, library: &Library, source: &str, options: &[&str]) -> Result<Compiled> {
        let c_string = |text: &str| CString::new(text).map_err(|error| Error::device(error.to_string()));
        let source = c_string(source)?;
        let options = options.iter().copied().map(c_string).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let named = |function: &str| format!("{}{function}", self.prefix);
        let (mut program, file) = (null_mut(), c"prelude.cu".as_ptr());
        // SAFETY: the signatures are those of nvrtc.h and hiprtc.h, the strings outlive the calls, and the program is
        // destroyed last.
        let (log, image) = unsafe {
            let create = |create: Create| create(&mut program, source.as_ptr(), file, 0, null(), null());
            library.call(&named("CreateProgram"), create).map_err(Error::device)?;
            let run = |run: Compile| run(program, options.len() as c_int, options.as_ptr());
            let status = library.call(&named("CompileProgram"), run);
            let log = fetch(library, program, &named("GetProgramLog"));
            let image = status.and_then(|()| fetch(library, program, &named(&format!("Get{}", self.output))));
            library.call(&named("DestroyProgram"), |destroy: Destroy| destroy(&mut program)).map_err(Error::device)?;
            (log, image)
        };
        let log = String::from_utf8_lossy(&log.map_err(Error::device)?).trim_end_matches('\0').to_owned();
        let failure = |reason| Error::device(format!("{} could not compile a kernel ({reason}):\n{log}", self.name));
        Ok(Compiled { image: image.map_err(failure)?, log })
    }
}

/// # Safety
/// `program` is live, and `getter` has a sibling that ends in `Size`.
unsafe fn fetch(library: &Library, program: Program, getter: &str) -> Result<Vec<u8>, String> {
    let mut size = 0;
    // SAFETY: all getters have these two signatures, and the buffer has room for the size asked for.
    unsafe {
        library.call(&format!("{getter}Size"), |get: GetSize| get(program, &mut size))?;
        // hipRTC does not count a terminator in the size of a log.
        let mut bytes = vec![0; size + 1];
        library.call(getter, |get: GetBytes| get(program, bytes.as_mut_ptr()))?;
        bytes.truncate(size);
        Ok(bytes)
    }
}
