package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/warrenmq/warren/bench/internal/report"
)

func (f *flags) savedRuns() (runs []report.Run, err error) {
	if len(f.saved) > 0 && f.report == "" {
		return nil, errors.New("--compare needs --report")
	}
	for _, path := range f.saved {
		run, err := report.Read(path)
		if err != nil {
			return nil, fmt.Errorf("--compare: %w", err)
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func writeReport(path string, runs []report.Run) error {
	var page bytes.Buffer
	if err := report.Write(&page, runs); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o644)
}
