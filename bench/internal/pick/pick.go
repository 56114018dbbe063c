// Package pick chooses rows of a table by name, for an --only flag.
package pick

import (
	"fmt"
	"slices"
	"strings"
)

// Names lists the rows' names, for people.
func Names[Row fmt.Stringer](rows []Row) string {
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.String()
	}
	return strings.Join(names, ", ")
}

// Named returns the named rows in the table's order, or all of them if none is named.
func Named[Row fmt.Stringer](rows []Row, names []string) ([]Row, error) {
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(row Row) bool { return row.String() == name }) {
			return nil, fmt.Errorf("--only %q: want some of %s", name, Names(rows))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
		return len(names) > 0 && !slices.Contains(names, row.String())
	}), nil
}
