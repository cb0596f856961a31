// Package geoip finds the country of an IP address in a MaxMind-format database.
package geoip

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"path/filepath"
	"sync"

	"github.com/oschwald/maxminddb-golang/v2"

	"tallyline/io/blob"
	"tallyline/schemas/config"
)

type database struct {
	reader *maxminddb.Reader
	digest string
}

func read(path string) (*database, error) {
	content, err := blob.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("geoip.database: %w", err)
	}
	reader, err := maxminddb.OpenBytes(content)
	if err != nil {
		return nil, fmt.Errorf("geoip.database: %s is not a MaxMind database (.mmdb); "+
			"unpack it if it is an archive: %w", path, err)
	}
	sum := sha256.Sum256(content)
	return &database{reader: reader, digest: hex.EncodeToString(sum[:8])}, nil
}

// databases holds a func() (*database, error) for each pinned content, which all steps of a process share.
var databases sync.Map

// Pin notes the content of a config's database, if it has one, so that all workers use the same. A
// relative path starts in the config's folder.
func Pin(c *config.Config, configPath string) (err error) {
	g := c.GeoIP
	if g == nil {
		return nil
	}
	if !blob.IsRemote(g.Database) && !filepath.IsAbs(g.Database) {
		if g.Database, err = blob.Absolute(filepath.Join(filepath.Dir(configPath), g.Database)); err != nil {
			return err
		}
	}
	db, err := read(g.Database)
	if err != nil {
		return &config.Error{Path: configPath, Problems: []string{err.Error()}}
	}
	if !db.hasCountries() {
		problem := fmt.Sprintf("geoip.database: %s (%s) gives no address a country; use a country or city database",
			g.Database, db.reader.Metadata.DatabaseType)
		return &config.Error{Path: configPath, Problems: []string{problem}}
	}
	g.Digest = db.digest
	databases.Store(g.Digest, func() (*database, error) { return db, nil })
	return nil
}

// Countries looks addresses up. It is not safe for concurrent use.
type Countries struct {
	reader   *maxminddb.Reader
	byRecord map[uintptr][]byte
}

// Open returns the countries of a pinned database.
func Open(g *config.GeoIP) (*Countries, error) {
	load, _ := databases.LoadOrStore(g.Digest, sync.OnceValues(func() (*database, error) { return read(g.Database) }))
	db, err := load.(func() (*database, error))()
	if err == nil && db.digest != g.Digest {
		err = fmt.Errorf("geoip.database: %s has changed since these numbers were defined; "+
			"put back the file that they began with", g.Database)
	}
	if err != nil {
		databases.Delete(g.Digest)
		return nil, err
	}
	return &Countries{reader: db.reader, byRecord: map[uintptr][]byte{}}, nil
}

// countryPaths are where the makers of such databases keep the ISO code.
var countryPaths = [][]any{{"country", "iso_code"}, {"country_code"}, {"country"}}

func countryOf(record maxminddb.Result) []byte {
	for _, path := range countryPaths {
		var code string
		if record.DecodePath(&code, path...) == nil && code != "" {
			return []byte(code)
		}
	}
	return nil
}

func (db *database) hasCountries() bool {
	for record := range db.reader.Networks() {
		if countryOf(record) != nil {
			return true
		}
	}
	return false
}

// Of returns the ISO code of an address, which may have a port, or nil if it has none or is no address.
func (c *Countries) Of(text []byte) []byte {
	address, err := netip.ParseAddr(string(text))
	if err != nil {
		withPort, err := netip.ParseAddrPort(string(text))
		if err != nil {
			return nil
		}
		address = withPort.Addr()
	}
	record := c.reader.Lookup(address.Unmap())
	if !record.Found() {
		return nil
	}
	country, known := c.byRecord[record.Offset()]
	if !known {
		country = countryOf(record)
		c.byRecord[record.Offset()] = country
	}
	return country
}
