// The sparse GEMM of CUTLASS for sm_80. The host program takes M, N and K.

#include <cstdlib>
#include <numeric>

#include "cutlass/gemm/device/gemm_sparse.h"
#include "cutlass/util/host_reorder.h"
#include "host.hpp"

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

using Element = cutlass::half_t;
using Kernel = cutlass::gemm::device::SparseGemm<
    Element, RowMajor, Element, ColumnMajor, float, RowMajor, float, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm80, GemmShape<64, 64, 64>, GemmShape<32, 32, 64>, GemmShape<16, 8, 32>,
    cutlass::epilogue::thread::LinearCombination<float, 4, float, float,
                                                 cutlass::epilogue::thread::ScaleType::Nothing>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 3>::GemmKernel;

extern "C" __global__ void cutlass_sparse_gemm(Kernel::Params params) {
  extern __shared__ Kernel::SharedStorage shared[];
  Kernel{}(params, *shared);
}

// The buffers are D, A, B and the metadata of A.
int main(int, char** argv) {
  int m = std::atoi(argv[1]), n = std::atoi(argv[2]), k = std::atoi(argv[3]);

  // The kernel wants its words of metadata in an order of its own. Reordering their numbers shows which.
  using Word = Kernel::ElementE;
  int words = k / Kernel::kSparse / Kernel::kElementsPerElementE;
  auto layout = Kernel::LayoutE::packed({m, words});
  std::vector<Word> numbers(m * words), order(m * words);
  std::iota(numbers.begin(), numbers.end(), 0);
  cutlass::reorder_meta(cutlass::TensorRef<Word, Kernel::LayoutE>(order.data(), layout),
                        cutlass::TensorRef<Word, RowMajor>(numbers.data(), words), {m, n, words});
  report("metadata_order", {order.begin(), order.end()});

  Kernel::ThreadblockSwizzle swizzle;
  auto tiles = swizzle.get_tiled_shape({m, n, k}, {64, 64, 64}, 1);
  float* d = Buffer{0};
  Element *a = Buffer{1}, *b = Buffer{2};
  Word* metadata = Buffer{3};
  Kernel::Params params({m, n, k}, tiles, {a, k / 2}, {b, k}, {d, n}, {d, n}, {metadata, layout});
  report_launch(swizzle.get_grid_shape(tiles), Kernel::kThreadCount, 1, sizeof(Kernel::SharedStorage), params);
}
