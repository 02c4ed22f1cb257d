// The yardstick for RDFs on a GPU: all pairs i < j in a cubic cell, with a block for each two slabs of 1,024 atoms.
extern "C" __global__ void rdf(const float4* p, int n, float edge, float rmax, int nbins, unsigned long long* out) {
    if (blockIdx.y < blockIdx.x) return;
    __shared__ float4 slab[1024];
    __shared__ unsigned bins[1024];
    int j0 = blockIdx.y * 1024, nj = min(1024, n - j0);
    for (int k = threadIdx.x; k < 1024; k += blockDim.x) { bins[k] = 0; if (k < nj) slab[k] = p[j0 + k]; }
    __syncthreads();
    float scale = nbins / rmax;
    for (int i = blockIdx.x * 1024 + threadIdx.x; i < min(n, (blockIdx.x + 1) * 1024); i += blockDim.x) {
        float4 a = p[i];
#pragma unroll 8
        for (int j = max(0, i + 1 - j0); j < nj; j++) {
            float x = fabsf(a.x - slab[j].x), y = fabsf(a.y - slab[j].y), z = fabsf(a.z - slab[j].z);
            x = fminf(x, edge - x); y = fminf(y, edge - y); z = fminf(z, edge - z);
            int b = sqrtf(x * x + y * y + z * z) * scale;
            if (b < nbins) atomicAdd(&bins[b], 1u);
        }
    }
    __syncthreads();
    for (int k = threadIdx.x; k < nbins; k += blockDim.x) if (bins[k]) atomicAdd(&out[k], (unsigned long long)bins[k]);
}
