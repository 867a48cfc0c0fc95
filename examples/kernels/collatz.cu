// How many Collatz steps each number takes to reach 1: two nested loops, the inner one with an early exit.
extern "C" __global__ void collatz(int n, const unsigned *numbers, int *steps) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int count = 0;
        for (unsigned x = numbers[i]; x > 1; count++) {
            if (x % 2 == 1 && x > 0x55555554) {
                count = -1; // The next number would overflow.
                break;
            }
            x = x % 2 == 0 ? x / 2 : 3 * x + 1;
        }
        steps[i] = count;
    }
}
