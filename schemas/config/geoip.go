package config

import (
	"maps"
	"slices"

	"tallyline/schemas/property"
)

// GeoIP gives each record the property Country, from its IP address.
type GeoIP struct {
	// Database is the path of a MaxMind-format database with countries, relative to the config's
	// folder. On a cluster, use `gs://` or a shared disk.
	Database string `yaml:"database"`
	// IP is the property that holds the IPv4 or IPv6 address.
	IP Path `yaml:"ip"`
	// Digest identifies the database's content.
	Digest string `yaml:"-"`
}

// Country is the property that GeoIP adds.
var Country = Path{"geoip", "country"}

// countsByCountry reports whether the meter's numbers depend on Country.
func (m *Meter) countsByCountry() bool {
	paths := slices.AppendSeq(m.Properties(), maps.Values(m.GroupBy))
	country := property.Path(Country).Name()
	return slices.ContainsFunc(paths, func(path Path) bool { return property.Path(path).Name() == country })
}
