package check

import (
	"math"
	"math/bits"
)

// sequenceSet is a set of sequence numbers. It takes a bit for each number from the lowest
// that is absent to the highest that is present, so a run without loss needs constant memory.
type sequenceSet struct {
	// Every number below base is present.
	base  uint64
	words []uint64
}

// add reports whether the number is new.
func (s *sequenceSet) add(number uint64) bool {
	if number < s.base {
		return false
	}
	index, bit := (number-s.base)/64, uint64(1)<<(number%64)
	for index >= uint64(len(s.words)) {
		s.words = append(s.words, 0)
	}
	if s.words[index]&bit != 0 {
		return false
	}
	s.words[index] |= bit
	return true
}

// compact forgets the leading words that are full.
func (s *sequenceSet) compact() {
	full := 0
	for full < len(s.words) && s.words[full] == math.MaxUint64 {
		full++
	}
	if full > 0 {
		s.words = s.words[:copy(s.words, s.words[full:])]
		s.base += 64 * uint64(full)
	}
}

// absentBelow counts the numbers below a limit that are not in the set.
func (s *sequenceSet) absentBelow(limit uint64) uint64 {
	present := min(s.base, limit)
	for index, word := range s.words {
		first := s.base + 64*uint64(index)
		if first >= limit {
			break
		}
		if limit-first < 64 {
			word &= 1<<(limit-first) - 1
		}
		present += uint64(bits.OnesCount64(word))
	}
	return limit - present
}
