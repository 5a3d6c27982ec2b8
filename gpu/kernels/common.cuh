// What all kernels share. Each takes one struct of 8-byte fields, whose Go twin go generate writes.
// Warp operations always use the full mask, so their loops run to the longest lane of a warp.
#pragma once
#include "shared.cuh"

#ifndef AMGSRV_EMULATED
#define KERNEL(name, ...) extern "C" __global__ void __launch_bounds__(256) name(const __VA_ARGS__ a)
// Told how many blocks a multiprocessor should hold, the compiler spends the registers that this leaves on loads in flight.
#define BOUNDED_KERNEL(blocks, name, ...) extern "C" __global__ void __launch_bounds__(256, blocks) name(const __VA_ARGS__ a)
#define DYNAMIC_SHARED(name) extern __shared__ __align__(16) char name[]
// A kernel that begins with this may be scheduled while the one before it in a graph still runs, and waits here for its
// end. That hides the launch. The generator puts the instructions in the mark's place for cards that have them.
#define STARTS_EARLY asm volatile("/*starts early*/" ::: "memory")
#else
#define STARTS_EARLY
#define BOUNDED_KERNEL(blocks, ...) KERNEL(__VA_ARGS__)
#endif
#define DEVICE __device__ __forceinline__

typedef long long i64;
typedef unsigned long long u64;
typedef i64 flag;  // a bool in Go

constexpr unsigned ALL = 0xffffffffu;
constexpr int WARP_SHIFT = 5;
constexpr int WARP = 1 << WARP_SHIFT;
constexpr int BLOCK = 256;

DEVICE i64 thread_index() { return i64(blockIdx.x) * BLOCK + threadIdx.x; }
DEVICE int lane_index() { return threadIdx.x & (WARP - 1); }
DEVICE int lanes_before(unsigned votes) { return __popc(votes & ((1u << lane_index()) - 1)); }

DEVICE unsigned hash(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

// first_above returns the first k in [0, n] with sorted[k] > x.
template <class T>
DEVICE int first_above(const T* sorted, int n, T x) {
  int lo = 0;
  while (lo < n) {
    int mid = lo + (n - lo) / 2;
    if (__ldg(sorted + mid) <= x) lo = mid + 1;
    else n = mid;
  }
  return lo;
}

// count_below returns how many of n numbers are less than x.
DEVICE int count_below(const int* numbers, int n, int x) {
  int count = 0;
#pragma unroll 8
  for (int k = 0; k < n; k++) count += __ldg(numbers + k) < x;
  return count;
}

// Group is a power of two of neighbouring lanes that work together.
struct Group {
  int size, sub;

  DEVICE explicit Group(int shift) : size(1 << shift), sub(threadIdx.x & (size - 1)) {}

  template <class T>
  DEVICE T sum(T v) const {
    for (int step = size / 2; step; step /= 2) v += __shfl_xor_sync(ALL, v, step);
    return v;
  }
  template <class T>
  DEVICE T largest(T v) const {
    for (int step = size / 2; step; step /= 2) {
      T other = __shfl_xor_sync(ALL, v, step);
      v = other > v ? other : v;
    }
    return v;
  }
  DEVICE unsigned votes(bool vote) const { return __ballot_sync(ALL, vote) >> (lane_index() - sub) & ALL >> (WARP - size); }
  DEVICE bool any(bool vote) const { return votes(vote) != 0; }
  // place numbers the lanes that vote from next on, and advances next past them.
  DEVICE int place(bool vote, int& next) const {
    const unsigned all = votes(vote);
    const int at = next + __popc(all & ((1u << sub) - 1));
    next += __popc(all);
    return at;
  }
};

// Csr is a matrix, and log2 of the lanes that share each of its rows.
struct Csr {
  int* ptr;
  int* col;
  double* val;
  i64 rows, shift;
};

// Place is the row of a lane's group.
struct Place : Group {
  int i;
  bool live;

  DEVICE Place(const Csr& m, i64 thread) : Group(int(m.shift)), i(int(thread >> m.shift)), live(thread >> m.shift < m.rows) {}
  // The same for a lane of the given warp.
  DEVICE Place(int warp, const Csr& m) : Group(int(m.shift)), i((warp << (WARP_SHIFT - int(m.shift))) + (lane_index() >> int(m.shift))), live(i < int(m.rows)) {}
  DEVICE bool leader() const { return live && sub == 0; }
};

// Row is one lane's view of its group's row. Past the last row it is empty.
struct Row : Place {
  int lo = 0, hi = 0;

  DEVICE Row(const Csr& m, const Place& place) : Place(place) {
    if (live) lo = __ldg(m.ptr + i), hi = __ldg(m.ptr + i + 1);
  }
  DEVICE Row(const Csr& m, i64 thread) : Row(m, Place(m, thread)) {}
  DEVICE explicit Row(const Csr& m) : Row(m, thread_index()) {}

  DEVICE void skip() { hi = lo; }

  template <class F>
  DEVICE void each(F visit) const {
#pragma unroll 4
    for (int k = lo + sub; k < hi; k += size) visit(k);
  }

  // These two load several entries before they use the first. columns may visit one twice.
  static constexpr int AHEAD = 4;
  template <class F>
  DEVICE void columns(const Csr& m, F visit) const {
    for (int k = lo + sub; k < hi; k += 2 * AHEAD * size) {
      int j[2 * AHEAD];
#pragma unroll
      for (int u = 0; u < 2 * AHEAD; u++) j[u] = __ldg(m.col + (k + u * size < hi ? k + u * size : k));
#pragma unroll
      for (int u = 0; u < 2 * AHEAD; u++) visit(j[u]);
    }
  }
  // fetch(j) reads what visit(j, v, fetched) needs to know of column j.
  template <class G, class F>
  DEVICE void entries(const Csr& m, G fetch, F visit) const {
    for (int k = lo + sub; k < hi; k += AHEAD * size) {
      int j[AHEAD];
      double v[AHEAD];
      decltype(fetch(0)) fetched[AHEAD];
#pragma unroll
      for (int u = 0; u < AHEAD; u++) {
        const int at = k + u * size < hi ? k + u * size : k;
        j[u] = __ldg(m.col + at), v[u] = __ldg(m.val + at);
      }
#pragma unroll
      for (int u = 0; u < AHEAD; u++) fetched[u] = fetch(j[u]);
#pragma unroll
      for (int u = 0; u < AHEAD; u++)
        if (k + u * size < hi) visit(j[u], v[u], fetched[u]);
    }
  }
  template <class F>
  DEVICE void entries(const Csr& m, F visit) const {
    entries(m, [](int) { return 0; }, [&](int j, double v, int) { visit(j, v); });
  }
};

// last_lane_from returns the last of every size lanes whose start is at most k. The starts must ascend.
DEVICE int last_lane_from(int start, int k, int size) {
  int lane = 0;
#pragma unroll
  for (int step = WARP / 2; step; step /= 2)
    if (step >= size) lane += __shfl_sync(ALL, start, lane + step) <= k ? step : 0;
  return lane;
}

// Run is all entries [first, end) of a warp's rows, for lanes that take them in turn. Stores of a row at a time
// would each fill a small part of a sector, at several times the cost.
struct Run : Row {
  int first, end, shift;

  DEVICE explicit Run(const Csr& m) : Row(m), shift(int(m.shift)) {
    if (!live) lo = hi = __ldg(m.ptr + m.rows);
    first = __shfl_sync(ALL, lo, 0), end = __shfl_sync(ALL, hi, WARP - 1);
  }
  // owner returns the first lane of the row that has entry k. All lanes must call it.
  DEVICE int owner(int k) const { return last_lane_from(lo, k, size); }
  DEVICE int row_of(int owner) const { return i + (owner >> shift) - (lane_index() >> shift); }
};

// block_reduce combines v over a block, in a fixed order. All threads get the result.
template <int WARPS = BLOCK / WARP, class T, class F>
DEVICE T block_reduce(T v, F combine) {
  __shared__ T warps[WARPS];
  for (int step = WARP / 2; step; step /= 2) v = combine(v, __shfl_xor_sync(ALL, v, step));
  __syncthreads();
  if (lane_index() == 0) warps[threadIdx.x / WARP] = v;
  __syncthreads();
  v = warps[0];
  for (int w = 1; w < WARPS; w++) v = combine(v, warps[w]);
  return v;
}

template <class T>
DEVICE T block_sum(T v) { return block_reduce(v, [](T x, T y) { return x + y; }); }
template <class T>
DEVICE T block_largest(T v) { return block_reduce(v, [](T x, T y) { return x > y ? x : y; }); }
