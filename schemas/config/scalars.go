package config

import (
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tallyline/schemas/decimal"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
)

// Duration is a Go duration that may begin with days: 35d, 1d12h, 90s.
type Duration time.Duration

const (
	day = 24 * time.Hour
	// longestDuration keeps every sum of an instant and a duration within an int64.
	longestDuration = 3660 * day
)

// UnmarshalYAML reads a duration from zero to ten years.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	days, rest, hasDays := strings.Cut(node.Value, "d")
	if !hasDays {
		days, rest = "0", node.Value
	} else if rest == "" {
		rest = "0"
	}
	count, daysErr := strconv.ParseUint(days, 10, 16)
	part, partErr := time.ParseDuration(rest)
	if daysErr != nil || partErr != nil || part < 0 || part > longestDuration-time.Duration(count)*day {
		return errorAt(node, "%q is not a duration of up to 3660d, such as 30s, 1m, 2h or 35d", node.Value)
	}
	*d = Duration(time.Duration(count)*day + part)
	return nil
}

// String spells the duration in its largest whole unit.
func (d Duration) String() string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d != 0 && time.Duration(d)%unit.length == 0 {
			return strconv.Itoa(int(time.Duration(d)/unit.length)) + unit.name
		}
	}
	return time.Duration(d).String()
}

// Zone is an IANA zone name. Empty means UTC.
type Zone string

// UnmarshalYAML refuses Local, which would differ from one worker to the next.
func (z *Zone) UnmarshalYAML(node *yaml.Node) error {
	if _, err := time.LoadLocation(node.Value); err != nil || node.Value == "Local" || node.Value == "" {
		return errorAt(node, "%q is not a time zone, such as UTC or Asia/Shanghai", node.Value)
	}
	*z = Zone(node.Value)
	return nil
}

// Location returns the zone's rules.
func (z Zone) Location() *time.Location {
	location, err := time.LoadLocation(string(z))
	if err != nil {
		panic("a validated zone always loads: " + err.Error())
	}
	return location
}

// Path is a property of a record.
type Path property.Path

// UnmarshalYAML reads a path such as $.dimensions.region.
func (p *Path) UnmarshalYAML(node *yaml.Node) error {
	path, err := property.Parse(node.Value)
	if err != nil {
		return errorAt(node, "%v", err)
	}
	*p = Path(path)
	return nil
}

// Time is an instant in Unix nanoseconds.
type Time int64

// UnmarshalYAML reads a time, in UTC unless it says otherwise.
func (t *Time) UnmarshalYAML(node *yaml.Node) error {
	nanos, err := (&instant.Parser{Zone: time.UTC}).Parse([]byte(node.Value))
	if err != nil {
		return errorAt(node, "%q is not a time from 2000 on, such as 2026-03-12T00:00:00Z", node.Value)
	}
	*t = Time(nanos)
	return nil
}

// Number is an exact decimal, read from its digits and never through a float.
type Number struct{ decimal.Decimal }

// UnmarshalYAML reads a number, quoted or not.
func (n *Number) UnmarshalYAML(node *yaml.Node) error {
	if err := n.UnmarshalText([]byte(node.Value)); err != nil {
		return errorAt(node, "%q %v", node.Value, err)
	}
	return nil
}

// UnmarshalText reads a number.
func (n *Number) UnmarshalText(text []byte) (err error) {
	n.Decimal, err = decimal.Parse(text)
	return err
}

// MarshalText spells the number.
func (n Number) MarshalText() ([]byte, error) { return []byte(n.String()), nil }
