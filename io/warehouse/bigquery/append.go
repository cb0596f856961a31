package bigquery

import (
	"context"
	"fmt"
	"os"
	"time"

	"cloud.google.com/go/bigquery/storage/managedwriter"
	"github.com/parquet-go/parquet-go"

	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// requestBytes leaves room under the Storage Write API's limit for one more large row.
const requestBytes = 4 << 20

// Append implements warehouse.Warehouse. It uses each table's default stream, which may store a row
// twice: to the views, a repeated row is the same row.
func (d *Dataset) Append(ctx context.Context, write func(dir string) ([]tally.Output, error)) error {
	c, err := d.connect()
	if err != nil {
		return err
	}
	if err := c.checkStream(ctx); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "tallyline-append-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	files, err := write(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := c.appendFile(ctx, dir, file); err != nil {
			return err
		}
	}
	return nil
}

// checkStream stops a stream soon after another has taken its lock. Until then their rows do not
// add up, since a row is a window's total.
func (c connection) checkStream(ctx context.Context) error {
	token, now := c.writesUnder(), time.Now()
	last, known := c.confirmed.Load(token)
	if token == "" || known && now.Sub(last.(time.Time)) < c.lease/6 {
		return nil
	}
	if err := c.checkHeld(ctx, "append to", tables.Stream, token); err != nil {
		return err
	}
	c.confirmed.Store(token, now)
	return nil
}

func (c connection) appendFile(ctx context.Context, dir string, file tally.Output) error {
	table, err := describe(file.Table)
	if err != nil {
		return err
	}
	requests, streamable, err := encodeFile(file.Path, table)
	if err != nil {
		return err
	}
	if !streamable {
		return c.insertFile(ctx, dir, file)
	}
	for _, rows := range requests {
		if err := c.send(ctx, table, rows); err != nil {
			return explain("append to "+table.Name+" in "+c.String(), err)
		}
	}
	return nil
}

// encodeFile returns a file's rows for the Storage Write API, in groups that each fit one request,
// and whether that API accepts all of their days.
func encodeFile(path string, table tables.Description) (requests [][][]byte, streamable bool, err error) {
	streamable = true
	size := requestBytes
	partition := partitionIndex(table)
	first, last := streamableDays(time.Now())
	err = eachRow(path, table, func(values []parquet.Value) error {
		if partition >= 0 && !values[partition].IsNull() {
			day := values[partition].Int32()
			streamable = streamable && first <= day && day <= last
		}
		row := encodeRow(table.Columns, values)
		size += len(row)
		if size > requestBytes {
			requests = append(requests, nil)
			size = len(row)
		}
		requests[len(requests)-1] = append(requests[len(requests)-1], row)
		return nil
	})
	return requests, streamable, err
}

// streamableDays returns the partitions that the Storage Write API accepts, from ten years back to one
// ahead, less a margin.
func streamableDays(now time.Time) (first, last int32) {
	today := int32(now.Unix() / secondsPerDay)
	return today - 3640, today + 360
}

// insertFile uses a load job, which is slow. Otherwise one event with a wrong clock would stop the
// stream for good.
func (c connection) insertFile(ctx context.Context, dir string, file tally.Output) error {
	staged, err := c.stage(ctx, dir, []tally.Output{file})
	defer c.drop(ctx, staged)
	if err != nil {
		return err
	}
	return c.exec(ctx, "append to "+file.Table+" in", c.insertion(staged[0]))
}

// send returns once BigQuery has stored the rows.
func (c connection) send(ctx context.Context, table tables.Description, rows [][]byte) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	stream, err := c.stream(table)
	if err != nil {
		return err
	}
	result, err := stream.AppendRows(ctx, rows)
	if err == nil {
		response, responseErr := result.FullResponse(ctx)
		if refused := response.GetRowErrors(); len(refused) > 0 {
			first := refused[0]
			return badRowError{fmt.Errorf("row %d of %d: %s", first.GetIndex()+1, len(rows), first.GetMessage())}
		}
		err = responseErr
	}
	if err != nil {
		c.discard(table, stream)
	}
	return blameAppend(err)
}

func (c connection) streamKey(table tables.Description) string {
	return managedwriter.TableParentFromParts(c.project, c.name, table.Name)
}

func (c connection) stream(table tables.Description) (*managedwriter.ManagedStream, error) {
	client, err := c.writeAPI()
	if err != nil {
		return nil, err
	}
	key := c.streamKey(table)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.streams[key] != nil {
		return c.streams[key], nil
	}
	// The stream keeps its context, so that may end only if opening takes too long.
	ctx, cancel := context.WithCancel(context.Background())
	defer time.AfterFunc(callPatience, cancel).Stop()
	stream, err := client.NewManagedStream(ctx,
		managedwriter.WithDestinationTable(key),
		managedwriter.WithType(managedwriter.DefaultStream),
		managedwriter.WithSchemaDescriptor(descriptorOf(table.Columns)))
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.DeadlineExceeded
		}
		return nil, err
	}
	c.streams[key] = stream
	return stream, nil
}

// discard makes the next append open a new connection.
func (c connection) discard(table tables.Description, stream *managedwriter.ManagedStream) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if key := c.streamKey(table); c.streams[key] == stream {
		delete(c.streams, key)
		_ = stream.Close() // it has failed already
	}
}
