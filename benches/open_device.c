/* Opens the first CUDA device and exits: the least that any program on it must wait for. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*start)(unsigned) = dlsym(driver, "cuInit");
    int (*find_device)(int*, int) = dlsym(driver, "cuDeviceGet");
    int (*retain_context)(void**, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    int device, error;
    void* context;
    if ((error = start(0)) || (error = find_device(&device, 0)) || (error = retain_context(&context, device))) {
        fprintf(stderr, "CUDA error %d\n", error);
        return 1;
    }
    return 0;
}
