//! Compiles kernel sources into shared libraries, which are kept on disk.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, io};

use molkern_core::{Error, Result};
use sha2::{Digest, Sha256};

const PRELUDE: &str = concat!(
    include_str!("fibers.hpp"),
    include_str!("wave.hpp"),
    "namespace amd {\n",
    include_str!("../../../kernels/hip/groups.cuh"),
    "}\n",
    include_str!("prelude.hpp"),
);
const FLAGS: &str = "-std=c++17 -shared -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-strict-aliasing \
                     -fno-math-errno -ffp-contract=off -Wall -Wextra -Werror=return-type";
/// With the checks, compiling at -O1 takes twice as long, and longer than the tests run.
const SANITIZER_FLAGS: &str = "-Og -g1 -DEMULATOR_SANITIZED -fsanitize=address,alignment,bounds \
                               -fno-sanitize-recover=all --param=asan-use-after-return=0";

/// The host's C++ compiler: `$CXX`, or else g++.
pub fn compiler() -> Command {
    let mut command = Command::new(env::var_os("CXX").unwrap_or_else(|| OsString::from("g++")));
    command.env_remove("LD_PRELOAD");
    command
}

/// The compiler's version, or why there is none.
pub fn compiler_version() -> Result<&'static str> {
    static VERSION: LazyLock<Result<String>> = LazyLock::new(|| {
        let output = compiler().arg("--version").output().map_err(|error| {
            Error::unavailable("emulator", format!("it needs g++, or a C++17 compiler named by CXX ({error})"))
        })?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    });
    VERSION.as_deref().map_err(Clone::clone)
}

/// Whether AddressSanitizer's library is preloaded. Kernels are then compiled with its checks.
pub fn sanitized() -> bool {
    env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("asan"))
}

fn flags() -> Vec<&'static str> {
    let mut flags: Vec<_> = FLAGS.split_whitespace().collect();
    flags.extend(if sanitized() { SANITIZER_FLAGS } else { "-O2" }.split_whitespace());
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        flags.push("-mfma");
    }
    flags
}

fn cache_failure(error: io::Error) -> Error {
    Error::device(format!("the emulator cannot write its cache, which MOLKERN_EMULATOR_CACHE can move: {error}"))
}

fn cache_folder() -> io::Result<PathBuf> {
    let folder = match env::var_os("MOLKERN_EMULATOR_CACHE") {
        Some(folder) => std::path::absolute(folder)?,
        None => env::current_exe()?.with_file_name("emulator-cache"),
    };
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Makes `path` unless it exists. Other processes see either no file or the whole one.
fn create_once(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    let scratch = tempfile::tempdir_in(path.parent().unwrap_or(path)).map_err(cache_failure)?;
    let draft = scratch.path().join("draft");
    write(&draft)?;
    fs::rename(&draft, path).map_err(cache_failure)
}

/// The path of a library of `source`. Each `copy` is a file of its own, so that it loads with its own statics.
pub fn library(source: &str, copy: usize) -> Result<PathBuf> {
    let flags = flags();
    let digest = Sha256::digest([compiler_version()?, &flags.join(" "), PRELUDE, source].join("\0"));
    let stem = cache_folder().map_err(cache_failure)?.join(&format!("{digest:x}")[..32]);
    let (text, original) = (stem.with_extension("cpp"), stem.with_extension("0.so"));
    create_once(&text, |draft| fs::write(draft, [PRELUDE, source].concat()).map_err(cache_failure))?;
    create_once(&original, |draft| {
        let output = compiler().args(&flags).arg(&text).arg("-o").arg(draft).output();
        let output = output.map_err(|error| Error::device(format!("the C++ compiler did not start: {error}")))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(Error::device(format!("{} does not compile:\n{messages}", text.display())));
        }
        eprint!("{messages}");
        Ok(())
    })?;
    let path = stem.with_extension(format!("{copy}.so"));
    create_once(&path, |draft| fs::copy(&original, draft).map(drop).map_err(cache_failure))?;
    Ok(path)
}
