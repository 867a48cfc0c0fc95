// Reverses 64 numbers through shared memory, and has a race: there is no __syncthreads() between the two lines.
extern "C" __global__ void reverse(int *x) {
    __shared__ int tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    x[threadIdx.x] = tile[63 - threadIdx.x];
}
