// Package notice logs what would otherwise be logged at every retry.
package notice

import (
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	period = 30 * time.Second
	// maxLines is the most that a Log writes in a period.
	maxLines = 100
)

// Log writes each distinct line once in a period.
type Log struct {
	logger *slog.Logger

	mutex   sync.Mutex
	since   time.Time
	written map[string]bool
}

// New returns a Log that writes to the logger.
func New(logger *slog.Logger) *Log { return &Log{logger: logger, written: make(map[string]bool)} }

// Info is as [slog.Logger.Info].
func (l *Log) Info(message string, attributes ...any) {
	if l.isNew(message, attributes) {
		l.logger.Info(message, attributes...)
	}
}

// Warn is as [slog.Logger.Warn].
func (l *Log) Warn(message string, attributes ...any) {
	if l.isNew(message, attributes) {
		l.logger.Warn(message, attributes...)
	}
}

func (l *Log) isNew(message string, attributes []any) bool {
	line := fmt.Sprint(message, attributes)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if time.Since(l.since) > period {
		l.since = time.Now()
		clear(l.written)
	}
	if l.written[line] || len(l.written) == maxLines {
		return false
	}
	l.written[line] = true
	return true
}
