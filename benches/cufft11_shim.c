/* Stands in for libcufft.so.11, which conda-forge's GROMACS was linked against, on a host that has only CUDA 13.
   The five functions that GROMACS calls are the same in libcufft.so.12, which is not needed until the first call. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void* find(const char* name) {
    void* library = dlopen("libcufft.so.12", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    void* function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        abort();
    }
    return function;
}

#define FORWARD(name, parameters, arguments)   \
    int name parameters {                      \
        static int(*function) parameters;      \
        if (!function) function = find(#name); \
        return function arguments;             \
    }

FORWARD(cufftDestroy, (int plan), (plan))
FORWARD(cufftSetStream, (int plan, void* stream), (plan, stream))
FORWARD(cufftExecR2C, (int plan, void* in, void* out), (plan, in, out))
FORWARD(cufftExecC2R, (int plan, void* in, void* out), (plan, in, out))
FORWARD(cufftPlanMany,
        (int* plan, int rank, int* sizes, int* in_embed, int in_stride, int in_distance, int* out_embed, int out_stride,
         int out_distance, int type, int batch),
        (plan, rank, sizes, in_embed, in_stride, in_distance, out_embed, out_stride, out_distance, type, batch))
