// The values of a product of blocks, on its known pattern.
//
// A thread sums one tile of three rows of one block of m x n, and finds that block's column in each row
// of B. Where tiles are too few to fill the GPU, the lanes of a group share a tile's row of A.
#pragma once
#include "common.cuh"

struct TilesArgs { Csr left, right, out; i64 entries, m, inner, n; };

// A tile has WIDTH 3 and may overhang its block or, if n is 6 and 3 divides m and inner, WIDTH 6.
template <int WIDTH>
DEVICE void multiply_tile(const TilesArgs& a, int shift) {
  constexpr int U = WIDTH == 6 ? 8 : 2;  // rows of B that are searched together
  const int m = int(a.m), inner = int(a.inner), n = WIDTH == 6 ? 6 : int(a.n), across = (n + WIDTH - 1) / WIDTH, tiles = (m + 2) / 3 * across;
  const Group group(shift);
  const bool live = thread_index() >> shift < a.entries * tiles;
  const i64 item = live ? thread_index() >> shift : 0;
  const int entry = int(item / tiles), tile = int(item % tiles), r0 = tile / across * 3, c0 = tile % across * WIDTH;
  const int row = first_above(a.out.ptr, int(a.out.rows), entry) - 1, col = __ldg(a.out.col + entry);
  double sum[3][WIDTH] = {};
  for (int k = __ldg(a.left.ptr + row) + group.sub, end = __ldg(a.left.ptr + row + 1); k < end; k += U * group.size) {
    int lo[U], e[U], found[U], longest = 0;
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int* ptr = a.right.ptr + __ldg(a.left.col + min(k + u * group.size, end - 1));
      lo[u] = __ldg(ptr), e[u] = k + u * group.size < end ? __ldg(ptr + 1) - lo[u] : 0, found[u] = -1, longest = max(longest, e[u]);
    }
#pragma unroll 4
    for (int t = 0; t < longest; t++)
#pragma unroll
      for (int u = 0; u < U; u++)
        if (t < e[u] && __ldg(a.right.col + lo[u] + t) == col) found[u] = lo[u] + t;
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (found[u] < 0) continue;
      const double *x = a.left.val + (i64(k + u * group.size) * m + r0) * inner, *y = a.right.val + i64(found[u]) * inner * n + c0;
      auto add = [&](int q) {
        double left[3], right[WIDTH];
#pragma unroll
        for (int t = 0; t < 3; t++) {
          left[t] = WIDTH == 6 || r0 + t < m ? __ldg(x + t * inner + q) : 0;
          if constexpr (WIDTH == 6) {
            const double2 two = __ldg(reinterpret_cast<const double2*>(y + q * 6) + t);
            right[2 * t] = two.x, right[2 * t + 1] = two.y;
          } else {
            right[t] = c0 + t < n ? __ldg(y + q * n + t) : 0;
          }
        }
#pragma unroll
        for (int t = 0; t < 3 * WIDTH; t++) sum[t / WIDTH][t % WIDTH] += left[t / WIDTH] * right[t % WIDTH];
      };
      if constexpr (WIDTH == 6) {
#pragma unroll 1
        for (int q = 0; q < inner; q += 3) add(q), add(q + 1), add(q + 2);
      } else {
#pragma unroll 3
        for (int q = 0; q < inner; q++) add(q);
      }
    }
  }
#pragma unroll
  for (int t = 0; t < 3 * WIDTH; t += WIDTH == 6 ? 2 : 1) {
    const int r = r0 + t / WIDTH, c = c0 + t % WIDTH;
    double* to = a.out.val + (i64(entry) * m + r) * n + c;
    const double total = group.sum(sum[t / WIDTH][t % WIDTH]);
    if constexpr (WIDTH == 6) {
      const double2 two = make_double2(total, group.sum(sum[t / 6][t % 6 + 1]));
      if (live && group.sub == 0) *reinterpret_cast<double2*>(to) = two;
    } else if (live && group.sub == 0 && r < m && c < n) {
      *to = total;
    }
  }
}

BOUNDED_KERNEL(3, tiles_3, TilesArgs) { multiply_tile<3>(a, int(a.left.shift)); }
BOUNDED_KERNEL(2, tiles_6, TilesArgs) { multiply_tile<6>(a, int(a.left.shift)); }
