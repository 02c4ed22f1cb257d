//! Compiles with the real hipRTC, and reads the code objects with LLVM's tools.

use std::process::Command;

use molkern_rtc::Compiled;

use crate::hiprtc::Hiprtc;
use crate::rocm::Rocm;

const SHARED_MEMORY_LIMIT: u32 = 65_536;

/// Each probe, and the floating-point instructions that it must and must not have.
const PROBES: &[(&str, &[&str], &[&str])] = &[
    ("unfused_f32", &["v_mul_f32", "v_add_f32"], &["fma", "mad_f", "mac"]),
    ("unfused_f64", &["v_mul_f64", "v_add_f64"], &["fma"]),
    ("fused_f32", &["v_fma"], &["v_mul_f", "v_add_f"]),
    ("fused_f64", &["v_fma"], &["v_mul_f", "v_add_f"]),
    ("divide_f32", &["v_div_scale_f32", "v_div_fmas_f32", "v_div_fixup_f32"], &["denorm_mode", "setreg"]),
    ("divide_f64", &["v_div_scale_f64", "v_div_fmas_f64", "v_div_fixup_f64"], &[]),
    ("invert_f32", &["v_div_fixup_f32"], &[]),
    // The hardware's roots are approximate. Residuals, taken with FMA, correct them.
    ("root_f32", &["v_sqrt_f32", "v_fma_f32", "v_cmp_class_f32"], &[]),
    ("root_f64", &["v_rsq_f64", "v_fma_f64", "v_cmp_class_f64"], &["v_sqrt_f64"]),
    ("round_f32", &["v_rndne_f32"], &[]),
    ("round_f32_wide", &["v_rndne_f32"], &[]),
    ("round_f64", &["v_rndne_f64"], &[]),
];

fn compiler_for(architecture: &str) -> Hiprtc {
    Hiprtc::new(Rocm::get().unwrap(), architecture).unwrap()
}

struct CodeObject(tempfile::NamedTempFile);

impl CodeObject {
    fn new(hiprtc: &Hiprtc, name: &str, source: &str) -> Self {
        let Compiled { image, log } = hiprtc.compile(source).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(log.is_empty(), "{name}: {log}");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, image).unwrap();
        Self(file)
    }

    fn read_with(&self, tool: &str, options: &[&str]) -> String {
        let output = Command::new(tool).args(options).arg(self.0.path()).output();
        let output = output.unwrap_or_else(|error| panic!("{tool} 19 or later should be on PATH: {error}"));
        assert!(output.status.success(), "{tool}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Each kernel's part of the metadata, in YAML.
    fn kernels(&self) -> Vec<String> {
        let notes = self.read_with("llvm-readelf", &["--notes"]);
        let kernels: Vec<_> =
            notes.split("\n  - ").filter(|part| part.contains(".symbol:")).map(String::from).collect();
        assert!(!kernels.is_empty(), "{notes}");
        kernels
    }

    /// Every kernel must start out rounding to nearest even, and keeping subnormals in and out.
    fn check_float_modes(&self) {
        let (image, symbols) = (std::fs::read(&self.0).unwrap(), self.read_with("llvm-nm", &["--dynamic"]));
        let descriptors: Vec<_> = symbols.lines().filter(|line| line.ends_with(".kd")).collect();
        assert_eq!(descriptors.len(), self.kernels().len(), "{symbols}");
        for descriptor in descriptors {
            // The first segment's addresses are offsets in the file. In COMPUTE_PGM_RSRC1, bits 12 to 15 are the
            // rounding modes, and 16 to 19 those of subnormals.
            let at = usize::from_str_radix(&descriptor[..16], 16).unwrap() + 48;
            let resources = u32::from_le_bytes(*image[at..].first_chunk().unwrap());
            assert_eq!(resources >> 12 & 0xff, 0xf0, "{descriptor}");
        }
    }
}

/// The first value of a key.
fn value<'a>(metadata: &'a str, key: &str) -> &'a str {
    let (_, rest) = metadata.split_once(&format!(" .{key}:")).unwrap_or_else(|| panic!("no {key} in {metadata}"));
    rest.split_whitespace().next().unwrap()
}

/// Scalar registers spill into lanes of a vector register, not to memory. Only kernels that an ordinary step of forces
/// does not run may do even that.
fn may_spill_scalars(kernel: &str) -> bool {
    ["wide_", "share_"].iter().any(|start| kernel.starts_with(start))
        || ["_totals", "_energies", "_virials"].iter().any(|end| kernel.ends_with(end))
}

fn check_probes(hiprtc: &Hiprtc) {
    let code = CodeObject::new(hiprtc, "the probes", include_str!("probes.cu"));
    code.check_float_modes();
    for (probe, needed, barred) in PROBES {
        let listing = code.read_with("llvm-objdump", &[&format!("--disassemble-symbols={probe}")]);
        let (_, body) = listing.split_once(&format!("<{probe}>:")).unwrap();
        assert!(needed.iter().all(|instruction| body.contains(instruction)), "{listing}");
        assert!(!barred.iter().any(|instruction| body.contains(instruction)), "{listing}");
    }
}

fn check_kernels(architecture: &str, lanes: u32, every_variant: bool) {
    let hiprtc = compiler_for(architecture);
    check_probes(&hiprtc);
    let mut faults = Vec::new();
    for (name, source) in molkern_gpu::sample_sources(every_variant) {
        println!("{name} for {architecture}");
        let code = CodeObject::new(&hiprtc, &name, &source);
        code.check_float_modes();
        for metadata in code.kernels() {
            let kernel = value(&metadata, "symbol").trim_end_matches(".kd");
            let number = |key| value(&metadata, key).parse::<u32>().unwrap();
            let [vectors, shared, scratch] =
                ["vgpr_count", "group_segment_fixed_size", "private_segment_fixed_size"].map(number);
            let [vector_spills, scalar_spills] = ["vgpr_spill_count", "sgpr_spill_count"].map(number);
            let line = format!(
                "{kernel}: {vectors} vector registers, {shared} bytes shared, {scratch} of scratch, \
                 {vector_spills} vector and {scalar_spills} scalar spills"
            );
            println!("    {line}");
            assert_eq!(number("wavefront_size"), lanes, "{kernel}");
            assert_eq!(value(&metadata, "uses_dynamic_stack"), "false", "{kernel}");
            // `KERNEL` reads its parameter from the start of the arguments.
            assert_eq!((number("offset"), value(&metadata, "value_kind")), (0, "by_value"), "{kernel}");
            let spills = scratch > 0 || vector_spills > 0 || (scalar_spills > 0 && !may_spill_scalars(kernel));
            if spills || shared > SHARED_MEMORY_LIMIT {
                faults.push(format!("{name}, {line}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

macro_rules! architectures {
    ($($test:ident: $name:literal, $lanes:literal, $every_variant:literal;)*) => {$(
        #[test]
        #[ignore = "needs ROCm and LLVM's tools, but no GPU"]
        fn $test() {
            check_kernels($name, $lanes, $every_variant);
        }
    )*};
}

// The names are as the cards report them. To save a minute, the newer of each width gets one variant of each file.
architectures! {
    gfx90a: "gfx90a:sramecc+:xnack-", 64, true;
    gfx942: "gfx942:sramecc+:xnack-", 64, false;
    gfx1100: "gfx1100", 32, true;
    gfx1201: "gfx1201", 32, false;
}

#[test]
#[ignore = "needs ROCm, but no GPU"]
fn what_hiprtc_cannot_compile_is_an_error() {
    for architecture in ["gfx9999", "gfx1100:xnack+", "gfx90a:unheard+", ""] {
        let reason = Hiprtc::new(Rocm::get().unwrap(), architecture).err().unwrap();
        assert!(reason.contains(&format!("cannot compile for {architecture:?}")), "{reason}");
    }
    let greedy = "KERNEL(k, 64, uint2) { SHARED u32 a[16385]; a[args.x] = 1; block_sync(); *(u32*)8 = a[args.y]; }";
    let error = compiler_for("gfx90a").compile(greedy).err().unwrap().to_string();
    assert!(error.contains(&format!("exceeds limit ({SHARED_MEMORY_LIMIT})")), "{error}");
}

#[test]
#[ignore = "needs the libraries of validation/hip/on-nvidia in MOLKERN_HIP, but no GPU"]
fn sm_90() {
    let hiprtc = compiler_for("sm_90");
    for (name, source) in molkern_gpu::sample_sources(true) {
        let Compiled { image, log } = hiprtc.compile(&source).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(log.is_empty(), "{name}: {log}");
        assert!(String::from_utf8_lossy(&image).contains(".visible .entry"), "{name}");
    }
}
