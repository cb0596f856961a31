package config

import (
	"maps"
	"slices"

	"tallyline/schemas/property"
)

// GeoIP gives each record the property Country, from its IP address.
type GeoIP struct {
	Database string `yaml:"database"`
	IP       Path   `yaml:"ip"`
	// Digest identifies the database's content.
	Digest string `yaml:"-"`
}

// Country is the property that GeoIP adds.
var Country = Path{"geoip", "country"}

// countsByCountry reports whether the meter's numbers depend on Country.
func (m *Meter) countsByCountry() bool {
	paths := slices.AppendSeq(m.Properties(), maps.Values(m.GroupBy))
	return slices.ContainsFunc(paths, func(path Path) bool { return property.Path(path).Name() == property.Path(Country).Name() })
}
