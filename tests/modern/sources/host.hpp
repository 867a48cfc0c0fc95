// Lets the host code of a kernel run with no GPU, and print the launch that it would have made.
//
// Each line of the output is a key and a list of numbers. `cuda_launch.py` reads them.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

inline void report(const char* key, const std::vector<int64_t>& numbers) {
  std::printf("%s", key);
  for (int64_t number : numbers) std::printf(" %ld", number);
  std::printf("\n");
}

// Stands for the address of the buffer with this index in the launch file.
struct Buffer {
  uint64_t index;

  template <class T>
  operator T*() const {
    return reinterpret_cast<T*>(0x7A7A'0000'0000'0000 | index << 32);
  }
};

// Stands in for the driver: prints the fields, and fills the map with a mark that has its number.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType element, cuuint32_t rank, void* address,
                                const cuuint64_t* dims, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* element_strides, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill oob_fill) {
  static uint64_t count = 0;
  std::fill(std::begin(map->opaque), std::end(map->opaque), 0x7B7B'0000'0000'0000 | count++);
  report("map", {reinterpret_cast<int64_t>(address), element, interleave, swizzle, oob_fill});
  report("dims", {dims, dims + rank});
  report("strides", {strides, strides + rank - 1});
  report("box", {box, box + rank});
  report("element_strides", {element_strides, element_strides + rank});
  return CUDA_SUCCESS;
}

template <class Params>
void report_launch(dim3 grid, dim3 block, dim3 cluster, int shared_bytes, const Params& params) {
  report("grid", {grid.x, grid.y, grid.z});
  report("block", {block.x, block.y, block.z});
  report("cluster", {cluster.x, cluster.y, cluster.z});
  report("shared_bytes", {shared_bytes});
  static_assert(sizeof params % sizeof(int64_t) == 0);
  auto words = reinterpret_cast<const int64_t*>(&params);
  report("params", {words, words + sizeof params / sizeof *words});
}

// Prints where a layout puts every `step`th element of each row.
template <class Layout>
void report_offsets(const char* key, Layout layout, int rows, int columns, int step) {
  std::vector<int64_t> offsets;
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < columns; column += step) offsets.push_back(layout(row, column, 0));
  report(key, offsets);
}
