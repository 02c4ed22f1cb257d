//! Holds the table of `api.rs` to AMD's headers.

use std::fmt::Write;
use std::mem::offset_of;
use std::process::Command;

use crate::api::{CONSTANTS, SIGNATURES, hipDeviceProp_tR0600, hipError_t, hipMemcpyKind};

fn in_c(rust: &str) -> String {
    match rust.split_once(' ') {
        Some(("*mut", target)) => format!("{}*", in_c(target)),
        Some(("*const", target)) => format!("{} const*", in_c(target)),
        _ => match rust {
            "c_uint" => "unsigned",
            "usize" => "size_t",
            "f32" => "float",
            _ => rust.trim_start_matches("c_"),
        }
        .into(),
    }
}

/// Conditions in C.
fn claims() -> Vec<String> {
    let mut claims: Vec<_> = CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}u")).collect();
    for (name, parameters, result) in SIGNATURES {
        let parameters: Vec<_> = parameters.iter().map(|parameter| in_c(parameter)).collect();
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        claims.push(format!("__builtin_types_compatible_p(__typeof__({name}), {}({parameters}))", in_c(result)));
    }
    for handle in ["hipStream_t", "hipEvent_t", "hipModule_t", "hipFunction_t"] {
        claims.push(format!("sizeof({handle}) == sizeof(void*)"));
    }
    claims.push(format!("sizeof(hipError_t) == {}", size_of::<hipError_t>()));
    claims.push(format!("sizeof(hipMemcpyKind) == {}", size_of::<hipMemcpyKind>()));
    claims.push(format!("sizeof(hipDeviceProp_tR0600) == {}", size_of::<hipDeviceProp_tR0600>()));
    claims.push(format!("_Alignof(hipDeviceProp_tR0600) == {}", align_of::<hipDeviceProp_tR0600>()));
    macro_rules! fields {
        ($($field:ident),*) => {$(
            add_field(&mut claims, stringify!($field), offset_of!(hipDeviceProp_tR0600, $field), |all| &all.$field);
        )*};
    }
    fields!(name, totalGlobalMem, warpSize, multiProcessorCount, gcnArchName);
    claims
}

fn add_field<T>(claims: &mut Vec<String>, field: &str, offset: usize, _: fn(&hipDeviceProp_tR0600) -> &T) {
    claims.push(format!("__builtin_offsetof(hipDeviceProp_tR0600, {field}) == {offset}"));
    claims.push(format!("sizeof(((hipDeviceProp_tR0600*)0)->{field}) == {}", size_of::<T>()));
}

fn check(claims: &[String]) -> Result<(), String> {
    let root = std::env::var("HIP_PATH").expect("HIP_PATH should name a folder that holds include/hip");
    let mut source = "#define __HIP_PLATFORM_AMD__\n#include <hip/hip_runtime_api.h>\n".to_owned();
    for claim in claims {
        writeln!(source, "_Static_assert({claim}, {claim:?});").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    std::fs::write(&file, source).unwrap();
    let output = Command::new("cc").args(["-fsyntax-only", &format!("-I{root}/include")]).arg(file.path()).output();
    let output = output.unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

#[test]
#[ignore = "needs HIP's headers in HIP_PATH, but no GPU"]
fn declarations_match_the_headers() {
    let claims = claims();
    check(&claims).unwrap_or_else(|errors| panic!("{errors}"));
    let wrong: Vec<_> = claims.iter().map(|claim| claim.replace("size_t", "int")).collect();
    assert!(check(&wrong).is_err_and(|errors| errors.contains("hipMalloc")), "a wrong parameter went unnoticed");
}
