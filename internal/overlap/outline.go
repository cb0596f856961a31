package overlap

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/transforms/decode"
)

// outline describes the rows of a file to which input.overlap applies.
type outline struct {
	file     files.File
	absolute string // its path, as a warehouse stores it
	content  string // its digest
	rows     int64
	span     calendar.Span  // from the first row's time to just after the last one's
	days     []calendar.Day // in order
}

// rowReader reads files as the pipeline will.
type rowReader struct {
	config *config.Config
	now    time.Time
	// ignoreValues gives rows one fingerprint if they differ only in the numbers that meters read.
	ignoreValues bool
}

func (r rowReader) outlines(ctx context.Context, inputs []files.File) ([]outline, error) {
	outlines := make([]outline, len(inputs))
	err := parcel.Share(parcel.Numbers(len(inputs)), func(_, i int) (err error) {
		outlines[i], err = r.outline(ctx, inputs[i])
		return err
	})
	return outlines, err
}

func (r rowReader) outline(ctx context.Context, file files.File) (outline, error) {
	if isPipe(file) {
		return outline{}, fmt.Errorf("%s can be read only once, and identity: row needs to compare it with "+
			"other files first; save it as a file, or set input.overlap: merge", file.Path)
	}
	absolute, err := blob.Absolute(file.Path)
	if err != nil {
		return outline{}, err
	}
	o := outline{file: file, absolute: files.Label(absolute)}
	billing := r.config.Calendar()
	days := map[calendar.Day]bool{}
	o.content, err = r.each(ctx, file.Path, nil, func(e *event.Event) {
		if o.rows == 0 || e.Occurred < o.span.From {
			o.span.From = e.Occurred
		}
		o.span.To = max(o.span.To, e.Occurred+1)
		o.rows++
		days[billing.Day(e.Occurred)] = true
	})
	o.days = slices.Sorted(maps.Keys(days))
	return o, err
}

// each visits the rows of a file, and returns its digest. Messages belong to no file, so it leaves a
// file of them unread.
func (r rowReader) each(
	ctx context.Context, path string, ordinals *decode.Ordinals, visit func(*event.Event),
) (digest string, err error) {
	newDecoder := decode.NewDecoder
	if r.ignoreValues {
		newDecoder = decode.NewValueBlindDecoder
	}
	decoder := newDecoder(r.config, r.now)
	reader, err := files.Open(path, decoder.Hints())
	if err != nil {
		return "", err
	}
	defer reader.Close()
	err = reader.Each(func(chunk *files.Chunk) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return decoder.Each(chunk, ordinals, func(record *files.Record, fault *decode.Fault) error {
			if record.Message != nil {
				return io.EOF
			}
			if fault == nil && decoder.IsFileRow() {
				visit(&decoder.Event)
			}
			return nil
		})
	})
	return reader.Digest(), err
}

func isPipe(file files.File) bool {
	info, err := os.Stat(file.Path)
	return err == nil && !info.Mode().IsRegular()
}

// uncompressed returns the path that a file had before it was compressed.
func uncompressed(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(path, ".gz"), ".zst")
}
