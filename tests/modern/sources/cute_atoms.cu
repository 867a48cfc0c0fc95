// Single matrix instructions, whose operands are spread over the threads by the layouts of CuTe.
//
// In global memory A is M by K, B is N by K and D is M by N, all row-major. A sparse A has half as many
// columns, and its metadata has a byte for each group of four bits.

#include <cute/tensor.hpp>

#include <cute/atom/mma_traits_sm90_gmma_sparse.hpp>

using namespace cute;

template <int Rows, int Columns, class T>
__device__ auto matrix(T* data) {
  return make_tensor(data, Shape<Int<Rows>, Int<Columns>>{}, LayoutRight{});
}

template <class Source, class Target>
__device__ void copy_by_block(Source source, Target target) {
#pragma unroll 1
  for (int i = threadIdx.x; i < size(source); i += blockDim.x) target(i) = source(i);
}

// This thread's part of a sparse A, and its register of metadata.
template <class Op, class T>
struct SparseFragment {
  using Traits = MMA_Traits<Op>;
  static constexpr int m = size<0>(typename Traits::Shape_MNK{}), k = size<2>(typename Traits::Shape_MNK{});
  static constexpr int group = sizeof(T) == 4 ? 2 : 4;

  uint32_t registers[4], metadata[1] = {0};

  __device__ SparseFragment(const T* a, const uint8_t* groups) {
    T elements[sizeof registers / sizeof(T)];
#pragma unroll
    for (int i = 0; i < sizeof registers / sizeof(T); ++i) {
      int at = typename Traits::ALayout{}(threadIdx.x, 2 * i);
      elements[i] = matrix<m, k / 2>(a)(at % m, at / m / 2);
    }
    memcpy(registers, elements, sizeof registers);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      int at = typename Traits::ELayout{}(threadIdx.x, group * i);
      metadata[0] |= uint32_t{matrix<m, k / group>(groups)(at % m, at / m / group)} << 4 * i;
    }
  }
};

template <class Op, class T, int Count>
__device__ void store_result(const T (&registers)[Count], T* d) {
  using Traits = MMA_Traits<Op>;
  auto result = matrix<size<0>(typename Traits::Shape_MNK{}), size<1>(typename Traits::Shape_MNK{})>(d);
#pragma unroll
  for (int i = 0; i < Count; ++i) result(typename Traits::CLayout{}(threadIdx.x, i)) = registers[i];
}

#if __CUDA_ARCH__ == 900

using GMMA::Major;
using GMMA::ScaleIn;
using GMMA::SparseSel;

// Copies a matrix to shared memory, where it is made of `Atom`s.
template <class Atom, int Rows, int Columns, class T>
__device__ auto to_shared(const T* data, T* shared) {
  auto tensor = make_tensor(make_smem_ptr(shared), tile_to_shape(Atom{}, Shape<Int<Rows>, Int<Columns>>{}));
  copy_by_block(matrix<Rows, Columns>(data), tensor);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  return tensor;
}

template <class Op, class AtomA, class AtomB, int K, class A, class B, class D>
__device__ void dense(const A* a, const B* b, D* d) {
  constexpr int n = size<1>(typename MMA_Traits<Op>::Shape_MNK{});
  __shared__ alignas(1024) A shared_a[64 * K];
  __shared__ alignas(1024) B shared_b[n * K];
  auto mma = make_tiled_mma(Op{});
  auto thread = mma.get_slice(threadIdx.x);
  auto x = thread.partition_fragment_A(to_shared<AtomA, 64, K>(a, shared_a));
  auto y = thread.partition_fragment_B(to_shared<AtomB, n, K>(b, shared_b));
  auto result = thread.partition_C(matrix<64, n>(d));
  auto total = thread.make_fragment_C(result);
  clear(total);
  warpgroup_fence_operand(total);
  warpgroup_arrive();
  gemm(mma, x, y, total);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(total);
  copy(total, result);
}

template <class Op, class AtomB, Major MajorB, int Selector, class A, class B, class D>
__device__ void sparse(const A* a, const uint8_t* groups, const B* b, D* d) {
  constexpr int n = size<1>(typename MMA_Traits<Op>::Shape_MNK{}), k = SparseFragment<Op, A>::k;
  __shared__ alignas(1024) B shared_b[n * k];
  uint64_t y[] = {GMMA::make_gmma_desc<MajorB>(to_shared<AtomB, n, k>(b, shared_b))};
  SparseFragment<Op, A> x(a, groups);
  // CuTe gives both pairs of a quad the same metadata. Spoil that of the pair which is not selected.
  if (sizeof(A) > 1 && threadIdx.x / 2 % 2 != Selector) x.metadata[0] = 0x44444444;
  D total[n / 2] = {};
  auto fragment = make_tensor(make_rmem_ptr(total), Int<n / 2>{});
  auto accumulate = GMMA::ScaleOut::One;
  warpgroup_fence_operand(fragment);
  for (uint32_t& part : x.registers) warpgroup_fence_operand(part);
  warpgroup_fence_operand(x.metadata[0]);
  warpgroup_arrive();
  detail::explode(Op::fma, x.registers, make_int_sequence<4>{}, y, seq<0>{}, total, make_int_sequence<n / 2>{},
                  x.metadata, seq<0>{}, &accumulate, seq<0>{});
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(fragment);
  store_result<Op>(total, d);
}

extern "C" __global__ void no_swizzle(const uint8_t* a, const int8_t* b, int32_t* d) {
  dense<SM90_64x8x32_S32U8S8_SS_TN_SATURATE, GMMA::Layout_K_INTER_Atom<uint8_t>,
        GMMA::Layout_K_INTER_Atom<int8_t>, 64>(a, b, d);
}

extern "C" __global__ void no_swizzle_mn_major(const half_t* a, const half_t* b, half_t* d) {
  dense<SM90_64x96x16_F16F16F16_SS<Major::MN, Major::MN>, GMMA::Layout_MN_INTER_Atom<half_t>,
        GMMA::Layout_MN_INTER_Atom<half_t>, 32>(a, b, d);
}

extern "C" __global__ void negated_mn_major(const bfloat16_t* a, const bfloat16_t* b, float* d) {
  dense<SM90_64x64x16_F32BF16BF16_SS<Major::MN, Major::MN, ScaleIn::Neg>, GMMA::Layout_MN_SW32_Atom<bfloat16_t>,
        GMMA::Layout_MN_SW64_Atom<bfloat16_t>, 32>(a, b, d);
}

extern "C" __global__ void sparse_bf16(const bfloat16_t* a, const uint8_t* groups, const bfloat16_t* b, float* d) {
  using Op = SM90::GMMA::SPARSE::GMMA_64x16x32_F32BF16BF16_RS<Major::K, Major::MN, ScaleIn::One, ScaleIn::One,
                                                              SparseSel::One>;
  sparse<Op, GMMA::Layout_MN_SW32_Atom<bfloat16_t>, Major::MN, 1>(a, groups, b, d);
}

extern "C" __global__ void sparse_tf32(const float* a, const uint8_t* groups, const float* b, float* d) {
  using Op = SM90::GMMA::SPARSE::GMMA_64x16x16_F32TF32TF32_RS_TN<>;
  sparse<Op, GMMA::Layout_K_SW64_Atom<float>, Major::K, 0>(a, groups, b, d);
}

extern "C" __global__ void sparse_s8(const int8_t* a, const uint8_t* groups, const int8_t* b, uint32_t* d) {
  using Op = SM90::GMMA::SPARSE::GMMA_64x16x64_S32S8S8_RS_TN<>;
  sparse<Op, GMMA::Layout_K_INTER_Atom<int8_t>, Major::K, 0>(a, groups, b, d);
}

#elif __CUDA_ARCH__ == 1200

extern "C" __global__ void sparse_e4m3(const uint8_t* a, const uint8_t* groups, const uint8_t* b, float* d) {
  using Op = SM120::SPARSE::SM120_SPARSE_16x8x64_TN<float_e4m3_t, float_e5m2_t, float>;
  SparseFragment<Op, uint8_t> x(a, groups);
  uint32_t y[4] = {};
#pragma unroll
  for (int i = 0; i < 16; ++i)
    y[i / 4] |= uint32_t{matrix<8, 64>(b)(MMA_Traits<Op>::BLayout{}(threadIdx.x, i))} << i % 4 * 8;
  float total[4] = {};
  constexpr auto four = make_int_sequence<4>{};
  detail::explode(Op::fma, total, four, x.registers, four, y, four, total, four, x.metadata, seq<0>{});
  store_result<Op>(total, d);
}

// Gives each 16 packed elements 16 bytes, as TMA would. The padding is all ones.
template <int Bits, int Rows>
__device__ auto to_padded(const uint8_t* packed, uint8_t* shared) {
#pragma unroll 1
  for (int i = threadIdx.x; i < Rows * 32; i += blockDim.x)
    shared[i] = i % 16 < 2 * Bits ? packed[i / 16 * 2 * Bits + i % 16] : 0xFF;
  __syncthreads();
  return make_tensor(make_smem_ptr(shared), Shape<Int<Rows>, _32>{}, LayoutRight{});
}

template <class Copy, class Source, class Fragment>
__device__ void load_fragment(Copy tiled, Source source, Fragment& fragment) {
  auto thread = tiled.get_slice(threadIdx.x);
  copy(tiled, thread.partition_S(source), thread.retile_D(fragment));
}

extern "C" __global__ void e3m2_e2m1(const uint8_t* a, const uint8_t* b, float* d) {
  using Op = SM120_16x8x32_TN<float_e3m2_t, float_e2m1_t, float>;
  __shared__ alignas(16) uint8_t shared_a[16 * 32], shared_b[8 * 32];
  auto padded_a = to_padded<6, 16>(a, shared_a);
  auto padded_b = to_padded<4, 8>(b, shared_b);
  auto mma = make_tiled_mma(Op{});
  auto thread = mma.get_slice(threadIdx.x);
  auto x = thread.partition_fragment_A(padded_a);
  auto y = thread.partition_fragment_B(padded_b);
  load_fragment(make_tiled_copy_A(Copy_Atom<SM100_SU6_DU8x16_x4_LDSM_N, uint8_t>{}, mma), padded_a, x);
  load_fragment(make_tiled_copy_B(Copy_Atom<SM100_SU4_DU8x16_x2_LDSM_N, uint8_t>{}, mma), padded_b, y);
  fp4_shift_B(Op{}, y);
  auto result = thread.partition_C(matrix<16, 8>(d));
  auto total = thread.make_fragment_C(result);
  clear(total);
  gemm(mma, x, y, total);
  copy(total, result);
}

// Copies 512 bytes twice: out of shared memory with `ldmatrix`, and into it with `stmatrix`.
extern "C" __global__ void transposed_bytes(const uint8_t* bytes, uint8_t* loaded, uint8_t* stored) {
  using Load = Copy_Traits<SM100_U8x16_LDSM_T>;
  using Store = Copy_Traits<SM100_U8x16_STSM_T>;
  __shared__ alignas(16) uint8_t storage[512];
  auto shared = matrix<512, 1>(storage);
  auto rows = reinterpret_cast<uint128_t*>(storage);
  copy_by_block(matrix<512, 1>(bytes), shared);
  __syncthreads();

  // These layouts count in bits.
  uint32_t x[4], y[4] = {};
  SM100_U8x16_LDSM_T::copy(rows[Load::SrcLayout{}(threadIdx.x, 0) / 128], x[0], x[1], x[2], x[3]);
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    loaded[Load::DstLayout{}(threadIdx.x, 8 * i) / 8] = x[i / 4] >> i % 4 * 8;
    y[i / 4] |= (bytes[Store::SrcLayout{}(threadIdx.x, 8 * i) / 8] ^ 0xFFu) << i % 4 * 8;
  }
  __syncthreads();
  SM100_U8x16_STSM_T::copy(y[0], y[1], y[2], y[3], rows[Store::DstLayout{}(threadIdx.x, 0) / 128]);
  __syncthreads();
  copy_by_block(shared, matrix<512, 1>(stored));
}

#endif
