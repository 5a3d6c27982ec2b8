// Running sums of counts, in two passes. Each block takes span consecutive tiles.
#pragma once
#include "common.cuh"

constexpr int SCAN_ITEMS = 4;

struct ScanArgs {
  int* ptr;  // n + 1 offsets
  const int* counts;
  i64 n, span;
  i64* blocks;  // each block's sum and maximum
  i64* status;  // the total and the maximum
};

DEVICE i64 scan_start(const ScanArgs& a, int tile) { return ((blockIdx.x * a.span + tile) * BLOCK + threadIdx.x) * SCAN_ITEMS; }

DEVICE void scan_block(const ScanArgs& a) {
  i64 sum = 0, most = 0;
  for (int tile = 0; tile < a.span; tile++) {
    i64 first = scan_start(a, tile);
#pragma unroll
    for (int u = 0; u < SCAN_ITEMS; u++) {
      i64 count = first + u < a.n ? __ldg(a.counts + first + u) : 0;
      sum += count, most = count > most ? count : most;
    }
  }
  sum = block_sum(sum), most = block_largest(most);
  if (threadIdx.x == 0) a.blocks[2 * blockIdx.x] = sum, a.blocks[2 * blockIdx.x + 1] = most;
}

KERNEL(scan_blocks, ScanArgs) { scan_block(a); }

// A single block needs no launch of scan_blocks.
KERNEL(scan_apply, ScanArgs) {
  __shared__ unsigned warps[BLOCK / WARP];
  if (gridDim.x == 1) scan_block(a);
  i64 before = 0, most = 0;
  for (unsigned b = threadIdx.x; b <= blockIdx.x; b += BLOCK) {
    before += b < blockIdx.x ? a.blocks[2 * b] : 0;
    most = a.blocks[2 * b + 1] > most ? a.blocks[2 * b + 1] : most;
  }
  before = block_sum(before), most = block_largest(most);
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) a.status[0] = before + a.blocks[2 * blockIdx.x], a.status[1] = most;

  unsigned carry = unsigned(before);  // the host refuses a total that wraps
  for (int tile = 0; tile < a.span; tile++) {
    i64 first = scan_start(a, tile);
    unsigned count[SCAN_ITEMS], own = 0;
#pragma unroll
    for (int u = 0; u < SCAN_ITEMS; u++) own += count[u] = first + u < a.n ? __ldg(a.counts + first + u) : 0;
    unsigned through = own;
    for (int step = 1; step < WARP; step *= 2) {
      unsigned other = __shfl_up_sync(ALL, through, step);
      if (lane_index() >= step) through += other;
    }
    __syncthreads();
    if (lane_index() == WARP - 1) warps[threadIdx.x / WARP] = through;
    __syncthreads();
    unsigned offset = carry + through - own;
    for (unsigned w = 0; w < BLOCK / WARP; w++) offset += w < threadIdx.x / WARP ? warps[w] : 0, carry += warps[w];
#pragma unroll
    for (int u = 0; u < SCAN_ITEMS; u++) {
      if (first + u <= a.n) a.ptr[first + u] = int(offset);
      offset += count[u];
    }
  }
}
