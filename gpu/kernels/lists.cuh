// The sparse product with a thread for each row, where the rows of B and of the result are short.
//
// A thread lists its row's columns and sums, and finds their places through a hash table of bytes that is at
// most a quarter full. All of a lane's data lies in its own bank of shared memory.
#pragma once
#include "multiply.cuh"

// List is a thread's row, of at most a.capacity entries; a longer one has n = capacity + 1.
struct List {
  unsigned char* places;  // 1 + that of the column with this hash, or 0
  int* keys;              // entry k is at (k + 1) * WARP, as in values
  double* values;
  int n = 0, capacity;
  unsigned mask;

  DEVICE List(char* memory, const MultiplyArgs& a) : capacity(int(a.capacity)), mask(((WARP << int(a.log_slots)) - 4 * WARP) | 3) {
    char* own = memory + threadIdx.x / WARP * int(a.table_bytes);
    values = reinterpret_cast<double*>(own) + lane_index() - WARP;
    keys = reinterpret_cast<int*>(own + 8 * WARP * (capacity + 1)) + lane_index() - WARP;
    places = reinterpret_cast<unsigned char*>(own + 12 * WARP * (capacity + 1));
#pragma unroll 1
    for (int at = 16 * lane_index(); at < WARP << int(a.log_slots); at += 16 * WARP) *reinterpret_cast<int4*>(places + at) = make_int4(0, 0, 0, 0);
    places += 4 * lane_index();
    __syncwarp();
  }

  DEVICE void add(int col, double v) {
    unsigned h = unsigned(col) * 0x9e3779b1u;
    int place = places[h >> 18 & mask];
#pragma unroll 1
    while (place && keys[place * WARP] != col) h += 0x9e3779b9u, place = places[h >> 18 & mask];
    if (place) {
      v += values[place * WARP];
    } else {
      place = n = min(n, capacity) + 1;
      keys[place * WARP] = col;
      if (n <= capacity) places[h >> 18 & mask] = place;
    }
    values[place * WARP] = v;
  }
};

// Head is the first entries of a row of B.
struct Head {
  static constexpr int SIZE = 4;
  int col[SIZE];
  double val[SIZE];

  DEVICE void fetch(const MultiplyArgs& a, const Factor& f) {
    const int* cols = a.right.col + f.start;
    const double* vals = a.right.val + f.start;
#pragma unroll
    for (int e = 0; e < SIZE; e++)
      if (f.start + e < f.end) col[e] = __ldg(cols + e), val[e] = __ldg(vals + e);
  }
};

// A thread fetches U factors at a time: 4, or 8 where the rows of A are long.
template <bool WEIGHTED, int U>
DEVICE void list_row(const MultiplyArgs& a, List& list, const Row& row) {
#pragma unroll 1
  for (int k = row.lo; k < row.hi && list.n <= list.capacity; k += U) {
    Factor f[U];
    Head head[2];
    fetch_factors<true, WEIGHTED, WEIGHTED && U == 8>(a, f, row.i, k, 1, row.hi);
    head[0].fetch(a, f[0]);
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (u + 1 < U) head[(u + 1) % 2].fetch(a, f[u + 1]);
#pragma unroll
      for (int e = 0; e < Head::SIZE; e++) {
        if (f[u].start + e >= f[u].end) break;
        list.add(head[u % 2].col[e], f[u].weight * head[u % 2].val[e]);
      }
#pragma unroll 1
      for (int e = f[u].start + Head::SIZE; e < f[u].end && list.n <= list.capacity; e++) list.add(__ldg(a.right.col + e), f[u].weight * __ldg(a.right.val + e));
    }
  }
  if (list.n > list.capacity) defer(a, row.i), list.n = 0;
}

template <int U>
DEVICE void fill_lists(const MultiplyArgs& a) {
  DYNAMIC_SHARED(lists);
  List list(lists, a);
  const Row row(a.left, i64(blockIdx.x) * blockDim.x + threadIdx.x);
  list_row<false, U>(a, list, row);
  const Room room = take_room(a, row, list.n);
  if (room.first < 0) return;
#pragma unroll 1
  for (int first = room.first; first < room.end; first += WARP) {
    const int k = first + lane_index(), owner = last_lane_from(room.own, k, 1), at = (k - __shfl_sync(ALL, room.own, owner) + 1) * WARP + owner - lane_index();
    if (k < room.end) a.out.col[k] = list.keys[at], a.out.val[k] = list.values[at];
  }
}

template <int U>
DEVICE void truncate_lists(const MultiplyArgs& a) {
  DYNAMIC_SHARED(lists);
  List list(lists, a);
  const Row row(a.left, i64(blockIdx.x) * blockDim.x + threadIdx.x);
  list_row<true, U>(a, list, row);
  double total = 0;
#pragma unroll 1
  for (int k = 1; k <= list.n; k++) total += list.values[k * WARP];
  const int kept = write_largest(a, Group(0), row.i, list.keys + WARP, list.values + WARP, WARP, list.n);
  if (row.live) a.totals[row.i] = total, a.counts[row.i] = kept;
}

KERNEL(lists_fill, MultiplyArgs) { fill_lists<4>(a); }
KERNEL(lists_truncate, MultiplyArgs) { truncate_lists<4>(a); }
KERNEL(lists_fill_long, MultiplyArgs) { fill_lists<8>(a); }
KERNEL(lists_truncate_long, MultiplyArgs) { truncate_lists<8>(a); }
