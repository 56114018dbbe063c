package config

import (
	"fmt"
	"strings"
)

// Management is how the node serves its HTTP API.
type Management struct {
	Listener
	Off bool
	// PathPrefix is empty, or starts with a slash and ends without one.
	PathPrefix  string
	MaxBodySize int64
}

// Definitions is what the node imports when it starts.
type Definitions struct {
	// Path, unless empty, names a file or a folder of them.
	Path            string
	SkipIfUnchanged bool
}

// ManagementAddresses returns the addresses on which to serve plain HTTP.
func (c *Config) ManagementAddresses() []string {
	if c.Management.Off {
		return nil
	}
	return c.addresses(map[string]Listener{"default": c.Management.Listener})
}

func managementPort(c *Config) *int64 {
	c.ManagementTLS.alsoPlain = true
	return &c.Management.Port
}

func managementHost(c *Config) *string  { return &c.Management.Host }
func definitionsPath(c *Config) *string { return &c.Definitions.Path }

func pathPrefix(value string) (string, error) {
	return strings.TrimSuffix("/"+strings.Trim(value, "/"), "/"), nil
}

// ParseLimits reads the settings of the memory watermark and the free disk limit, and no others. One that is not given is nil.
func ParseLimits(settings map[string]string) (memory, disk *Limit, err error) {
	var c Config
	for key, value := range settings {
		switch family, _, _ := strings.Cut(key, "."); family {
		case "vm_memory_high_watermark":
			memory = &c.MemoryWatermark
		case "disk_free_limit":
			disk = &c.DiskFreeLimit
		default:
			return nil, nil, fmt.Errorf("%s: only vm_memory_high_watermark.* and disk_free_limit.* can change while a node runs", key)
		}
		if err := c.assign(assignment{key: key, value: value, origin: key}); err != nil {
			return nil, nil, err
		}
	}
	return memory, disk, nil
}
