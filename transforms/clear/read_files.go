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
	"tallyline/transforms/clear/ledger"
	"tallyline/transforms/clear/mapping"
	"tallyline/transforms/decode"
)

func init() { beam.RegisterType(reflect.TypeFor[*readFilesFn]()) }

// ReadFiles reads rows and changes from the inputs, which are the terms' Files. It writes their
// rejects, and returns a PCollection<KV<int, parcel.Batch>> of versions by document.
func ReadFiles(s beam.Scope, j job.Job, terms ledger.PackedTerms, inputs []files.File) beam.PCollection {
	s = s.Scope("ReadFiles")
	return beam.ParDo(s, &readFilesFn{step{j, terms}}, decode.Tasks(s, j, inputs))
}

type readFilesFn struct{ Step step }

func (fn *readFilesFn) ProcessElement(task decode.Task, emit func(int, parcel.Batch)) error {
	return fn.Step.withPool(fmt.Sprint("read-", task.First), 0, emit, func(pool *workerPool) error {
		queue := &chunkQueue{file: task.First, paths: task.Paths}
		tombstones := new(mapping.Tombstones)
		err := parcel.Share(pool.workers, func(_ int, w *worker) error {
			defer queue.close() // so that one worker's failure stops the others
			return w.readChunks(queue, tombstones)
		})
		tombstones.Flush(func(path string) mapping.Handler {
			return &handler{output: pool.workers[0].output, path: path}
		})
		return err
	})
}

// readChunks reads until the queue is empty.
func (w *worker) readChunks(queue *chunkQueue, tombstones *mapping.Tombstones) error {
	terms := w.pool.terms
	reader := terms.NewReader()
	reader.Tombstones = tombstones
	reader.Coverage = w.report.Coverage
	to := &handler{output: w.output, mapping: terms.Mapping, accept: w.routeVersion}
	chunk := new(files.Chunk)
	for {
		file, err := queue.next(chunk, reader, w.report.Found)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		to.path = chunk.Source
		to.source = terms.Files[file].Source
		if chunk.Segment.Number > 0 { // an archive has the same messages that a stream has read
			to.source = document.Message
		}
		if err := cmp.Or(reader.Read(chunk, terms.Files[file].Rank, to), w.err); err != nil {
			return err
		}
		w.writeFiles(fileRows)
	}
}

// chunkQueue gives out the chunks of some files, in order. It is safe for concurrent use.
type chunkQueue struct {
	mutex sync.Mutex
	paths []string // that are not yet read to their end
	file  int64    // the index of the first of them among the job's files
	open  *files.Reader
}

// next fills a chunk and returns the index of its file, or io.EOF. It reports the digest of each file that ends.
func (q *chunkQueue) next(chunk *files.Chunk, reader *mapping.Reader, found *tally.Report) (file int64, err error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for len(q.paths) > 0 {
		if q.open == nil {
			if q.open, err = files.Open(q.paths[0], reader.Hints(q.paths[0])); err != nil {
				return 0, err
			}
		}
		before := q.open.BytesRead()
		err = q.open.Next(chunk)
		decode.BytesRead.Add(q.open.BytesRead() - before)
		if err != io.EOF {
			return q.file, err
		}
		found.Digests[uint32(q.file)] = q.open.Digest()
		q.open.Close()
		q.open = nil
		q.paths = q.paths[1:]
		q.file++
	}
	return 0, io.EOF
}

func (q *chunkQueue) close() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.open != nil {
		q.open.Close()
	}
	q.open = nil
	q.paths = nil
}
