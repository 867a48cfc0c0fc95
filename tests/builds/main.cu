// A module without the kernel that the pass looks for.
__global__ void clear(float *x) { x[threadIdx.x] = 0; }

int main() {}
