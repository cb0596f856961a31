package warehouse

import (
	"fmt"
	"time"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Settings are fixed when a warehouse gets its first numbers.
type Settings struct {
	Format   int           `json:"format_version"`
	Window   time.Duration `json:"window_nanoseconds"`
	Timezone string        `json:"timezone"`
}

// SettingsOf returns the settings that a config needs.
func SettingsOf(c *config.Config) Settings {
	return Settings{
		Format:   tables.FormatVersion,
		Window:   time.Duration(c.Window),
		Timezone: c.Timezone.Location().String(),
	}
}

// Fixed reports whether the warehouse has a window and a timezone yet.
func (s Settings) Fixed() bool { return s.Window != 0 }

// CheckFormat refuses a warehouse that this program could misread.
func (s Settings) CheckFormat() error {
	if s.Format < 1 || s.Format > tables.FormatVersion {
		return fmt.Errorf("the warehouse has format version %d, and this program reads versions up to %d; "+
			"use a newer Tallyline", s.Format, tables.FormatVersion)
	}
	return nil
}

// Accept refuses settings other than those that the warehouse has.
func (s Settings) Accept(wanted Settings) error {
	if err := s.CheckFormat(); err != nil {
		return err
	}
	if s.Fixed() && (s.Window != wanted.Window || s.Timezone != wanted.Timezone) {
		return &MismatchError{Has: s, Wanted: wanted}
	}
	return nil
}

// MismatchError says that a config does not fit a warehouse.
type MismatchError struct{ Has, Wanted Settings }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("the warehouse began with window %s and timezone %s, but the config has window %s "+
		"and timezone %s; restore those, or use a new warehouse",
		config.Duration(e.Has.Window), e.Has.Timezone, config.Duration(e.Wanted.Window), e.Wanted.Timezone)
}
