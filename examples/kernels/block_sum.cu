// Adds up an array with shared memory, barriers, shuffles and a call. Launch it with 256 threads in a block.
__device__ __noinline__ float warp_sum(float x) {
    for (int distance = 16; distance > 0; distance /= 2) {
        x += __shfl_down_sync(0xffffffff, x, distance);
    }
    return x;
}

__global__ void __launch_bounds__(256) block_sum(int n, const float *x, float *total) {
    __shared__ float partial[8];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = warp_sum(i < n ? x[i] : 0.0f);
    if (threadIdx.x % 32 == 0) {
        partial[threadIdx.x / 32] = sum;
    }
    __syncthreads();
    if (threadIdx.x < 32) {
        sum = warp_sum(threadIdx.x < 8 ? partial[threadIdx.x] : 0.0f);
        if (threadIdx.x == 0) {
            atomicAdd(total, sum);
        }
    }
}
