package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// FileFlag is the flag that names the file.
const FileFlag = "config"

// assignment is one value for one key.
type assignment struct {
	key, value string
	// origin is how an error speaks of it, up to the value.
	origin string
	// doubt says why the value could have been meant otherwise.
	doubt string
}

// Load reads the settings of `warren serve`. Flags, given by name, beat
// variables, which beat the file.
func Load(flags map[string]string, variable func(string) string) (Config, error) {
	var assignments []assignment
	for _, path := range []string{cmp.Or(flags[FileFlag], variable(Variable(FileFlag)), variable("RABBITMQ_CONFIG_FILE")), variable("RABBITMQ_CONFIG_FILES")} {
		if path == "" {
			continue
		}
		more, err := readFiles(path, variable)
		if err != nil {
			return Config{}, err
		}
		assignments = append(assignments, more...)
	}
	for _, s := range Settings {
		names := []string{s.RabbitMQVariable}
		if s.Flag != "" {
			names = append(names, Variable(s.Flag))
		}
		for _, name := range names {
			if name != "" && variable(name) != "" {
				assignments = append(assignments, assignment{key: s.Key, value: variable(name), origin: name})
			}
		}
		if value, given := flags[s.Flag]; given {
			assignments = append(assignments, assignment{key: s.Key, value: value, origin: "--" + s.Flag})
		}
	}
	c, err := build(assignments)
	for _, name := range ignoredVariables {
		if variable(name) != "" {
			c.Ignored = append(c.Ignored, name)
		}
	}
	return c, err
}

// FromMap takes the settings by key. Each map beats those before it.
func FromMap(layers ...map[string]string) (Config, error) {
	var assignments []assignment
	for _, settings := range layers {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			assignments = append(assignments, assignment{key: key, value: settings[key], origin: key})
		}
	}
	return build(assignments)
}

func build(assignments []assignment) (Config, error) {
	c := defaults()
	var faults []error
	for _, a := range assignments {
		faults = append(faults, c.assign(a))
	}
	c.finish()
	return c, cmp.Or(errors.Join(faults...), c.finishCluster(), c.finishTLS())
}

func (c *Config) assign(a assignment) error {
	key := strings.ToLower(a.key)
	for _, s := range Settings {
		if family, named := strings.CutSuffix(s.Key, "*"); key == s.Key || named && len(key) > len(family) && strings.HasPrefix(key, family) {
			return s.assign(c, a.key[len(family):], a)
		}
	}
	switch {
	case isInherent(key, a.value):
	case slices.ContainsFunc(guarding, under(key)) && !isTLSTuning(key):
		return fmt.Errorf("%s: warren cannot honour this security setting, and will not start without it: remove it to go on", a.origin)
	case slices.ContainsFunc(ignored, under(key)) || isTLSTuning(key):
		if !slices.Contains(c.Ignored, key) {
			c.Ignored = append(c.Ignored, key)
		}
	default:
		return fmt.Errorf("%s: unknown key: did you mean %s?", a.origin, nearest(key))
	}
	return nil
}

func (s Setting) assign(c *Config, name string, a assignment) error {
	if s.credential && a.doubt != "" {
		return fmt.Errorf("%s: %s", a.origin, a.doubt)
	}
	switch err := s.apply(c, name, a.value); {
	case err == nil:
		return nil
	case s.credential:
		return fmt.Errorf("%s: %w", a.origin, err)
	default:
		return fmt.Errorf("%s = %q: %w", a.origin, a.value, err)
	}
}

func nearest(key string) string {
	key = key[:min(len(key), 100)]
	last := key[strings.LastIndexByte(key, '.')+1:]
	var known []string
	for _, s := range Settings {
		known = append(known, strings.Replace(s.Key, "*", last, 1))
	}
	distance := func(candidate string) int {
		if under(candidate)(key) {
			return 0 // the key lacks its last part
		}
		return levenshtein.ComputeDistance(key, candidate)
	}
	return slices.MinFunc(slices.Concat(known, guarding, ignored), func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
