//! Finds ROCm and starts it.

use std::fmt;
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::OnceLock;

use molkern_rtc::Library;
use molkern_rtc::locate::{self, Places};

use crate::api::{Api, create, hipSuccess};

/// The table needs 6.0, but conda-forge's hipRTC 6.0 and 6.1 end the process. Later versions add new names for new layouts.
const OLDEST: Version = Version(60_200_000);
const RUNTIME: &str = "libamdhip64.so";
const PLACES: Places = Places {
    variables: &["ROCM_PATH", "HIP_PATH"],
    usual: &["/opt/rocm", "/opt/rocm-[7-9]*", "/opt/rocm-6.[2-9]*", "/opt/rocm-*"],
    folders: &["lib", "lib64"],
};

/// In HIP's numbering: 10⁷·major + 10⁵·minor + build.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Version(pub i32);

impl Version {
    pub fn major(self) -> i32 {
        self.0 / 10_000_000
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major(), self.0 / 100_000 % 100)
    }
}

/// The process's one HIP runtime. Errors are the reasons why it cannot be used.
pub struct Rocm {
    pub api: Api,
    pub version: Version,
    /// Of the runtime's library. It is empty if the system's loader found that.
    folder: PathBuf,
}

impl Rocm {
    pub fn get() -> Result<&'static Self, String> {
        static ROCM: OnceLock<Result<Rocm, String>> = OnceLock::new();
        ROCM.get_or_init(Self::find).as_ref().map_err(Clone::clone)
    }

    #[cfg(feature = "hip-sys")]
    fn find() -> Result<Self, String> {
        Self::new(Api::linked(), PathBuf::new())
    }

    #[cfg(not(feature = "hip-sys"))]
    fn find() -> Result<Self, String> {
        const NAMES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", RUNTIME];
        if let Some(path) = locate::variable("MOLKERN_HIP") {
            return Library::open(&path).and_then(Self::in_library).map_err(|reason| format!("MOLKERN_HIP: {reason}"));
        }
        let mut reason = "ROCm was not found (libamdhip64 is not on the library path)".to_owned();
        // A process must not get a second runtime. So one that is loaded goes first, and the first that loads is final:
        // if it is refused, its own libraries stay, and would serve the next.
        let preferred = locate::loaded(RUNTIME).into_iter().chain(PLACES.named_files(&NAMES));
        for path in preferred.chain(NAMES.map(PathBuf::from)).chain(PLACES.files(&NAMES)) {
            match Library::open(&path).map(Self::in_library) {
                Ok(Ok(rocm)) => return Ok(rocm),
                Ok(Err(unsuitable)) => {
                    reason = format!("{}: {unsuitable}", locate::loaded(RUNTIME).unwrap_or(path).display());
                    break;
                }
                Err(_) if path.is_relative() => {}
                Err(unloadable) => reason = unloadable,
            }
        }
        Err(format!("{reason}; install ROCm {OLDEST} or later, and set ROCM_PATH unless it is in /opt/rocm"))
    }

    #[cfg(not(feature = "hip-sys"))]
    fn in_library(library: Library) -> Result<Self, String> {
        let folder = library.path().parent().map(PathBuf::from).unwrap_or_default();
        Self::new(Api::load(&library).map_err(|missing| format!("not HIP {OLDEST} or later: {missing}"))?, folder)
    }

    fn new(api: Api, folder: PathBuf) -> Result<Self, String> {
        // SAFETY: it takes only the result's address.
        let version = Version(create!(api.hipRuntimeGetVersion(_)).map_err(|error| error.to_string())?);
        if version < OLDEST {
            return Err(format!("HIP {version} is too old: {OLDEST} or later is needed"));
        }
        Ok(Self { api, version, folder })
    }

    /// The version and the file, since a machine often has several.
    pub fn describe(&self) -> String {
        let file = locate::loaded(RUNTIME).map(|file| format!(" ({})", file.display()));
        format!("HIP {}{}", self.version, file.unwrap_or_default())
    }

    /// Loads another of ROCm's libraries, from beside the runtime if it is there.
    pub fn sibling(&self, stem: &str, major: i32) -> Result<Library, String> {
        let names = [&*format!("{stem}.so.{major}"), &*format!("{stem}.so")];
        let elsewhere = PLACES.files(&names[..1]).into_iter().chain([names[0].into()]);
        let mut others = [self.folder.join(names[1])].into_iter().chain(elsewhere);
        Library::open(&self.folder.join(names[0])).or_else(|reason| {
            let found = others.find_map(|path| Library::open(&path).ok());
            found.ok_or(format!("{stem}, which compiles the kernels, was not found ({reason})"))
        })
    }

    /// Starts the runtime.
    pub fn device_count(&self) -> Result<usize, String> {
        let api = &self.api;
        let no_device = |cause: String| format!("{} found no usable device: {cause}{}", self.describe(), hint());
        // SAFETY: its flags must be zero.
        let status = unsafe { (api.hipInit)(0) };
        if status != hipSuccess {
            return Err(no_device(api.describe(status)));
        }
        // SAFETY: it takes only the result's address.
        match create!(api.hipGetDeviceCount(_)).map_err(|error| no_device(error.to_string()))? {
            ..=0 => Err(no_device("it counts none".into())),
            count => Ok(count as usize),
        }
    }
}

/// The two usual causes of a missing device.
fn hint() -> &'static str {
    match File::options().read(true).write(true).open("/dev/kfd").map_err(|error| error.kind()) {
        Err(ErrorKind::NotFound) => "; /dev/kfd is missing, so the amdgpu driver is not loaded or not passed through",
        Err(ErrorKind::PermissionDenied) => "; this user may not open /dev/kfd, which usually takes the `render` group",
        _ => "",
    }
}
