// Asks NVIDIA's calculator about a sweep of blocks. The arguments describe a device:
//   major minor warps registers-per-block KiB-of-shared-memory
// Each line of the output is a block, and what the calculator says of it; -1 is no limit:
//   threads registers static dynamic barriers  blocks  by-registers by-shared-memory by-warps by-blocks by-barriers

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include <cuda_occupancy.h>

static cudaOccDeviceProp device;

static void ask(int threads, int registers, int static_bytes, int dynamic_bytes, int barriers) {
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = INT_MAX;
    kernel.numRegs = registers;
    kernel.sharedSizeBytes = static_bytes;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = dynamic_bytes;
    kernel.numBlockBarriers = barriers;
    cudaOccDeviceState state;
    cudaOccResult it;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&it, &device, &kernel, &state, threads, dynamic_bytes)) exit(1);
    printf("%d %d %d %d %d %d", threads, registers, static_bytes, dynamic_bytes, barriers, it.activeBlocksPerMultiprocessor);
    for (int limit : {it.blockLimitRegs, it.blockLimitSharedMem, it.blockLimitWarps, it.blockLimitBlocks, it.blockLimitBarriers})
        printf(" %d", limit == INT_MAX ? -1 : limit);
    puts("");
}

int main(int, char **args) {
    device.computeMajor = atoi(args[1]);
    device.computeMinor = atoi(args[2]);
    device.maxThreadsPerMultiprocessor = 32 * atoi(args[3]);
    device.regsPerBlock = atoi(args[4]);
    device.sharedMemPerMultiprocessor = 1024 * atoi(args[5]);
    device.maxThreadsPerBlock = 1024;
    device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.numSms = 1;
    device.sharedMemPerBlock = 48 * 1024;
    device.reservedSharedMemPerBlock = device.computeMajor >= 8 ? 1024 : 0;
    device.sharedMemPerBlockOptin = device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;

    // Every count of warps with every count of registers, and both sides of every unit of shared memory.
    for (int warps = 1; warps <= 33; warps++)
        for (int registers = 0; registers <= 255; registers++) ask(32 * warps - registers % 32, registers, 0, 0, 1);
    for (int bytes = 0; bytes <= 230 * 1024; bytes += 128)
        for (int more : {0, 1}) ask(64, 24, more, bytes, 1);
    for (int count = 0; count < 2000; count++)
        ask(1 + rand() % (32 << rand() % 6), rand() % 256, rand() % (48 << rand() % 11), rand() % (1 << rand() % 18), rand() % 17);
}
