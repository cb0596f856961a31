// Package locate finds the warehouse that a location names.
package locate

import (
	"fmt"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/local"
)

// Warehouse returns the one at a location, which need not exist yet.
func Warehouse(location string) (warehouse.Warehouse, error) {
	if location == "" || strings.Contains(location, "://") {
		return nil, fmt.Errorf("%q is not a folder", location)
	}
	return local.At(location)
}
