package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Definition digests all that decides what one record adds to the meter.
func (c *Config) Definition(m *Meter) string {
	numbers := *m
	numbers.Top = nil
	numbers.Detail = nil
	var geoIP *GeoIP
	if c.GeoIP != nil && m.countsByCountry() {
		geoIP = &GeoIP{IP: c.GeoIP.IP, Digest: c.GeoIP.Digest} // Moving the file changes no number.
	}
	return digest(struct {
		Meter *Meter
		Input Input
		GeoIP *GeoIP `json:",omitempty"`
	}{&numbers, c.Input, geoIP})
}

// DetailDefinition digests the meter's definition, and the properties that its detail is read from.
func (c *Config) DetailDefinition(m *Meter) string {
	return digest([]string{c.Definition(m), digest(m.Detail)})
}

// Basis digests all that decides the meter's final rows. A day computed on another basis is stale.
func (c *Config) Basis(m *Meter) string {
	return digest([]string{c.Definition(m), c.Dedup.FinalHorizon.String(), c.AllowedLateness.String()})
}

// Reading digests all that decides a record's identity and its billing day.
func (c *Config) Reading() string {
	return digest(struct {
		Input    Input
		Timezone Zone
		Later    []Input `json:",omitempty"`
	}{c.Input, c.Timezone, c.LaterInputs})
}

// Lineage digests all that decides the meter's fast rows, given where the events come from.
func (c *Config) Lineage(m *Meter, origin string) string {
	return digest([]string{c.Definition(m), c.Dedup.FastHorizon.String(), c.AllowedLateness.String(), origin})
}

// Digest identifies all that decides numbers, whatever the layout and comments of the file.
func (c *Config) Digest() string {
	bases := map[string]string{"": c.Dedup.FastHorizon.String()}
	for i := range c.Meters {
		bases[c.Meters[i].Slug] = c.Basis(&c.Meters[i])
	}
	return digest(bases)
}

// digest hashes JSON that omits empty keys, so that keys added later leave stored digests valid.
func digest[T any](value T) string {
	sum := sha256.Sum256(marshal(value))
	return hex.EncodeToString(sum[:8])
}

func marshal[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("config types always marshal: %v", err))
	}
	return text
}
