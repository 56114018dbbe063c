package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const longestLatency = time.Hour

// samples gathers a batch's latencies. Neighbours that are equal, as those of messages sent
// and received together are, share an entry.
type samples []sample

type sample struct {
	latency time.Duration
	count   int64
}

func (s *samples) add(latency time.Duration) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].latency == latency {
		(*s)[last].count++
		return
	}
	*s = append(*s, sample{latency, 1})
}

// meter measures one side of a run, for all its connections. Times are on the run's clock.
type meter struct {
	mutex         sync.Mutex
	messages      uint64
	began, latest time.Duration
	whole, recent *hdrhistogram.Histogram
}

func newMeter() *meter {
	histogram := func() *hdrhistogram.Histogram { return hdrhistogram.New(100, int64(longestLatency), 3) }
	return &meter{whole: histogram(), recent: histogram()}
}

func (m *meter) begin(now time.Duration) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.began = now
}

func (m *meter) record(now time.Duration, messages uint64, latencies samples) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.messages += messages
	m.latest = max(m.latest, now)
	for _, sample := range latencies {
		// Only a value out of range can fail.
		value := int64(min(max(sample.latency, 0), longestLatency))
		_ = m.whole.RecordValues(value, sample.count)
		_ = m.recent.RecordValues(value, sample.count)
	}
}

func (m *meter) throughput() Throughput {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.latest <= m.began {
		return Throughput{Messages: m.messages}
	}
	seconds := (m.latest - m.began).Seconds()
	return Throughput{Messages: m.messages, Seconds: seconds, Rate: float64(m.messages) / seconds}
}

func (m *meter) latency() *Latency {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return percentiles(m.whole)
}

// takeRecent returns the latency since it was last called.
func (m *meter) takeRecent() *Latency {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	defer m.recent.Reset()
	return percentiles(m.recent)
}

func percentiles(histogram *hdrhistogram.Histogram) *Latency {
	if histogram.TotalCount() == 0 {
		return nil
	}
	at := func(percentile float64) float64 {
		return milliseconds(time.Duration(histogram.ValueAtPercentile(percentile)))
	}
	return &Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: at(100)}
}

func milliseconds(duration time.Duration) float64 {
	return float64(duration.Microseconds()) / 1000
}
