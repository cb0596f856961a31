// Package locate finds the warehouse that a location names.
package locate

import (
	"fmt"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/bigquery"
	"tallyline/io/warehouse/local"
)

// Warehouse returns the one at a location, which need not exist yet.
func Warehouse(location string) (warehouse.Warehouse, error) {
	if strings.HasPrefix(location, bigquery.Scheme) {
		return bigquery.At(location)
	}
	if location == "" || strings.Contains(location, "://") {
		return nil, fmt.Errorf("%q is neither a folder nor %sPROJECT/DATASET", location, bigquery.Scheme)
	}
	return local.At(location)
}
