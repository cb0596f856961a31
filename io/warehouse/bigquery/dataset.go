// Package bigquery is a warehouse in a BigQuery dataset. Beside the tables and views of package
// tables, it holds:
//
//	tallyline_settings     one row: the format version, window and timezone
//	tallyline_commits      a row for each Publish, written in the same transaction as its rows
//	tallyline_row_counts   how many rows each of those added, by table and run
//	tallyline_lock_KIND    one row: the lease of the current writer of a kind
//	tallyline_staged_*     rows on their way in, which expire if their writer dies
package bigquery

import (
	"fmt"
	"net/url"
	"regexp"
	"sync/atomic"
	"time"
)

// Scheme begins the location of a dataset.
const Scheme = "bigquery://"

const (
	defaultLease  = time.Minute
	shortestLease = 2 * time.Second
)

// Dataset is a warehouse, which need not exist yet.
type Dataset struct {
	project, name string
	region        string // where to create it; empty for BigQuery's default
	lease         time.Duration
	budget        *budget

	// streamToken is that of the stream's lock under which Append writes, if it is known.
	streamToken atomic.Value
}

// Names are spliced into SQL, so they may hold nothing that could end an identifier.
var locationPattern = regexp.MustCompile(`^` + Scheme + `([a-z][a-z0-9.:-]*)/(\w+)/?(?:\?(.*))?$`)

// At returns the warehouse at bigquery://PROJECT/DATASET. It does not connect.
func At(location string) (*Dataset, error) {
	match := locationPattern.FindStringSubmatch(location)
	if match == nil {
		return nil, fmt.Errorf("%q is not %sPROJECT/DATASET; a dataset's name has only letters, digits "+
			"and underscores", location, Scheme)
	}
	d := &Dataset{project: match[1], name: match[2], lease: defaultLease}
	options, err := url.ParseQuery(match[3])
	if err != nil {
		return nil, fmt.Errorf("%q: %w", location, err)
	}
	for key := range options {
		switch value := options.Get(key); key {
		case "location":
			d.region = value
		case "writer":
			d.streamToken.Store(value)
		case "lease":
			d.lease, err = time.ParseDuration(value)
			if err != nil || d.lease < shortestLease {
				return nil, fmt.Errorf("%q: give lease a duration of at least %s, such as 1m", location, shortestLease)
			}
		default:
			return nil, fmt.Errorf("%q has the unknown option %q; there are location and lease", location, key)
		}
	}
	return d, nil
}

// String names the dataset to people.
func (d *Dataset) String() string { return Scheme + d.project + "/" + d.name }

// Location implements warehouse.Warehouse. Once the stream's lock is taken it names that too, so
// that workers stop when another stream takes over.
func (d *Dataset) Location() string {
	options := url.Values{}
	if d.region != "" {
		options.Set("location", d.region)
	}
	if d.lease != defaultLease {
		options.Set("lease", d.lease.String())
	}
	if token := d.writesUnder(); token != "" {
		options.Set("writer", token)
	}
	if len(options) == 0 {
		return d.String()
	}
	return d.String() + "?" + options.Encode()
}

func (d *Dataset) writesUnder() string {
	token, _ := d.streamToken.Load().(string)
	return token
}
