package clear

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/intake"
	"tallyline/transforms/decode"
)

func init() { beam.RegisterType(reflect.TypeFor[*readFn]()) }

// Files reads rows and changes. It returns a PCollection<KV<int, parcel.Batch>> of versions, by document.
func Files(s beam.Scope, j job.Job, terms PackedTerms, inputs []files.File) beam.PCollection {
	s = s.Scope("Read")
	return beam.ParDo(s, &readFn{Job: j, Terms: terms}, decode.Tasks(s, j, inputs))
}

type readFn struct {
	Job   job.Job
	Terms PackedTerms
}

func (fn *readFn) ProcessElement(task decode.Task, emit func(int, parcel.Batch)) error {
	return withCrew(&fn.Job, fn.Terms, fmt.Sprint("read-", task.First), 0, emit, func(c *crew) error {
		queue := &queue{task: task}
		defer queue.close()
		tombstones := new(intake.Tombstones)
		err := parcel.Share(c.hands, func(_ int, h *hand) (err error) {
			reader := c.terms.NewReader()
			to := &receiver{rows: h.rows, mapping: c.terms.Mapping, accept: h.routeVersion}
			reader.Tombstones = tombstones
			reader.Coverage = h.report.Coverage
			for chunk := new(files.Chunk); err == nil; {
				var file int64
				if file, err = queue.next(chunk, reader, h.report.Found); err == io.EOF {
					return nil
				} else if to.source = chunk.Source; err == nil {
					to.file = c.terms.Files[file].Source
					if chunk.Segment.Number > 0 { // an archive has the messages that a stream has read
						to.file = document.Message
					}
					err = cmp.Or(reader.Read(chunk, c.terms.Files[file].Rank, to), h.err)
					h.stage(fn.Job.Output, fileRows)
				}
			}
			queue.close()
			return err
		})
		tombstones.Flush(func(source string) intake.Receiver { return &receiver{rows: c.hands[0].rows, source: source} })
		return err
	})
}

// queue deals out the chunks of a task's files, in order.
type queue struct {
	mutex sync.Mutex
	task  decode.Task // what is left of it
	open  *files.Reader
}

func (q *queue) next(chunk *files.Chunk, reader *intake.Reader, found *tally.Report) (file int64, err error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for ; len(q.task.Paths) > 0; q.task.First, q.task.Paths = q.task.First+1, q.task.Paths[1:] {
		if q.open == nil {
			if q.open, err = files.Open(q.task.Paths[0], reader.Hints(q.task.Paths[0])); err != nil {
				return 0, err
			}
		}
		before := q.open.BytesRead()
		err = q.open.Next(chunk)
		decode.BytesRead.Add(q.open.BytesRead() - before)
		if err != io.EOF {
			return q.task.First, err
		}
		found.Digests[uint32(q.task.First)] = q.open.Digest()
		q.open.Close()
		q.open = nil
	}
	return 0, io.EOF
}

func (q *queue) close() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.open != nil {
		q.open.Close()
	}
	q.open, q.task.Paths = nil, nil
}
