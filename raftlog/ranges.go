package raftlog

import (
	"math"

	"github.com/warrenmq/warren/storage"
)

// AppendRange adds a range to an ordered list, as part of the last one if it follows on.
func AppendRange(ranges []storage.Range, next storage.Range) []storage.Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].Last+1 == next.First {
		ranges[last].Last = next.Last
		return ranges
	}
	return append(ranges, next)
}

func upTo(ranges []storage.Range, last uint64) []storage.Range {
	return subtract(ranges, []storage.Range{{First: last + 1, Last: math.MaxUint64}})
}

// subtract takes two ordered lists.
func subtract(from, taken []storage.Range) (rest []storage.Range) {
	for _, r := range from {
		for len(taken) > 0 && taken[0].First <= r.Last {
			if taken[0].First > r.First {
				rest = append(rest, storage.Range{First: r.First, Last: taken[0].First - 1})
			}
			if taken[0].Last >= r.Last {
				r.First = r.Last + 1
				break
			}
			r.First, taken = max(r.First, taken[0].Last+1), taken[1:]
		}
		if r.First <= r.Last {
			rest = append(rest, r)
		}
	}
	return rest
}
