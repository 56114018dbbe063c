package server

import "runtime/debug"

const modulePath = "github.com/warrenmq/warren"

// Version returns warren's version as the Go toolchain recorded it: a tag, or a date and a commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
