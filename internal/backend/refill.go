package backend

// Refilling is new values for an operator, with all that follows them in the same pass.
type Refilling struct {
	// Values are in the order of the matrix that was packed or, if Expanded, of its scalar rows.
	// If they are absent, the operator keeps its own, and Sizes is set to theirs.
	Values   Buffer
	Expanded bool
	Scale    float64 // multiplies them
	Sizes    Buffer  // the reference for each row of blocks; see Drift

	// The rest may be absent.
	Copy    Buffer    // float32: receives the values too
	Short   *Operator // in place of Copy: one that was abridged from the operator, and is so again
	Weights Buffer    // receives the RowWeights
	// Inverse is block diagonal, and is set to FirstInverse / q.
	Inverse, FirstInverse Buffer
}

// Drift holds sums and maxima that say how far a matrix has moved from a reference.
type Drift [DriftFields]float64

// Merge adds the drift of further rows.
func (d *Drift) Merge(other Drift) { merge(d[:], other[:], DriftGrowth) }

// merge adds up the fields before firstMax, and takes the larger of the others.
func merge(into, other []float64, firstMax int) {
	for f, v := range other {
		if f < firstMax {
			into[f] += v
		} else {
			into[f] = max(into[f], v)
		}
	}
}
