// Conversions between CSR and the packed layout of product.cuh.
#pragma once
#include "product.cuh"

// Kernels with a Stage have blocks of STAGED_WARPS, and room entries of shared memory for each.
constexpr int STAGED_WARPS = 4;

struct Entry { int col; double val; };

// Stage holds a scalar slice's range of entries, if it fits. Lanes with long rows would otherwise each touch a cache line of their own.
struct Stage {
  Slice slice;
  int first, count;
  double* val;
  int* col;
  bool fits;

  // A block's warps take the given group of slices.
  DEVICE Stage(const Csr& m, int group, int room) : slice(m, group * STAGED_WARPS + threadIdx.x / WARP), first(slice.next) {
    DYNAMIC_SHARED(stages);
    val = as<double>(stages) + threadIdx.x / WARP * room, col = as<int>(as<double>(stages) + STAGED_WARPS * room) + threadIdx.x / WARP * room;
    count = Group(WARP_SHIFT).largest(slice.hi) - first, fits = count <= room;
  }
  // fill copies the range of two arrays, and moves the pointers so that they find it here.
  DEVICE void fill(const int*& cols, const double*& vals) const {
    constexpr int U = 8;
    if (!fits) return;
    __syncwarp();
    for (int k = lane_index(); k < count; k += U * WARP) {
      Entry e[U];
#pragma unroll
      for (int u = 0; u < U; u++)
        if (k + u * WARP < count) e[u] = {__ldg(cols + first + k + u * WARP), __ldg(vals + first + k + u * WARP)};
#pragma unroll
      for (int u = 0; u < U; u++)
        if (k + u * WARP < count) col[k + u * WARP] = e[u].col, val[k + u * WARP] = e[u].val;
    }
    __syncwarp();
    cols = col - first, vals = val - first;
  }
  // each_place calls load with the places of a lane's next few entries, in CSR and packed, and then store with those and what it gave.
  template <class L, class S>
  DEVICE void each_place(L load, S store) const {
    constexpr int U = 4;
    Slice s = slice;
    for (int k = 0; s.reaches(k); k += U) {
      int at[U];
      decltype(load(0, 0)) entry[U];
#pragma unroll
      for (int u = 0; u < U; u++) {
        const Slice::Step step = s.step(k + u);
        at[u] = step.start + step.rank;
        if (k + u < s.length) entry[u] = load(s.lo + s.sub + (k + u) * s.size, at[u]);
      }
#pragma unroll
      for (int u = 0; u < U; u++)
        if (k + u < s.length) store(s.lo + s.sub + (k + u) * s.size, at[u], entry[u]);
    }
  }
};

struct PackArgs { Csr m; i64 area; int *ptr, *col; Vector val; i64 room; };

DEVICE void copy_offsets(const PackArgs& a, const Slice& s) {
  if (s.leader()) a.ptr[s.i + 1] = s.hi;
  if (thread_index() == 0) a.ptr[0] = 0;
}

// A lane loads U blocks before it stores the first. AREA = 0 takes their size from the arguments.
template <int AREA, int U>
DEVICE void pack(const PackArgs& a) {
  constexpr int HELD = AREA ? AREA : 1;
  const int area = AREA ? AREA : int(a.area);
  Slice s(a.m, thread_index() / WARP);
  copy_offsets(a, s);
  for (int k = 0; s.reaches(k); k += U) {
    int col[U];
    double val[U][HELD];
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int from = s.lo + s.sub + (k + u) * s.size;
      if (k + u >= s.length) continue;
      col[u] = __ldg(a.m.col + from);
#pragma unroll
      for (int e = 0; e < HELD; e++) val[u][e] = __ldg(a.m.val + i64(from) * area + e);
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      const Slice::Step at = s.step(k + u);
      if (k + u >= s.length) continue;
      const i64 from = s.lo + s.sub + (k + u) * s.size, to = i64(at.start) * area + at.rank;
      a.col[at.start + at.rank] = col[u];
#pragma unroll
      for (int e = 0; e < HELD; e++) a.val.set(to + e * at.lanes, val[u][e]);
#pragma unroll 8
      for (int e = HELD; e < area; e++) a.val.set(to + e * at.lanes, __ldg(a.m.val + from * area + e));
    }
  }
}

KERNEL(pack_long, PackArgs) {
  const Stage stage(a.m, blockIdx.x, int(a.room));
  const int* col = a.m.col;
  const double* val = a.m.val;
  copy_offsets(a, stage.slice);
  stage.fill(col, val);
  stage.each_place([&](int k, int) { return Entry{col[k], val[k]}; }, [&](int, int at, Entry e) { a.col[at] = e.col, a.val.set(at, e.val); });
}

KERNEL(pack_1, PackArgs) { pack<1, 8>(a); }
KERNEL(pack_9, PackArgs) { pack<9, 2>(a); }
KERNEL(pack_18, PackArgs) { pack<18, 1>(a); }
KERNEL(pack_any, PackArgs) { pack<0, 4>(a); }

struct UnpackArgs { Csr m; i64 area; const int* col; Vector val; i64 room; };
KERNEL(unpack, UnpackArgs) {
  const Stage stage(a.m, blockIdx.x, int(a.room));
  auto fetch = [&](int, int at) { return Entry{__ldg(a.col + at), a.m.val ? a.val.get(at) : 0}; };
  auto store = [&](int k, int, Entry e) {
    a.m.col[k] = e.col;
    if (a.m.val) a.m.val[k] = e.val;
  };
  if (!stage.fits) return stage.each_place(fetch, store);
  stage.each_place(fetch, [&](int k, int, Entry e) { stage.col[k - stage.first] = e.col, stage.val[k - stage.first] = e.val; });
  __syncwarp();
#pragma unroll 4
  for (int k = lane_index(); k < stage.count; k += WARP) store(stage.first + k, 0, Entry{stage.col[k], stage.val[k]});
}

// Scattered stores cost more than scattered loads, so the whole warp writes a step's blocks in their order.
KERNEL(unpack_blocks, UnpackArgs) {
  __shared__ int targets[BLOCK];
  int* target = targets + (threadIdx.x & ~(WARP - 1));
  const int area = int(a.area);
  Slice s(a.m, thread_index() / WARP);
  for (int k = 0; s.reaches(k); k++) {
    Slice::Step at = s.step(k);
    if (k < s.length) {
      target[at.rank] = s.lo + s.sub + k * s.size;
      a.m.col[target[at.rank]] = __ldg(a.col + at.start + at.rank);
    }
    __syncwarp();
#pragma unroll 4
    for (int n = lane_index(); n < at.lanes * area; n += WARP) {
      const int rank = n / area, e = n % area;
      a.m.val[target[rank] * a.area + e] = a.val.get(at.start * a.area + rank + e * at.lanes);
    }
    __syncwarp();
  }
}
