//! Finds NVRTC, which the driver does not ship.

use std::path::PathBuf;

use molkern_rtc::locate::{Places, offered, variable};

use crate::nvrtc::{Nvrtc, Target};

/// The oldest architecture that the kernels compile for.
const OLDEST_ARCHITECTURE: u32 = 70;
/// Newest first.
const FILE_NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};
const PLACES: Places = Places {
    variables: &["CUDA_HOME", "CUDA_PATH"],
    usual: &["/usr/local/cuda", "/opt/cuda"],
    folders: &[
        "lib64",
        "lib",
        "bin",
        "bin/x64",
        "lib/python3*/*-packages/nvidia/*/lib",
        "Lib/site-packages/nvidia/*/bin",
    ],
};

/// The first NVRTC that suits a card and its driver. The error says what was wrong, and how to install one.
pub fn find_compiler(architecture: u32, driver: u32) -> Result<(Nvrtc, Target), String> {
    if architecture < OLDEST_ARCHITECTURE {
        return Err(format!("the card is sm_{architecture}, but sm_{OLDEST_ARCHITECTURE} or later is needed"));
    }
    let with_target = |nvrtc: Nvrtc| nvrtc.target_for(architecture, driver).map(|target| (nvrtc, target));
    if let Some(path) = variable("MOLKERN_NVRTC") {
        return Nvrtc::load(&path).and_then(with_target).map_err(|reason| format!("MOLKERN_NVRTC: {reason}"));
    }
    let mut reason = "NVRTC, which compiles the kernels, was not found".to_owned();
    let on_library_path = FILE_NAMES.iter().map(PathBuf::from);
    let candidates = offered(FILE_NAMES).into_iter().chain(on_library_path).chain(PLACES.files(FILE_NAMES));
    for nvrtc in candidates.filter_map(|path| Nvrtc::load(&path).ok()) {
        match with_target(nvrtc) {
            Ok(found) => return Ok(found),
            Err(unsuitable) => reason = unsuitable,
        }
    }
    // NVRTC 13 has dropped the architectures before sm_75.
    let package =
        if driver >= 13_000 && architecture >= 75 { "'nvidia-cuda-nvrtc==13.*'" } else { "nvidia-cuda-nvrtc-cu12" };
    Err(format!(
        "{reason}; run `pip install {package}`, install the CUDA toolkit, or set MOLKERN_NVRTC to the library's path"
    ))
}
