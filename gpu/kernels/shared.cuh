// The constants on which all devices agree. go generate copies them, with their comments, to package backend.
#pragma once

// MaxBlock is the largest side of a matrix's blocks.
constexpr int MAX_BLOCK = 16;

// MaxColours is the most colours that Colour gives out.
constexpr int MAX_COLOURS = 64;

// InverseWithin is how far from 1 the diagonal of a matrix times its dense inverse may be.
constexpr double INVERSE_WITHIN = 1e-8;

// NegligiblePivot is the share of its diagonal entry below which a block's pivot counts as zero.
constexpr double NEGLIGIBLE_PIVOT = 1e-11;

// LostPivot is the size below which a pivot is rounding error, in a block whose rows and columns have size 1.
constexpr double LOST_PIVOT = 1e-14;

// MostPivotGrowth bounds the trace of E⁻¹ a_ii, for a pivot E of an incomplete factorisation.
constexpr double MOST_PIVOT_GROWTH = 1e6;

// LeastAccumulation is the share of a_ii that Decouple adds to a column's sum, which in a steady state is only rounding error.
constexpr double LEAST_ACCUMULATION = 1e-8;

// WidestReducedRow is the largest sum of magnitudes, at a unit diagonal, that Decouple accepts from true IMPES.
constexpr double WIDEST_REDUCED_ROW = 3;

// FixedWithin is the share of its diagonal below which the rest of an edge's row leaves it a fixed value: a unit row, or a penalty.
constexpr double FIXED_WITHIN = 1e-3;

// SquareWithin is the cosine below which an edge counts as square to an axis.
constexpr double SQUARE_WITHIN = 1e-6;

// BalancedWithin is the share of a row's magnitudes below which their sum counts as zero.
constexpr double BALANCED_WITHIN = 1e-12;

// WaveMargin is the share of its diagonal by which a complex row's sum must be negative to count as a wave's.
constexpr double WAVE_MARGIN = 1e-9;

// A key is a row's state in the search for an independent set, as an unsigned 32-bit number.
enum : unsigned {
  FINE = 0,             // decided: interpolated from others
  ISOLATED = 1,         // decided: left to the smoother
  COARSE = 0x80000000,  // decided: this bit is set on the priority
};

// The rules of a Weighing.
enum Rule {
  LUMP,     // what is missing equals the row's own value: scale = −1 / (excess − reached)
  RESERVE,  // scale = −1 / (excess − reached − μ), and the new share is reached / (reached + μ)
  STRETCH,  // the reached neighbours stand for all: scale = −all / (reached s_ii)
  JOIN,     // for aggregates: scale = 1 / reached, and Isolated rows reach nobody
};

// FixedAbove is how many times the rest of its row a diagonal entry must be for the row only to fix a value.
constexpr double FIXED_ABOVE = 1e8;

// MarkNear marks a near neighbour. A sum of marks tells whether it includes MarkOwn, or else a MarkNear.
constexpr double MARK_NEAR = 1;

// MarkFar marks a far neighbour.
constexpr double MARK_FAR = 1e-10;

// MarkOwn marks the node itself.
constexpr double MARK_OWN = -1e10;

// The fields of a Survey.
enum {
  SKEW,             // Σ w_ij h_ij for a pseudo-random h_ij = −h_ji of size about 1
  OFF_DIAGONAL,     // Σ w_ij², i ≠ j
  NEGATIVE_ROWS,    // rows with a_ii < 0
  ZERO_ROWS,        // rows with a_ii = 0
  DEFECT,           // Σ_i sqrt(|Σ_j a_ij| / Σ_j |a_ij|): how far the constant is from the null space
  SCALED_DEFECT,    // the same for w
  WRONG_SIGN,       // Σ_i (|a_ij| with the sign of a_ii, i ≠ j) / Σ_j |a_ij|
  BALANCED_ROWS,    // rows that sum to zero, within rounding
  DECOUPLED_ROWS,   // rows with nothing but zeros off the diagonal
  DOMINANT_ROWS,    // rows with |a_ii| ≥ Σ |a_ij|, i ≠ j, within rounding
  WEAK_ENTRIES,     // nonzero entries off the diagonal below a tenth of their row's largest
  UNIT_ROWS,        // rows with nothing but their diagonal entry
  PENALTY_ROWS,     // other rows with |a_ii| > FixedAbove Σ |a_ij|, i ≠ j
  MAX_DIAGONAL,     // the first of the maxima: 1 / s_i²
  MAX_INVERSE,      // s_i²
  MAX_ROW_ENTRIES,  // the longest row
  SURVEY_FIELDS,    // their number
};

// The fields of a Drift. The size of a row of blocks is the sum of its magnitudes, and q is that over its reference.
enum {
  DRIFT_SQUARES,   // Σ ((q − 1) / (q + 1))²
  DRIFT_BALANCED,  // scalar rows that sum to zero, within rounding
  DRIFT_DEFECT,    // Σ_i |Σ_j a_ij| / Σ_j |a_ij|, over the others
  DRIFT_NEGATIVE,  // scalar rows with Σ_j a_ij |a_ij| < 0
  DRIFT_GROWTH,    // the first of the maxima: q
  DRIFT_DECLINE,   // 1 / q
  DRIFT_FIELDS,    // their number
};
