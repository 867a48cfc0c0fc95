// --block 128 --grid 2048 --param k:3=262144 --param k:4=32 --param k:5=6
#include "known.h"

extern "C" __global__ void k(const float *points, const float *centres, int *labels, int count, int clusters, int dims) {
    KNOWN(count, 262144); KNOWN(clusters, 32); KNOWN(dims, 6);
    int i = blockIdx.x * BLOCK(x, 128) + threadIdx.x, best = 0;
    if (i >= count) return;
    float least = INFINITY;
    for (int c = 0; c < clusters; c++) {
        float sum = 0;
        for (int d = 0; d < dims; d++) {
            float gap = points[i * dims + d] - centres[c * dims + d];
            sum = fmaf(gap, gap, sum);
        }
        if (sum < least) least = sum, best = c;
    }
    labels[i] = best;
}
