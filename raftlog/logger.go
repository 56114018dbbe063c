package raftlog

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/warrenmq/warren/storage"
)

// raftLogger passes on the Raft library's log. Below errors that speaks to Raft's authors, so it is debug output.
type raftLogger struct{ group *Group }

func (l raftLogger) log(level slog.Level, format string, values []any) {
	if logger := l.group.host.options.Logger; logger.Enabled(context.Background(), level) {
		logger.Log(context.Background(), level, fmt.Sprintf(format, values...), "component", "raft", "group", l.group.name)
	}
}

func (raftLogger) Debug(...any)          {}
func (raftLogger) Debugf(string, ...any) {}

func (l raftLogger) Infof(format string, values ...any)    { l.log(slog.LevelDebug, format, values) }
func (l raftLogger) Warningf(format string, values ...any) { l.log(slog.LevelDebug, format, values) }
func (l raftLogger) Errorf(format string, values ...any)   { l.log(slog.LevelError, format, values) }
func (l raftLogger) Fatalf(format string, values ...any)   { l.Panicf(format, values...) }

// Panicf is how Raft says that the log contradicts what this replica has told the others.
func (l raftLogger) Panicf(format string, values ...any) {
	panic(fault{fmt.Errorf("%w: %s", storage.ErrDamaged, fmt.Sprintf(format, values...))})
}

func (l raftLogger) Info(values ...any)    { l.Infof("%v", values) }
func (l raftLogger) Warning(values ...any) { l.Warningf("%v", values) }
func (l raftLogger) Error(values ...any)   { l.Errorf("%v", values) }
func (l raftLogger) Fatal(values ...any)   { l.Panicf("%v", values) }
func (l raftLogger) Panic(values ...any)   { l.Panicf("%v", values) }
