//go:build !linux

package alarm

import "time"

// Alarm uses the runtime's timers.
type Alarm struct{}

// New makes an alarm, which must be closed.
func New() (*Alarm, error) {
	return &Alarm{}, nil
}

// Sleep waits for a positive duration.
func (*Alarm) Sleep(duration time.Duration) error {
	time.Sleep(duration)
	return nil
}

// Close releases the alarm.
func (*Alarm) Close() {}
