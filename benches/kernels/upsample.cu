// --block 32,8 --grid 20,60,3 --param k:2=320 --param k:3=240 --param k:4=2
#include "known.h"

struct Plane {
    const unsigned char *pixels;
    int width, height;
    __device__ int at(int x, int y) const { return pixels[min(y, height - 1) * width + min(x, width - 1)]; }
};

extern "C" __global__ void k(const unsigned char *in, unsigned char *out, int width, int height, int scale) {
    KNOWN(width, 320); KNOWN(height, 240); KNOWN(scale, 2);
    int x = blockIdx.x * BLOCK(x, 32) + threadIdx.x, y = blockIdx.y * BLOCK(y, 8) + threadIdx.y;
    if (x >= width * scale || y >= height * scale) return;
    Plane plane{in + blockIdx.z * width * height, width, height};
    int left = x / scale, top = y / scale, across = x % scale, down = y % scale;
    int upper = plane.at(left, top) * (scale - across) + plane.at(left + 1, top) * across;
    int lower = plane.at(left, top + 1) * (scale - across) + plane.at(left + 1, top + 1) * across;
    out[(blockIdx.z * height * scale + y) * width * scale + x] = (upper * (scale - down) + lower * down) / (scale * scale);
}
