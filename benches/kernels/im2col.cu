// --block 256 --grid 1568 --param k:2=401408 --param k:3=28 --param k:4=28 --param k:5=3 --param k:6=1
#include "known.h"

extern "C" __global__ void k(const float *image, float *columns, int count, int height, int width, int size, int pad) {
    KNOWN(count, 401408); KNOWN(height, 28); KNOWN(width, 28); KNOWN(size, 3); KNOWN(pad, 1);
    int i = blockIdx.x * BLOCK(x, 256) + threadIdx.x;
    if (i >= count) return;
    int x = i % width, y = i / width % height, plane = i / (width * height);
    float *out = columns + ((long)plane * size * size * height + y) * width + x;
    for (int r = 0; r < size; r++)
        for (int s = 0; s < size; s++, out += height * width) {
            int row = y + r - pad, column = x + s - pad;
            bool is_inside = row >= 0 && column >= 0 && row < height && column < width;
            *out = is_inside ? image[((long)plane * height + row) * width + column] : 0;
        }
}
