// Blocks of a cluster that reach into each other's shared memory. Each has 32 threads.

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/ptx>

namespace ptx = cuda::ptx;
using cooperative_groups::this_cluster;

// Once this returns, any block of the cluster may send the bytes.
__device__ static void expect_bytes(uint64_t* barrier, uint32_t bytes) {
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(barrier, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, barrier, bytes);
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  }
  ptx::fence_proxy_async();
  this_cluster().sync();
}

__device__ static void wait(uint64_t* barrier) {
  while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, barrier, 0)) {
  }
}

template <class T>
__device__ static T* in_block(T* shared, unsigned rank) {
  return this_cluster().map_shared_rank(shared, rank % this_cluster().num_blocks());
}

// Each thread sends four words to the next block, and adds the first of them to a sum in every block.
extern "C" __global__ void __cluster_dims__(2, 2) remote_stores(const uint4* x, uint4* passed, uint32_t* sums) {
  __shared__ uint4 inbox[32];
  __shared__ uint32_t totals[32];
  __shared__ uint64_t barrier;
  unsigned rank = this_cluster().block_rank(), blocks = this_cluster().num_blocks();
  unsigned at = (blockIdx.y * gridDim.x + blockIdx.x) * 32 + threadIdx.x;
  totals[threadIdx.x] = 0;
  expect_bytes(&barrier, sizeof inbox + blocks * sizeof totals);

  uint32_t words[] = {x[at].x, x[at].y, x[at].z, x[at].w};
  ptx::st_async(in_block(&inbox[threadIdx.x].x, rank + 1), words, in_block(&barrier, rank + 1));
  for (unsigned other = 0; other < blocks; ++other)
    ptx::red_async(ptx::op_add, in_block(&totals[threadIdx.x], other), words[0], in_block(&barrier, other));
  wait(&barrier);
  passed[at] = inbox[threadIdx.x];
  sums[at] = totals[threadIdx.x];
  // A block's shared memory has to outlive the accesses of the others.
  this_cluster().sync();
}

// Block 0 multicasts a row to all. Each block copies its own row to the next, and adds it to the one after.
// The three rows that it then holds go to `y`, and its own is reduced into `sums` and `minima`.
extern "C" __global__ void __cluster_dims__(3)
    bulk_copies(const int32_t* common, const int32_t* x, int32_t* y, __nv_bfloat16* sums, __half* minima) {
  __shared__ alignas(16) int32_t own[32], rows[3][32];
  __shared__ alignas(16) __nv_bfloat16 as_bf16[32];
  __shared__ alignas(16) __half as_f16[32];
  __shared__ uint64_t barrier;
  unsigned rank = this_cluster().block_rank();
  int32_t value = x[blockIdx.x * 32 + threadIdx.x];
  own[threadIdx.x] = rows[2][threadIdx.x] = value;
  as_bf16[threadIdx.x] = value;
  as_f16[threadIdx.x] = value;
  expect_bytes(&barrier, sizeof rows);

  if (threadIdx.x == 0) {
    uint32_t row_bytes = sizeof own;
    if (rank == 0)
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, rows[0], common, row_bytes, &barrier,
                         uint16_t{0b111});
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_shared, in_block(rows[1], rank + 1), own,
                       row_bytes, in_block(&barrier, rank + 1));
    ptx::cp_reduce_async_bulk(ptx::space_cluster, ptx::space_shared, ptx::op_add, in_block(rows[2], rank + 2),
                              own, row_bytes, in_block(&barrier, rank + 2));
    wait(&barrier);
    ptx::fence_proxy_async();
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, y + blockIdx.x * 3 * 32, rows, 3 * row_bytes);
    ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_add, sums, as_bf16, sizeof as_bf16);
    ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_min, minima, as_f16, sizeof as_f16);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
  }
  this_cluster().sync();
}
