package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/io/parcel"
	"tallyline/io/warehouse/rowfile"
	"tallyline/io/warehouse/sink"
	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/intake"
)

func init() { register.DoFn3x1[context.Context, int64, func(int, parcel.Batch), error](&followFn{}) }

// Follow takes an unbounded PCollection<int64> of the archive's last segment, and settles the changes
// up to each. The exported files hold the versions with which the warehouse's standings agree.
func Follow(s beam.Scope, j job.Job, terms PackedTerms, exported []files.File, heads beam.PCollection) {
	fn := &followFn{Job: j, Terms: terms}
	for _, file := range exported {
		fn.Exported = append(fn.Exported, file.Path)
	}
	s = s.Scope("Follow")
	end(s, beam.ParDo(s, fn, heads))
}

type followFn struct {
	Job      job.Job
	Terms    PackedTerms
	Exported []string
}

// follower outlives bundles and instances of the DoFn. It keeps its own place in the archive, so
// heads may repeat or come in any order.
type follower struct {
	mutex sync.Mutex
	err   error // after which the book may be ahead of the warehouse

	job      *job.Job
	book     *book
	reader   *intake.Reader
	cursor   *archive.Cursor
	next     int64
	recorded int64
}

var followers sync.Map // of *follower, by run

// Forget frees what this process holds of a run that has ended.
func Forget(runID string) { followers.Delete(runID) }

func (fn *followFn) ProcessElement(ctx context.Context, head int64, _ func(int, parcel.Batch)) error {
	found, _ := followers.LoadOrStore(fn.Job.RunID, new(follower))
	f := found.(*follower)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.book == nil && f.err == nil {
		f.err = f.open(fn)
	}
	for f.err == nil && f.next <= head {
		f.err = f.turn(ctx, head)
	}
	return job.Mark(f.err)
}

func (f *follower) open(fn *followFn) error {
	// A second book would begin from the export again, and repeat entries that the first has written.
	claim := blob.Join(fn.Job.Reports, "book")
	if err := blob.At(claim).Create(claim, blob.Bytes()); errors.Is(err, fs.ErrExist) {
		return errors.New("the runner has replaced the worker that held the ledger; start settle again, which loses nothing")
	} else if err != nil {
		return err
	}
	terms, termsErr := fn.Terms.unpack()
	a, err := archive.Create(fn.Job.Live.Archive)
	if err = errors.Join(termsErr, err); err != nil {
		return err
	}
	f.job, f.book, f.reader, f.cursor = &fn.Job, newBook(terms), terms.NewReader(), a.NewCursor()
	f.next, f.recorded = fn.Job.Live.First, fn.Job.Live.First
	for _, path := range fn.Exported {
		if err := eachRow(path, func(row *tables.Document) { f.book.restore(new(versionOf(row))) }); err != nil {
			return err
		}
	}
	f.book.open()
	return nil
}

const (
	// turnChanges bounds the backlog that is settled at once.
	turnChanges = 200_000
	// idleSegments is how many empty segments may pass before progress is recorded.
	idleSegments = 300
)

// turn settles some segments. Their rows count only once the last file, with the progress, is in.
func (f *follower) turn(ctx context.Context, head int64) error {
	defer f.cursor.Close()
	out, arrived, asOf := newRows(f.job.RunID), arrivals{}, f.book.AsOf
	to := &receiver{rows: out, source: f.job.Live.Archive, accept: func(v *document.Version) {
		index := f.book.find(v)
		arrived[index] = append(arrived[index], f.book.pack(v))
	}}
	for f.next <= head && out.report.Changes.Read < turnChanges {
		var segment archive.Segment
		var messages *files.Reader
		err := notice.Retry(ctx, "read the archive", func() (err error) {
			segment, messages, err = f.cursor.Read(f.next)
			return err
		})
		if err == nil {
			err = messages.Each(func(chunk *files.Chunk) error { return f.reader.Read(chunk, segment.Newest/1000, to) })
		}
		if err != nil {
			return err
		}
		if out.segment, f.next = segment.Number, segment.Number+1; f.book.Advances && archive.Marked(segment.Mark) {
			asOf = max(asOf, calendar.DayOf(time.Unix(0, segment.Mark).In(f.book.Zone.Location())))
		}
	}
	if out.report.Changes.Read == 0 && asOf == f.book.AsOf && f.next < f.recorded+idleSegments {
		return nil
	}
	f.book.apply(arrived, asOf, out)
	f.recorded = f.next
	return f.commit(ctx, out)
}

func (f *follower) commit(ctx context.Context, out *rows) error {
	progress := tables.Progress{
		RunID: f.job.RunID, Archive: f.job.Live.ArchiveID, Segment: out.segment, Through: tables.Micros(f.book.AsOf.Date().UnixMicro()),
	}
	err := sink.Append(ctx, f.job, func(dir string) ([]tally.Output, error) {
		written, err := out.write(dir, 1)
		last, lastErr := rowfile.WriteLedger(dir, &tables.Ledger{Progress: []tables.Progress{progress}})
		return append(written, last...), errors.Join(err, lastErr)
	})
	if err != nil {
		return err
	}
	return out.report.save(f.job, fmt.Sprint("follow-", out.segment))
}
