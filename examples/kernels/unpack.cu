// Adds up the green channels of two RGB565 pixels.
extern "C" __global__ void unpack(const unsigned *pixels, unsigned *green) {
    unsigned pair = pixels[threadIdx.x];
    green[threadIdx.x] = (pair >> 5 & 63) + (pair >> 21 & 63);
}
