// nvcc -rdc=true -ptx -arch=sm_80 link_lib.cu
__constant__ float gain = 1.5f;

__device__ float soften(float x) { return x / (1.0f + fabsf(x)); }

__device__ float clip(float x) { return fminf(fmaxf(x, -1.0f), 1.0f); }
