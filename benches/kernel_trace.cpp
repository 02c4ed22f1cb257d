// Records every kernel of any CUDA program through CUPTI, as lines of "name<TAB>start<TAB>end" in ns:
//   CUDA_INJECTION64_PATH=$PWD/kernel_trace.so KERNEL_TRACE_FILE=trace.tsv program
#include <cupti.h>
#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

static FILE* file;

static void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
    *size = 8 << 20;
    *buffer = static_cast<uint8_t*>(aligned_alloc(8, *size));
    *most_records = 0;
}

static void CUPTIAPI write_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
    for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
        auto* kernel = reinterpret_cast<CUpti_ActivityKernel10*>(record);
        char* readable = strncmp(kernel->name, "_Z", 2) ? nullptr : abi::__cxa_demangle(kernel->name, 0, 0, 0);
        fprintf(file, "%s\t%lu\t%lu\n", readable ? readable : kernel->name, kernel->start, kernel->end);
        free(readable);
    }
    fflush(file);
    free(buffer);
}

// For a program whose trace is read while it still runs.
extern "C" void flush_kernel_trace() { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

// The driver calls this when it starts.
extern "C" int InitializeInjection() {
    const char* path = getenv("KERNEL_TRACE_FILE");
    if (!path || !(file = fopen(path, "w"))) return 0;
    cuptiActivityRegisterCallbacks(lend_buffer, write_buffer);
    if (CUptiResult error = cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
        fprintf(stderr, "kernel_trace: CUPTI error %d\n", error);
    }
    atexit(flush_kernel_trace);
    return 1;
}
