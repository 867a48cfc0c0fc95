// nvcc -rdc=true -ptx -arch=sm_80 link_main.cu
extern __constant__ float gain;
extern __device__ float soften(float x);

extern "C" __global__ void amplify(float* samples) {
    samples[threadIdx.x] = soften(gain * samples[threadIdx.x]);
}
