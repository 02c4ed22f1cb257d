//! Finds NVRTC, which the driver does not ship.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use molkern_core::Error;

use crate::nvrtc::{Nvrtc, Target};

/// The oldest architecture that the kernels compile for.
const OLDEST_ARCHITECTURE: u32 = 70;
/// Newest first.
const FILE_NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

/// The first NVRTC that suits a card and its driver. The error says what was wrong, and how to install one.
pub fn find_compiler(architecture: u32, driver: u32) -> Result<(&'static Nvrtc, Target), String> {
    if architecture < OLDEST_ARCHITECTURE {
        return Err(format!("the card is sm_{architecture}, but sm_{OLDEST_ARCHITECTURE} or later is needed"));
    }
    let with_target = |nvrtc: &'static Nvrtc| Ok((nvrtc, nvrtc.target_for(architecture, driver)?));
    if let Some(path) = env::var_os("MOLKERN_NVRTC").filter(|path| !path.is_empty()) {
        return load_once(path.as_ref()).and_then(with_target).map_err(|reason| format!("MOLKERN_NVRTC: {reason}"));
    }
    let mut reason = "NVRTC, which compiles the kernels, was not found".to_owned();
    for nvrtc in candidates().filter_map(|path| load_once(&path).ok()) {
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

/// A library stays loaded: it is large, and devices come and go.
fn load_once(path: &Path) -> Result<&'static Nvrtc, String> {
    static LOADED: Mutex<Vec<(PathBuf, &'static Nvrtc)>> = Mutex::new(Vec::new());
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, nvrtc)) = loaded.iter().find(|(known, _)| known == path) {
        return Ok(nvrtc);
    }
    let describe = |error| match error {
        Error::Device { reason, .. } => reason,
        other => other.to_string(),
    };
    let nvrtc = Box::leak(Box::new(Nvrtc::load(path).map_err(describe)?));
    loaded.push((path.into(), nvrtc));
    Ok(nvrtc)
}

/// The system's library path, then toolkits, conda environments and Python environments.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let on_path: Vec<PathBuf> = env::var_os("PATH").map(|path| env::split_paths(&path).collect()).unwrap_or_default();
    let above_programs = on_path.into_iter().filter_map(|folder| Some(folder.parent()?.to_owned()));
    let usual = ["/usr/local/cuda", "/opt/cuda"]
        .map(PathBuf::from)
        .into_iter()
        .chain(env::home_dir().map(|home| home.join(".local")));
    // A relative prefix would load a library from wherever the program happens to run.
    let prefixes = named.chain(above_programs).chain(usual).filter(|prefix| prefix.is_absolute());
    FILE_NAMES.iter().map(PathBuf::from).chain(prefixes.flat_map(|prefix| libraries_under(&prefix)))
}

fn libraries_under(prefix: &Path) -> Vec<PathBuf> {
    const FOLDERS: [&str; 6] =
        ["lib64", "lib", "bin", "bin/x64", "lib/python3*/*-packages/nvidia/*/lib", "Lib/site-packages/nvidia/*/bin"];
    let prefix = glob::Pattern::escape(&prefix.to_string_lossy());
    let patterns = FOLDERS.iter().flat_map(|folder| FILE_NAMES.iter().map(move |name| (folder, name)));
    patterns
        .filter_map(|(folder, name)| glob::glob(&format!("{prefix}/{folder}/{name}")).ok())
        .flatten()
        .flatten()
        .collect()
}
