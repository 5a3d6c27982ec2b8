// Products of a square matrix in half of float32's bytes, for smoothers.
//
// Row i is taken as s_i x_i + Σ a_ij (x_j − x_i), where s_i is its sum. Rounding a_ij then disturbs the
// product only in proportion to x's differences, however smooth x is, so a fixed-point number serves.
//
// A scalar entry is one word: its column, less the least of its slice, and the value in the bits that
// are left. Lanes hold the entries that they hold in the packed matrix, without the diagonal and in pairs.
// A slice whose columns lie too far apart is read from the packed matrix.
//
// A 3 × 3 block is four words beside its packed column. Each of its nine places has its own unit in each row.
#pragma once
#include "product.cuh"

constexpr int LEAST_VALUE_BITS = 11;
constexpr int MOST_VALUE_BITS = 23;
constexpr int BLOCK_VALUE_BITS = 14;
// SLICE_SLACK is the words by which a slice may outgrow its entries: half a pair for each lane, a pair that is only read, and the alignment.
constexpr int SLICE_SLACK = 50;

// Fixed is numbers of some bits, stored with a bias. Their unit is a power of two, given by its float32 exponent.
struct Fixed {
  unsigned mask, bias;

  DEVICE explicit Fixed(int bits) : mask((1u << bits) - 1), bias(1u << (bits - 1)) {}

  DEVICE unsigned exponent(float largest) const { return max(int(__float_as_uint(largest) >> 23) + 2 - __popc(mask), 1); }
  DEVICE static float unit(unsigned exponent) { return __uint_as_float(exponent << 23); }
  DEVICE unsigned encode(float v, unsigned exponent) const { return min(unsigned(int(rintf(v * unit(254 - exponent))) + int(bias)), mask); }
  // The bits go into the mantissa of 2²³, which is quicker than a conversion.
  DEVICE float decode(unsigned word) const { return __uint_as_float((word & mask) | 0x4b000000u) - __uint_as_float(bias | 0x4b000000u); }
};

// upper rounds a float32 to its upper bits, and leaves the lowest ones clear.
DEVICE unsigned upper(double v, int clear) { return (__float_as_uint(float(v)) + (1u << (clear - 1))) >> clear << clear; }

// m is packed, with values val. narrow is those in float32, and is written unless it is val.
struct AbridgeArgs { Csr m; Vector val; float* narrow; Abridged out; double* weights; float* inverse; double floor; };

// A slice's header is its first pair, its least column, its values' bits, and the most pairs of a lane.
// A lane's is the row's sum in 16 bits, its values' exponent, and its number of pairs; or 0, if the slice has no words.
//
// Digest is what a lane must know of its entries before it writes their words.
struct Digest {
  int least = 0x7fffffff, most = 0, diagonal = 0x7fffffff;
  double sum = 0, largest = 0, others = 0, pivot = 0;

  // add takes the lane's k-th entry.
  DEVICE void add(int k, int row, int col, double v) {
    sum += v, least = min(least, col), most = max(most, col);
    if (col == row) diagonal = k, pivot = v;
    else largest = fabs(v) > largest ? fabs(v) : largest, others += fabs(v);
  }
};

// write_words ends a scalar slice. col is packed, and value gives a lane's k-th from k and its packed place.
template <class F>
DEVICE void write_words(const Abridged& out, i64 slice, const Slice& start, const Digest& digest, const int* col, F value) {
  const Group warp(WARP_SHIFT);
  Slice s = start;
  const int most = warp.largest(digest.most), least = min(-warp.largest(-digest.least), most), diagonal = digest.diagonal;
  const double sum = s.sum(digest.sum);
  if (s.leader()) out.sums[s.i] = float(sum);
  const int pairs = (s.length - (diagonal < s.length) + 1) / 2, rounds = warp.largest(pairs), bits = min(__clz(most - least), MOST_VALUE_BITS);
  const bool fits = bits >= LEAST_VALUE_BITS && rounds < 256;
  unsigned next = unsigned((start.next + SLICE_SLACK * slice) / 16 * 8);
  const Fixed fixed(bits);
  const unsigned exponent = fixed.exponent(float(digest.largest));
  if (lane_index() == 0) out.slices[slice] = make_uint4(next, least, bits, rounds);
  out.heads[slice * WARP + lane_index()] = fits ? upper(sum, 16) | exponent << 8 | pairs : 0;
  if (!fits) return;

  auto word = [&](int k) {
    const Slice::Step step = s.step(k);
    const int at = step.start + step.rank;
    return k < s.length ? unsigned(col[at] - least) << bits | fixed.encode(value(k, at), exponent) : fixed.bias;
  };
  unsigned first = word(0);
  for (int p = 0; p < rounds; p += 2) {
    unsigned w[5] = {first};
#pragma unroll
    for (int u = 1; u < 5; u++) w[u] = word(2 * p + u);
#pragma unroll
    for (int u = 0; u < 2; u++) {
      const int k = 2 * (p + u);
      const unsigned active = __ballot_sync(ALL, p + u < pairs);
      const uint2 pair = make_uint2(diagonal <= k ? w[2 * u + 1] : w[2 * u], diagonal <= k + 1 ? w[2 * u + 2] : w[2 * u + 1]);
      if (p + u < pairs) as<uint2>(out.words)[next + lanes_before(active)] = pair;
      next += __popc(active);
    }
    first = w[4];
  }
}

KERNEL(abridge_1, AbridgeArgs) {
  constexpr int U = 4;
  const i64 slice = thread_index() / WARP;
  if (slice * WARP >= a.m.rows << a.m.shift) return;
  const Slice start(a.m, slice);
  Slice s = start;
  Digest digest;
  for (int k = 0; s.reaches(k); k += U) {
    int at[U], col[U];
    u64 bits[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      const Slice::Step step = s.step(k + u);
      at[u] = step.start + step.rank;
      if (k + u < s.length) col[u] = __ldg(a.m.col + at[u]), bits[u] = a.val.bits(at[u]);
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (k + u >= s.length) continue;
      const double v = a.val.value(bits[u]);
      if (a.val.form == WIDE) a.narrow[at[u]] = float(v);
      digest.add(k + u, s.i, col[u], v);
    }
  }
  const double pivot = s.sum(digest.pivot), others = s.sum(digest.others);
  const double widest = fmax(s.largest(digest.largest), fabs(pivot)), l1 = pivot < 0 ? pivot - others : pivot + others;
  if (s.leader() && a.weights) a.weights[s.i] = widest > 0 ? 1 / widest : 1;
  if (s.leader() && a.inverse) a.inverse[s.i] = fabs(l1) > a.floor ? float(1 / l1) : 0;
  write_words(a.out, slice, start, digest, a.m.col, [&](int, int at) { return a.narrow[at]; });
}

// heads has, for each place of a block and then each row, the row's sum in 24 bits and its values' exponent.
KERNEL(abridge_3, AbridgeArgs) {
  const Slice start(a.m, thread_index() / WARP);
  const Fixed fixed(BLOCK_VALUE_BITS);
  Slice s = start;
  double sum[9] = {};
  float largest[9] = {};
  for (int k = 0; s.reaches(k); k++) {
    const Slice::Step at = s.step(k);
    if (k >= s.length) continue;
    const i64 first = i64(at.start) * 9 + at.rank;
    const bool own = __ldg(a.m.col + at.start + at.rank) == s.i;
    u64 bits[9];
#pragma unroll
    for (int e = 0; e < 9; e++) bits[e] = a.val.bits(first + e * at.lanes);
#pragma unroll
    for (int e = 0; e < 9; e++) {
      const double v = a.val.value(bits[e]);
      if (a.val.form == WIDE) a.narrow[first + e * at.lanes] = float(v);
      sum[e] += v, largest[e] = fmaxf(largest[e], own ? 0 : fabsf(float(v)));
    }
  }
  unsigned exponent[9];
#pragma unroll
  for (int e = 0; e < 9; e++) {
    exponent[e] = fixed.exponent(s.largest(largest[e])), sum[e] = s.sum(sum[e]);
    if (s.leader()) a.out.heads[e * a.m.rows + s.i] = upper(sum[e], 8) | exponent[e];
  }
  s = start;
  for (int k = 0; s.reaches(k); k++) {
    const Slice::Step at = s.step(k);
    if (k >= s.length) continue;
    const bool own = __ldg(a.m.col + at.start + at.rank) == s.i;
    unsigned w[5] = {};
#pragma unroll
    for (int e = 0; e < 9; e++) {
      const float v = a.narrow[i64(at.start) * 9 + at.rank + e * at.lanes];
      const u64 bits = u64(fixed.encode(own ? 0 : v, exponent[e])) << e * BLOCK_VALUE_BITS % 32;
      w[e * BLOCK_VALUE_BITS / 32] |= unsigned(bits), w[e * BLOCK_VALUE_BITS / 32 + 1] |= unsigned(bits >> 32);
    }
    as<uint4>(a.out.words)[at.start + at.rank] = make_uint4(w[0], w[1], w[2], w[3]);
  }
}

// by_differences is a lane's share of the product with the packed matrix, given each x_i.
template <int K>
DEVICE void by_differences(const ProductArgs<K>& a, int slice, const float (&own)[K], float (&t)[K]) {
  Slice s(a.m, slice);
  const float sum = s.leader() ? __ldg(a.abridged.sums + s.i) : 0;
  scalar_terms<float, float, 4>(a, s, own, t);
#pragma unroll
  for (int v = 0; v < K; v++) t[v] += sum * own[v];
}

template <int K>
DEVICE void by_words(const ProductArgs<K>& a, uint4 header, unsigned head, const float (&own)[K], float (&t)[K]) {
  constexpr int U = K == 1 ? 4 : 2;
  const int pairs = head & 255, bits = header.z;
  const Fixed fixed(bits);
  unsigned next = header.x;
#pragma unroll 1
  for (int p = 0; p < int(header.w); p += U) {
    unsigned w[2 * U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      const unsigned active = __ballot_sync(ALL, p + u < pairs);
      const uint2 pair = __ldg(as<uint2>(a.abridged.words) + (next + lanes_before(active)));
      w[2 * u] = p + u < pairs ? pair.x : fixed.bias, w[2 * u + 1] = p + u < pairs ? pair.y : fixed.bias;
      next += __popc(active);
    }
#pragma unroll
    for (int v = 0; v < K; v++) {
      const float* x = as<float>(a.with[v].x);
      float got[2 * U];
#pragma unroll
      for (int e = 0; e < 2 * U; e++) got[e] = __ldg(x + (header.y + (w[e] >> bits)));
#pragma unroll
      for (int e = 0; e < 2 * U; e++) t[v] += fixed.decode(w[e]) * (got[e] - own[v]);
    }
  }
  const float sum = Group(int(a.m.shift)).sub == 0 ? __uint_as_float(head & 0xffff0000u) : 0;
#pragma unroll
  for (int v = 0; v < K; v++) t[v] = t[v] * Fixed::unit(head >> 8 & 255) + sum * own[v];
}

template <int K, bool WORDS, Dotting DOTS>
DEVICE void abridged_rows(const ProductArgs<K>& a) {
  each_slice<DOTS, false>(a, [&](int slice, double (&sums)[K][2]) {
    const Place row(slice, a.m);
    const uint4 header = WORDS ? __ldg(a.abridged.slices + slice) : uint4{};
    const unsigned head = WORDS ? __ldg(a.abridged.heads + i64(slice) * WARP + lane_index()) : 0;
    scalar_rows<float, DOTS>(a, row, sums, [&](float (&t)[K]) {
      float own[K];
#pragma unroll
      for (int v = 0; v < K; v++) own[v] = row.live ? __ldg(as<float>(a.with[v].x) + row.i) : 0;
      if (head) by_words(a, header, head, own, t);
      else by_differences(a, slice, own, t);
    });
  });
}

template <int K>
DEVICE void abridged_block_rows(const ProductArgs<K>& a, int slice, double (&sums)[K][2]) {
  constexpr int U = K == 1 ? 2 : 1;
  const Fixed fixed(BLOCK_VALUE_BITS);
  Slice s(a.m, slice);
  const i64 i = s.live ? s.i : 0;
  float own[K][3], by_place[K][9] = {}, t[K][3] = {};
#pragma unroll
  for (int v = 0; v < K; v++)
#pragma unroll
    for (int c = 0; c < 3; c++) own[v][c] = __ldg(as<float>(a.with[v].x) + 3 * i + c);
#pragma unroll 1
  for (int k = 0; s.reaches(k); k += U) {
    uint4 block[U];
    int col[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      const Slice::Step at = s.step(k + u);
      col[u] = int(i), block[u] = uint4{};
      if (k + u < s.length) col[u] = __ldg(a.m.col + at.start + at.rank), block[u] = __ldg(as<uint4>(a.abridged.words) + at.start + at.rank);
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      const unsigned w[5] = {block[u].x, block[u].y, block[u].z, block[u].w};
#pragma unroll
      for (int e = 0; e < 9; e++) {
        const int first = e * BLOCK_VALUE_BITS;
        const float entry = fixed.decode(unsigned((u64(w[first / 32 + 1]) << 32 | w[first / 32]) >> first % 32));
#pragma unroll
        for (int v = 0; v < K; v++) by_place[v][e] += entry * (__ldg(as<float>(a.with[v].x) + 3 * i64(col[u]) + e % 3) - own[v][e % 3]);
      }
    }
  }
#pragma unroll
  for (int e = 0; e < 9; e++) {
    const unsigned head = __ldg(a.abridged.heads + e * a.m.rows + i);
    const float sum = s.sub == 0 ? __uint_as_float(head & ~255u) : 0;
#pragma unroll
    for (int v = 0; v < K; v++) t[v][e / 3] += by_place[v][e] * Fixed::unit(head & 255) + sum * own[v][e % 3];
  }
  end_block_rows<3>(a, s, t, sums);
}

template <int K>
DEVICE void abridged_blocks(const ProductArgs<K>& a) {
  each_slice<ANY_DOTS, false>(a, [&](int slice, double (&sums)[K][2]) { abridged_block_rows(a, slice, sums); });
}

KERNEL(abridged1_differences, ProductArgs<1>) { abridged_rows<1, false, ANY_DOTS>(a); }
KERNEL(abridged1_words, ProductArgs<1>) { abridged_rows<1, true, ANY_DOTS>(a); }
KERNEL(abridged1_cg, ProductArgs<1>) { abridged_rows<1, true, OF_CG>(a); }
KERNEL(abridged1_bare, ProductArgs<1>) { abridged_rows<1, true, NO_DOTS>(a); }
BOUNDED_KERNEL(5, abridged1_blocks, ProductArgs<1>) { abridged_blocks(a); }
KERNEL(abridged4_differences, ProductArgs<4>) { abridged_rows<4, false, ANY_DOTS>(a); }
KERNEL(abridged4_words, ProductArgs<4>) { abridged_rows<4, true, ANY_DOTS>(a); }
KERNEL(abridged4_blocks, ProductArgs<4>) { abridged_blocks(a); }
