// The analysis of a scalar matrix.
#pragma once
#include "common.cuh"

struct EquilibrateArgs { Csr m; double* s; };
KERNEL(equilibrate, EquilibrateArgs) {
  Row row(a.m);
  int at = -1;
#pragma unroll 8
  for (int k = row.lo + row.sub; k < row.hi; k += row.size) at = __ldg(a.m.col + k) == row.i ? k : at;
  double pivot = row.sum(at < 0 ? 0 : __ldg(a.m.val + at)), largest = 0;
  if (__any_sync(ALL, row.live && pivot == 0)) {
    row.each([&](int k) { largest = fmax(largest, fabs(__ldg(a.m.val + k))); });
    largest = row.largest(largest);
  }
  if (pivot == 0) pivot = largest > 0 ? largest : 1;
  if (row.leader()) a.s[row.i] = copysign(1 / sqrt(fabs(pivot)), pivot);
}

DEVICE double skew_weight(unsigned i, unsigned j) {
  float h = float(hash(min(i, j) * 0x9e3779b1u + max(i, j)) >> 8) / (1 << 24);
  return i > j ? -0.5 - h : 0.5 + h;
}

// share_of returns part / whole to the precision of float32, for a part between 0 and the whole.
DEVICE float share_of(double part, double whole) {
  const double unit = __longlong_as_double((2046 - min(max(__double_as_longlong(whole) >> 52, 1ll), 2045ll)) << 52);
  return float(part * unit) / float(whole * unit);
}

// The blocks take span turns at tiles of BLOCK lanes, and each leaves one survey.
struct SurveyArgs { Csr m; const double* s; const unsigned* ghost_ids; i64 first, span; double* partial; };
BOUNDED_KERNEL(4, survey, SurveyArgs) {
  double skew = 0, squares = 0, least = INFINITY, most = 0;
  int weak = 0, longest = 0;
  int counted = 0;  // lane f counts the warp's rows for field f
  double defect = 0, scaled_defect = 0, wrong_sign = 0;
  for (int n = 0; n < a.span; n++) {
    const Row row(a.m, (i64(n) * gridDim.x + blockIdx.x) * BLOCK + threadIdx.x);
    const double s = row.live ? __ldg(a.s + row.i) : 1;
    double diagonal = 0, sum = 0, scaled_sum = 0, scaled_size = 0, wrong = 0, largest = 0, others = 0;
    row.entries(a.m, [&](int j) { return __ldg(a.s + j); }, [&](int j, double v, double other) {
      double w = fabs(s) * v * fabs(other);
      sum += v, scaled_sum += w, scaled_size += fabs(w);
      if (j == row.i) diagonal = v, v = w = 0;
      skew += w * skew_weight(unsigned(a.first + row.i), j < a.m.rows ? unsigned(a.first + j) : __ldg(a.ghost_ids + (j - a.m.rows)));
      squares += w * w, others += fabs(v), largest = fabs(v) > largest ? fabs(v) : largest;
      wrong += (v > 0) == (s > 0) ? fabs(v) : 0;
    });
    for (int step = row.size / 2; step; step /= 2) {
      auto other = [&](double v) { return __shfl_xor_sync(ALL, v, step); };
      diagonal += other(diagonal), sum += other(sum), wrong += other(wrong), others += other(others);
      scaled_sum += other(scaled_sum), scaled_size += other(scaled_size), largest = fmax(largest, other(largest));
    }
    row.entries(a.m, [&](int j, double v) { weak += j != row.i && v != 0 && fabs(v) < 0.1 * largest; });
    const double size = others + fabs(diagonal);
    auto count = [&](int field, bool holds) {
      const int rows = __popc(__ballot_sync(ALL, row.leader() && holds));
      counted += lane_index() == field ? rows : 0;
    };
    count(NEGATIVE_ROWS, diagonal < 0), count(ZERO_ROWS, diagonal == 0), count(DECOUPLED_ROWS, largest == 0);
    count(UNIT_ROWS, largest == 0 && diagonal != 0), count(PENALTY_ROWS, largest > 0 && fabs(diagonal) > FIXED_ABOVE * others);
    count(BALANCED_ROWS, fabs(sum) <= BALANCED_WITHIN * size), count(DOMINANT_ROWS, 2 * fabs(diagonal) >= size * (1 - BALANCED_WITHIN));
    if (!row.leader()) continue;
    if (largest > 0) defect += sqrtf(share_of(fabs(sum), size)), scaled_defect += sqrtf(share_of(fabs(scaled_sum), scaled_size)), wrong_sign += share_of(wrong, size);
    if (size > 0) least = fmin(least, fabs(s)), most = fmax(most, fabs(s));
    longest = max(longest, row.hi - row.lo);
  }
#pragma unroll 1
  for (int f = 0; f < SURVEY_FIELDS; f++) {
    double v = lane_index() == f ? counted : 0;
    switch (f) {
      case SKEW: v = skew; break;
      case OFF_DIAGONAL: v = squares; break;
      case DEFECT: v = defect; break;
      case SCALED_DEFECT: v = scaled_defect; break;
      case WRONG_SIGN: v = wrong_sign; break;
      case WEAK_ENTRIES: v = weak; break;
      case MAX_DIAGONAL: v = 1 / (least * least); break;
      case MAX_INVERSE: v = most * most; break;
      case MAX_ROW_ENTRIES: v = longest; break;
    }
    v = f < MAX_DIAGONAL ? block_sum(v) : block_largest(v);
    if (threadIdx.x == 0) a.partial[blockIdx.x * SURVEY_FIELDS + f] = v;
  }
}
