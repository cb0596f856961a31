package geoip

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"tallyline/schemas/config"
)

func TestADatabaseWithoutCountriesIsRefused(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, record := range map[string]mmdbtype.Map{
		"networks":   {"autonomous_system_number": mmdbtype.Uint32(1)},
		"registered": {"registered_country": mmdbtype.Map{"iso_code": mmdbtype.String("US")}},
	} {
		tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: name, IncludeReservedNetworks: true})
		check(err)
		check(tree.Insert(&net.IPNet{IP: net.IP{192, 0, 2, 0}, Mask: net.CIDRMask(24, 32)}, record))
		var content bytes.Buffer
		_, err = tree.WriteTo(&content)
		check(err)
		path := filepath.Join(t.TempDir(), "db.mmdb")
		check(os.WriteFile(path, content.Bytes(), 0o666))
		err = Pin(&config.Config{GeoIP: &config.GeoIP{Database: path}}, "c.yaml")
		if err == nil || !strings.Contains(err.Error(), "gives no address a country") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
