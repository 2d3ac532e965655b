package loop

import "math"

// vector is a set of features, hashed into a few dimensions. The cosine of two
// vectors estimates the overlap of their sets.
type vector struct {
	parts  [128]int8
	length float32
}

func (v *vector) cosine(other *vector) float32 {
	if v.length == 0 || other.length == 0 {
		return 0
	}
	var dot int32
	for i, part := range v.parts {
		dot += int32(part) * int32(other.parts[i])
	}
	return float32(dot) / (v.length * other.length)
}

// vectorBuilder counts each feature once, so that the keys and markup that a
// long text repeats do not outweigh its content.
type vectorBuilder struct {
	seen [256]uint64
	sums [128]int16
}

// add reports whether the feature is new.
func (b *vectorBuilder) add(feature uint64) bool {
	if !setBit(b.seen[:], feature>>8) {
		return false
	}
	b.sums[feature&127] += int16(feature>>6&2) - 1
	return true
}

func (b *vectorBuilder) vector() (v vector) {
	var squares int32
	for i, sum := range b.sums {
		v.parts[i] = int8(max(-127, min(127, sum)))
		squares += int32(v.parts[i]) * int32(v.parts[i])
	}
	v.length = float32(math.Sqrt(float64(squares)))
	return v
}

// setBit reports whether the bit was clear. The set's length is a power of two.
func setBit(set []uint64, hash uint64) bool {
	word, bit := &set[hash>>6&uint64(len(set)-1)], uint64(1)<<(hash&63)
	wasClear := *word&bit == 0
	*word |= bit
	return wasClear
}

// stagnant reports whether similarities are steady, which is low entropy, and
// high. Results that all differ are steady too.
func stagnant(similarities []float32) bool {
	const bins, maxEntropy = 10, 1.0
	var counts [bins]float64
	var sum float32
	for _, s := range similarities {
		counts[max(0, min(bins-1, int(s*bins)))]++
		sum += s
	}
	if sum < nearIdentical*float32(len(similarities)) {
		return false
	}
	entropy := 0.0
	for _, count := range counts {
		if p := count / float64(len(similarities)); p > 0 {
			entropy -= p * math.Log2(p)
		}
	}
	return entropy <= maxEntropy
}
