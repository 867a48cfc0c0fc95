// The collective GEMMs of CUTLASS. `-DCONFIG=Name` picks one; the host program takes M, N and K.

#include <cstdlib>

#include "cutlass/cutlass.h"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/kernel/gemm_universal.hpp"
#include "cutlass/util/packed_stride.hpp"
#include "host.hpp"

using namespace cute;
namespace arch = cutlass::arch;
namespace epilogues = cutlass::epilogue;
namespace gemms = cutlass::gemm;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

struct Defaults {
  using Operation = arch::OpClassTensorOp;
  using A = half_t;
  using B = half_t;
  using C = void;
  using D = half_t;
  using LayoutA = RowMajor;
  using LayoutB = ColumnMajor;
  using Cluster = Shape<_1, _1, _1>;
  static constexpr int alignment = 16, stages = 2;
};

struct Hopper : Defaults {
  using Arch = arch::Sm90;
  using C = half_t;
  using LayoutB = RowMajor;
  using Tile = Shape<_128, _32, _32>;
  using Cluster = Shape<_2, _1, _1>;
  using Mainloop = gemms::KernelTmaWarpSpecializedCooperative;
  using Epilogue = epilogues::TmaWarpSpecializedCooperative;
  static constexpr int alignment = 8, stages = 3;
};

struct HopperSparse : Defaults {
  using Arch = arch::Sm90;
  using Operation = arch::OpClassSparseTensorOp;
  using Tile = Shape<_64, _32, _64>;
  using Mainloop = gemms::KernelTmaWarpSpecializedPingpong;
  using Epilogue = epilogues::TmaWarpSpecialized;
};

struct BlackwellPairs : Defaults {
  using Arch = arch::Sm100;
  using A = float;
  using B = float;
  using LayoutA = ColumnMajor;
  using LayoutB = RowMajor;
  using Tile = Shape<_128, _64, _16>;
  using Cluster = Shape<_2, _2, _1>;
  using Mainloop = gemms::KernelTmaWarpSpecialized2SmSm100;
  using Epilogue = epilogues::TmaWarpSpecialized2Sm;
  static constexpr int alignment = 4;
};

struct BlackwellScaled : Defaults {
  using Arch = arch::Sm100;
  using Operation = arch::OpClassBlockScaledTensorOp;
  using A = cutlass::mx_float6_t<cutlass::float_e2m3_t>;
  using B = cutlass::mx_float4_t<cutlass::float_e2m1_t>;
  using D = float;
  using Tile = Shape<_256, _128, _128>;
  using Cluster = Shape<_2, _1, _1>;
  using Mainloop = gemms::KernelTmaWarpSpecialized2SmMxf8f6f4Sm100;
  using Epilogue = epilogues::TmaWarpSpecialized2Sm;
  static constexpr int alignment = 128;
};

struct BlackwellSparse : Defaults {
  using Arch = arch::Sm100;
  using Operation = arch::OpClassSparseTensorOp;
  using Tile = Shape<_128, _64, _64>;
  using Mainloop = gemms::KernelSparseTmaWarpSpecialized1SmSm100;
  using Epilogue = epilogues::TmaWarpSpecialized1Sm;
};

using Config = CONFIG;
using Problem = Shape<int, int, int, int>;
constexpr int output_alignment = 16 / sizeof(Config::D);

using Epilogue = epilogues::collective::CollectiveBuilder<
    Config::Arch, Config::Operation, Config::Tile, Config::Cluster, epilogues::collective::EpilogueTileAuto,
    float, float, Config::C, RowMajor, output_alignment, Config::D, RowMajor, output_alignment,
    Config::Epilogue>::CollectiveOp;
using Mainloop = gemms::collective::CollectiveBuilder<
    Config::Arch, Config::Operation, Config::A, Config::LayoutA, Config::alignment, Config::B, Config::LayoutB,
    Config::alignment, float, Config::Tile, Config::Cluster, gemms::collective::StageCount<Config::stages>,
    Config::Mainloop>::CollectiveOp;
using Kernel = gemms::kernel::GemmUniversal<Problem, Mainloop, Epilogue>;

extern "C" __global__ void __launch_bounds__(Kernel::MaxThreadsPerBlock, Kernel::MinBlocksPerMultiprocessor)
    cutlass_gemm(const __grid_constant__ Kernel::Params params) {
  extern __shared__ char shared[];
  Kernel{}(params, shared);
}

// The buffers are D, A and B; then C, the metadata of A, or the scales of A and B.
template <class Collective>
typename Collective::Arguments mainloop_arguments(Problem problem) {
  auto [m, n, k, batches] = problem;
  auto b_stride = cutlass::make_cute_packed_stride(typename Collective::StrideB{}, {n, k, batches});
  if constexpr (is_same_v<Config::Operation, arch::OpClassSparseTensorOp>) {
    using Sparse = typename Collective::SparseConfig;
    auto metadata = Sparse::fill_layoutE(problem);
    report_offsets("metadata", metadata, m, k, 4);
    return {Buffer{1}, Sparse::fill_layoutA(problem), Buffer{2}, b_stride, Buffer{3}, metadata};
  } else {
    auto a_stride = cutlass::make_cute_packed_stride(typename Collective::StrideA{}, {m, k, batches});
    if constexpr (is_same_v<Config::Operation, arch::OpClassBlockScaledTensorOp>) {
      auto a_scales = Collective::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFA(problem);
      auto b_scales = Collective::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFB(problem);
      report_offsets("a_scales", a_scales, m, k, Collective::SFVecSize);
      report_offsets("b_scales", b_scales, n, k, Collective::SFVecSize);
      return {Buffer{1}, a_stride, Buffer{2}, b_stride, Buffer{3}, a_scales, Buffer{4}, b_scales};
    } else {
      return {Buffer{1}, a_stride, Buffer{2}, b_stride};
    }
  }
}

int main(int, char** argv) {
  int m = std::atoi(argv[1]), n = std::atoi(argv[2]), k = std::atoi(argv[3]);
  Problem problem{m, n, k, 1};
  auto stride = cutlass::make_cute_packed_stride(Kernel::StrideD{}, {m, n, 1});
  Kernel::Arguments arguments{gemms::GemmUniversalMode::kGemm,
                              problem,
                              mainloop_arguments<Mainloop>(problem),
                              {{}, nullptr, stride, Buffer{0}, stride}};
  if (!is_void_v<Config::C>) {
    arguments.epilogue.ptr_C = Buffer{3};
    arguments.epilogue.thread.alpha = 2;
    arguments.epilogue.thread.beta = -3;
  }
  // With room for one cluster, a persistent kernel has to go from tile to tile.
  arguments.hw_info.sm_count = size(Config::Cluster{});
  if (!Kernel::can_implement(arguments) || Kernel::get_workspace_size(arguments) != 0) return EXIT_FAILURE;

  Kernel::Params params = Kernel::to_underlying_arguments(arguments, nullptr);
  dim3 cluster(size<0>(Config::Cluster{}), size<1>(Config::Cluster{}));
  report_launch(Kernel::get_grid_shape(params), Kernel::get_block_shape(), cluster, Kernel::SharedStorageSize,
                params);
}
