// Three ways to transpose an n by n matrix, for blocks of 32 by 8 threads. n is a multiple of 32.
extern "C" __global__ void transpose_naive(float *out, const float *in, int n) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int row = 0; row < 32; row += 8)
        out[x * n + y + row] = in[(y + row) * n + x];
}

template <int PADDING> __device__ void through_tile(float *out, const float *in, int n) {
    __shared__ float tile[32][32 + PADDING];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int row = 0; row < 32; row += 8)
        tile[threadIdx.y + row][threadIdx.x] = in[(y + row) * n + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int row = 0; row < 32; row += 8)
        out[(y + row) * n + x] = tile[threadIdx.x][threadIdx.y + row];
}

extern "C" __global__ void transpose_tiled(float *out, const float *in, int n) { through_tile<0>(out, in, n); }
extern "C" __global__ void transpose_padded(float *out, const float *in, int n) { through_tile<1>(out, in, n); }
