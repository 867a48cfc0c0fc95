// A probe for `ptxt instrument`: nvcc -rdc=true -ptx -arch=sm_80 probe.cu
__device__ unsigned long long bytes_stored[1024];

extern "C" __device__ void on_store(unsigned site, unsigned long long address, unsigned size) {
    atomicAdd(&bytes_stored[site], size);
}
