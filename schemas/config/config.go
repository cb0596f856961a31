// Package config reads and validates tallyline.yaml.
package config

import (
	"encoding/json"
	"fmt"
	"time"

	"tallyline/schemas/calendar"
)

// Config is a validated configuration, with its defaults filled in.
type Config struct {
	// Window is the length of the tumbling windows: whole seconds that divide both 24 hours and the
	// offsets of the timezone.
	Window Duration `yaml:"window"`
	// AllowedLateness is how long after its end a window still takes events in fast numbers.
	AllowedLateness Duration `yaml:"allowedLateness"`
	// Timezone is the IANA zone of billing days and months.
	Timezone Zone `yaml:"timezone"`
	// Dedup says how long an identity is remembered after its last arrival.
	Dedup Dedup `yaml:"dedup"`
	// Input adapts records that are not in the event format.
	Input Input `yaml:"input"`
	// Meters lists what to measure. Every command but settle needs at least one.
	Meters []Meter `yaml:"meters"`
	// GeoIP gives each record the property `$.geoip.country`: the ISO code for its IP address, or
	// absent if the database has none.
	GeoIP *GeoIP `yaml:"geoip" json:",omitempty"`
	// LaterInputs is, in the config that a period closed with, the inputs that have followed it. They
	// read only the records that Input rejects or lacks a value of, and so are no part of a meter's definition.
	LaterInputs []Input `yaml:"-" json:",omitempty"`

	// Reconcile says when explained differences raise an alarm.
	Reconcile Reconcile `yaml:"reconcile"`
	// Prices lists what close charges. The first price that matches applies.
	Prices []Price `yaml:"prices"`
	// Quotas lists limits on each tenant's usage.
	Quotas []Quota `yaml:"quotas"`
	// Alerts says where alerts go.
	Alerts Alerts `yaml:"alerts"`
	// Settlement configures settle.
	Settlement Settlement `yaml:"settlement"`
}

// Dedup says for how long after its last arrival an identity is remembered.
type Dedup struct {
	// FastHorizon applies to streams.
	FastHorizon Duration `yaml:"fastHorizon"`
	// FinalHorizon applies to backfills. It must be at least `fastHorizon`.
	FinalHorizon Duration `yaml:"finalHorizon"`
}

// Reconcile says when explained differences of a tenant's meter over a day raise an alarm.
type Reconcile struct {
	// Tolerance is the share of a tenant's daily total that explained differences must exceed.
	Tolerance Number `yaml:"tolerance"`
	// MinEvents is the number of events that they must also exceed.
	MinEvents int64 `yaml:"minEvents"`
}

// Alerts says where findings are sent.
type Alerts struct {
	// Webhook is the URL to which quota alerts and the findings of reconcile are posted.
	Webhook string `yaml:"webhook"`
}

// Calendar returns the config's windows and billing days.
func (c *Config) Calendar() calendar.Calendar {
	return calendar.Calendar{
		Window:   time.Duration(c.Window),
		Lateness: time.Duration(c.AllowedLateness),
		Zone:     c.Timezone.Location(),
	}
}

// Slugs returns the meters' slugs, in order.
func (c *Config) Slugs() []string {
	slugs := make([]string, len(c.Meters))
	for i := range c.Meters {
		slugs[i] = c.Meters[i].Slug
	}
	return slugs
}

// Unused returns the keys that are set but that no command acts on.
func (c *Config) Unused() (keys []string) {
	for i := range c.Meters {
		if m := &c.Meters[i]; m.WindowSize != "" {
			keys = append(keys, m.Slug+": windowSize")
		}
	}
	return keys
}

// Metering is the part of a config that workers need. It holds no prices and no webhook, because
// runners show a job's parameters to anyone who can see the job.
type Metering string

// Metering returns the part of c that workers need.
func (c *Config) Metering() Metering {
	return Metering(marshal(Config{
		Window:          c.Window,
		AllowedLateness: c.AllowedLateness,
		Timezone:        c.Timezone,
		Dedup:           c.Dedup,
		Input:           c.Input,
		Meters:          c.Meters,
		GeoIP:           c.GeoIP,
		LaterInputs:     c.LaterInputs,
	}))
}

// Config unpacks what Config.Metering packed.
func (m Metering) Config() (*Config, error) {
	c := new(Config)
	if err := json.Unmarshal([]byte(m), c); err != nil {
		return nil, fmt.Errorf("unpacking the config: %w", err)
	}
	for i := range c.Meters {
		// A stored config may be a later release's.
		if m := &c.Meters[i]; m.Measure() == nil {
			return nil, fmt.Errorf("meter %s has the aggregation %s, which this release does not know; upgrade it",
				m.Slug, m.Aggregation)
		}
	}
	return c, nil
}
