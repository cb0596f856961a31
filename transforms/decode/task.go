package decode

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Task is a run of neighbouring files that one bundle reads.
type Task struct {
	First int64 // the index of the first file in the job
	Paths []string
	// Overlaps has, by path, those of the files that have one.
	Overlaps map[string]files.Overlap
	// Huge says that the input of the whole run is too large to be worth caching.
	Huge bool
}

func (t *Task) add(input files.File) {
	t.Paths = append(t.Paths, input.Path)
	if input.Overlap == nil {
		return
	}
	if t.Overlaps == nil {
		t.Overlaps = map[string]files.Overlap{}
	}
	t.Overlaps[input.Path] = *input.Overlap
}

// BytesRead counts the input that this process has consumed, for a progress bar.
var BytesRead atomic.Int64

// Read decodes a task's files on all cores, and saves its report.
func (t *Task) Read(ctx context.Context, j *job.Job, newPacker func() Packer, rejects func(tables.Batch)) error {
	c, err := j.Metering.Config()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	queue := &fileQueue{task: t, hints: NewDecoder(c, time.Time{}).Hints(), takesJunk: j.TakesJunk}
	queue.hints.Once = t.Huge
	defer queue.close()
	found := make([]*tally.Report, parcel.Workers())
	_ = parcel.Share(parcel.Numbers(len(found)), func(_, i int) error {
		// Made here, its memory does not share cache lines with another core's.
		w := NewWorker(c, j.RunID, time.Unix(0, j.Now), newPacker(), rejects)
		w.aside = newAsideRules(j.Aside)
		found[i] = w.Report
		if j.Kind == tables.Backfill {
			w.notes = &identityNotes{calendar: c.Calendar(), row: tables.Identities{RunID: j.RunID}, send: rejects}
		}
		if err := queue.drain(ctx, w); err != nil {
			stop(err)
		}
		return nil
	})
	if err := context.Cause(ctx); err != nil {
		return err
	}
	report := tally.NewReport(fmt.Sprint("decode-", t.First))
	for _, part := range found {
		report.Merge(part)
	}
	return reports.Save(ctx, j, report)
}

// fileQueue gives each worker a file of its own while there are any, and then lets it help with
// another's, so that neither one huge file nor many small ones leave a core idle.
type fileQueue struct {
	task      *Task
	hints     files.Hints
	takesJunk bool

	mutex  sync.Mutex
	opened int
	open   []*sharedFile
}

type sharedFile struct {
	index    uint32
	path     string
	overlap  *files.Overlap
	ordinals Ordinals

	mutex  sync.Mutex
	reader *files.Reader
	ended  bool
}

// mostRejectsInARow ends a run over a compression bomb of junk long before its share of rejects is known.
const mostRejectsInARow = 1_000_000

// drain gives a worker chunks until all files have ended.
func (q *fileQueue) drain(ctx context.Context, w *Worker) error {
	var chunk files.Chunk
	for file := q.next(nil); file != nil && ctx.Err() == nil; {
		err := file.read(&chunk, q.hints, w.Report)
		if err == io.EOF {
			file = q.next(file)
			continue
		}
		if err != nil {
			return err
		}
		if err := w.Decode(&chunk, file.index, &file.ordinals); err != nil {
			return err
		}
		if w.rejectsInARow > mostRejectsInARow && !q.takesJunk && chunk.Segment.Number == 0 {
			return fmt.Errorf("%s: more than the limit of %d records in a row were rejected, "+
				"the last because %s; pass --max-reject-rate 1 to read on",
				files.Label(file.path), mostRejectsInARow, w.lastReason)
		}
	}
	return w.Flush()
}

// next returns the file for a worker that has finished one, or nil once all have ended.
func (q *fileQueue) next(finished *sharedFile) *sharedFile {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.open = slices.DeleteFunc(q.open, func(file *sharedFile) bool { return file == finished })
	if q.opened < len(q.task.Paths) {
		file := &sharedFile{index: uint32(q.task.First) + uint32(q.opened), path: q.task.Paths[q.opened]}
		if overlap, has := q.task.Overlaps[file.path]; has {
			file.overlap = &overlap
		}
		q.open = append(q.open, file)
		q.opened++
	}
	if len(q.open) == 0 {
		return nil
	}
	return q.open[len(q.open)-1]
}

func (q *fileQueue) close() {
	for _, file := range q.open {
		if file.reader != nil && !file.ended {
			file.reader.Close()
		}
	}
}

// read fills the chunk. The worker that meets the end of the file notes its digest.
func (f *sharedFile) read(chunk *files.Chunk, hints files.Hints, report *tally.Report) (err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.ended {
		return io.EOF
	}
	var before int64
	if f.reader != nil {
		before = f.reader.BytesRead()
	} else {
		f.reader, err = files.Open(f.path, hints)
	}
	if err != nil {
		f.ended = true
		return err
	}
	err = f.reader.Next(chunk)
	chunk.Overlap = f.overlap
	BytesRead.Add(f.reader.BytesRead() - before)
	f.ended = err != nil
	if f.ended {
		report.Digests[f.index] = f.reader.Digest()
		report.Sizes[f.index] = f.reader.ContentSize()
		f.reader.Close()
	}
	if err != io.EOF || f.overlap == nil {
		return err
	}
	if report.Digests[f.index] == f.overlap.Content {
		report.Digests[f.index] = files.TwinDigest(f.overlap.Content, f.overlap.Twin)
	} else if f.overlap.Latest != 0 { // which days it restates was decided from its old content
		return fmt.Errorf("%s changed while it was being read; run again once it is complete", files.Label(f.path))
	}
	return err
}
