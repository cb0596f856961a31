package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

const (
	settingsFile = "tallyline.json"
	// settingsLock is held while the settings or the format change.
	settingsLock = "settings"
)

// sealedSettings is the content of that file.
type sealedSettings struct {
	warehouse.Settings
	Checksum string `json:"xxh3"`
}

func seal(s warehouse.Settings) sealedSettings {
	text := fmt.Appendf(nil, "%d %d %s", s.Format, int64(s.Window), s.Timezone)
	return sealedSettings{Settings: s, Checksum: checksumOf(text)}
}

func isAbsent(err error) bool { return errors.As(err, new(*warehouse.AbsentError)) }

func (f *Folder) settingsFault(problem string) error {
	return &warehouse.Fault{
		Path: f.path(settingsFile), Problem: problem,
		Repair: "restore it from a copy, or from any warehouse with the same format version, window and timezone",
	}
}

// readSettings returns a *warehouse.AbsentError until something has been published.
func (f *Folder) readSettings() (warehouse.Settings, error) {
	text, err := os.ReadFile(f.path(settingsFile))
	if errors.Is(err, fs.ErrNotExist) {
		commits, _ := foldersIn(f.path(commitsFolder)) // it may be any folder at all
		if len(commits) == 0 {
			return warehouse.Settings{}, &warehouse.AbsentError{Location: f.dir}
		}
		text, err = os.ReadFile(f.path(settingsFile)) // a first commit may have come since, and this file before it
	}
	if errors.Is(err, fs.ErrNotExist) {
		return warehouse.Settings{}, f.settingsFault(problemMissing)
	} else if err != nil {
		return warehouse.Settings{}, err
	}
	var found sealedSettings
	if json.Unmarshal(text, &found) != nil {
		return warehouse.Settings{}, f.settingsFault(problemChanged)
	}
	// Format 1 has no checksum, and a later format may have another.
	unsealed := found.Checksum == "" && (found.Format == formatWithoutLists || found.Format > tables.FormatVersion)
	if !unsealed && found != seal(found.Settings) {
		return warehouse.Settings{}, f.settingsFault(problemChanged)
	}
	return found.Settings, found.CheckFormat()
}

func (f *Folder) writeSettings(settings warehouse.Settings) error {
	text, err := json.Marshal(seal(settings))
	if err != nil {
		return err
	}
	return replaceFile(f.path(settingsFile), text)
}

// checkSettings refuses settings other than those that the warehouse has.
func (f *Folder) checkSettings(wanted warehouse.Settings) error {
	has, err := f.readSettings()
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	return has.Accept(wanted)
}

// fixSettings gives a new warehouse its format version and, with its first numbers, its window and
// timezone.
func (f *Folder) fixSettings(wanted warehouse.Settings, withNumbers bool) error {
	return f.locked(settingsLock, func() error {
		has, err := f.readSettings()
		absent := isAbsent(err)
		switch {
		case err != nil && !absent:
			return err
		case !absent && (has.Fixed() || !withNumbers):
			return has.Accept(wanted)
		case !withNumbers:
			wanted = warehouse.Settings{}
		}
		wanted.Format = tables.FormatVersion
		return f.writeSettings(wanted)
	})
}
