// --block 256 --grid 4096 --param k:3=1048576 --param k:4=15 --param k:5=2
#include "known.h"

extern "C" __global__ void k(const float *signal, const float *taps, float *out, int count, int length, int step) {
    KNOWN(count, 1048576); KNOWN(length, 15); KNOWN(step, 2);
    int i = blockIdx.x * BLOCK(x, 256) + threadIdx.x;
    if (i >= count) return;
    float sum = 0;
    for (int t = 0; t < length; t++) sum = fmaf(taps[t], signal[i * step + t], sum);
    out[i] = sum;
}
