// c = a * b for square matrices whose side is a multiple of 16. sgemm.ptx is from `nvcc -O3 -arch=sm_80 -ptx`.
constexpr int SIDE = 16;

extern "C" __global__ void sgemm(const float* a, const float* b, float* c, int n) {
    __shared__ float left[SIDE][SIDE], right[SIDE][SIDE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int column = blockIdx.x * SIDE + x, row = blockIdx.y * SIDE + y;
    float sum = 0;
    for (int start = 0; start < n; start += SIDE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < SIDE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}
