// --block 128 --grid 24576 --param k:2=3145728 --param k:3=96 --param k:4=1024
#include "known.h"

// All indices have 64 bits, as frameworks write them.
extern "C" __global__ void k(float *data, const float *bias, long count, long channels, long inner) {
    KNOWN(count, 3145728); KNOWN(channels, 96); KNOWN(inner, 1024);
    long i = (long)blockIdx.x * BLOCK(x, 128) + threadIdx.x;
    if (i < count) data[i] = fmaxf(data[i] + bias[i / inner % channels], 0);
}
