// HIP on NVIDIA has the same source interface as ROCm, but not quite the same binary one. These five functions bridge
// the differences; `build` exports all others as AMD wrote them. This file is compiled with ROCm's own headers.

#include <hip/hip_runtime_api.h>

#include <hip/hip_deprecated.h>
#include <hip/hiprtc.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

extern "C" {
hipError_t nvidia_hipGetDeviceProperties(hipDeviceProp_tR0000*, int);
decltype(hiprtcCreateProgram) nvidia_hiprtcCreateProgram;
decltype(hiprtcCompileProgram) nvidia_hiprtcCompileProgram;
hipError_t nvidia_hipHostMalloc(void**, size_t, unsigned);
}

static_assert(HIP_VERSION_MAJOR == 6, "these definitions follow the headers of HIP 6");

// That of the interface, in place of CUDA's.
hipError_t hipRuntimeGetVersion(int* version) {
    *version = HIP_VERSION;
    return hipSuccess;
}

// The NVIDIA half fills the layout from before ROCm 6, and names no architecture.
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int device) {
    hipDeviceProp_tR0000 old = {};
    hipError_t status = nvidia_hipGetDeviceProperties(&old, device);
    *properties = {};
    std::memcpy(properties->name, old.name, sizeof old.name);
    std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "sm_%d%d", old.major, old.minor);
    properties->totalGlobalMem = old.totalGlobalMem;
    properties->warpSize = old.warpSize;
    properties->multiProcessorCount = old.multiProcessorCount;
    return status;
}

// The NVIDIA half defines this flag as zero, since CUDA's pinned memory is always coherent.
hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned flags) {
    return nvidia_hipHostMalloc(memory, bytes, flags & ~hipHostMallocCoherent);
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* name, int headers,
                                 const char** texts, const char** names) {
    std::string whole =
#include "builtins.inc"
        ;
    return nvidia_hiprtcCreateProgram(program, (whole + source).c_str(), name, headers, texts, names);
}

// Each of Clang's options becomes NVRTC's of the same meaning, so a missing one is missing here too.
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char** options) {
    static const std::map<std::string, std::vector<const char*>> MEANINGS = {
        {"-std=c++17", {"--std=c++17"}},
        {"-O3", {}},
        {"-fno-slp-vectorize", {}},
        {"-ffp-contract=off", {"--fmad=false"}},
        {"-fhip-fp32-correctly-rounded-divide-sqrt", {"--prec-div=true", "--prec-sqrt=true"}},
        {"-fno-gpu-flush-denormals-to-zero", {"--ftz=false"}},
    };
    const std::string OFFLOAD = "--offload-arch=sm_";
    std::string architecture;
    std::vector<const char*> translated = {"--device-as-default-execution-space", "--device-int128"};
    for (const std::string& option : std::vector<std::string>(options, options + count)) {
        if (auto known = MEANINGS.find(option); known != MEANINGS.end()) {
            translated.insert(translated.end(), known->second.begin(), known->second.end());
        } else if (option.rfind(OFFLOAD, 0) == 0) {
            architecture = "--gpu-architecture=compute_" + option.substr(OFFLOAD.size());
        } else {
            return HIPRTC_ERROR_INVALID_OPTION;
        }
    }
    translated.push_back(architecture.c_str());
    return nvidia_hiprtcCompileProgram(program, translated.size(), translated.data());
}
