package clear

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/fifo"
	"tallyline/transforms/clear/ledger"
)

const (
	bucketsPerShard = 2048
	// layerBytes is the size at which a worker writes a layer of the index.
	layerBytes = 4 << 20
)

// step is what each DoFn carries to the workers.
type step struct {
	Job   job.Job
	Terms ledger.PackedTerms
}

// workerPool runs one element of a step on all cores.
type workerPool struct {
	job     *job.Job
	terms   *ledger.Terms
	workers []*worker

	store *parcel.Store
	send  func(shard int, p parcel.Parcel)

	layerDir   string
	layerStore *parcel.Store
}

// worker is one goroutine's share of a step.
type worker struct {
	*output
	pool *workerPool

	classifier *ledger.Classifier
	files      map[document.Source]document.File
	party      *ledger.Party
	unpacker   document.Unpacker
	grouper    grouper

	router *parcel.Router
	layer  diskindex.LayerBuilder

	key, body, item, data []byte // reused for each item
	// err is the first failure to write. The loops over items do not stop to check it.
	err error
}

// withPool lets work use a pool. Then it writes out what the workers hold, and saves their report
// under a name, which must be the same if the element is retried. The segment is that of a tick, or zero.
func (s *step) withPool(name string, segment int64, emit func(int, parcel.Batch), work func(*workerPool) error) error {
	terms, err := s.Terms.Unpack()
	if err != nil {
		return err
	}
	pool := newWorkerPool(&s.Job, terms, segment)
	err = parcel.Relay(func(relay func(func())) error {
		pool.send = func(shard int, p parcel.Parcel) {
			relay(func() { emit(shard, parcel.Batch{Parcels: []parcel.Parcel{p}}) })
		}
		if err := work(pool); err != nil {
			return err
		}
		return parcel.Share(pool.workers, func(_ int, w *worker) error { return w.flush() })
	})
	report := NewReport()
	for _, w := range pool.workers {
		err = cmp.Or(err, w.awaitFiles())
		report.Merge(w.report)
	}
	if err = errors.Join(err, pool.store.Close(), pool.layerStore.Close()); err != nil {
		return job.Mark(err)
	}
	return job.Mark(report.save(&s.Job, name))
}

func newWorkerPool(j *job.Job, terms *ledger.Terms, segment int64) *workerPool {
	layerDir := filepath.Join(j.Scratch, "index")
	pool := &workerPool{
		job:        j,
		terms:      terms,
		store:      parcel.NewStore(j.Scratch),
		layerDir:   layerDir,
		layerStore: parcel.NewStore(layerDir),
	}
	files := map[document.Source]document.File{}
	for _, file := range terms.Files {
		files[file.Source] = file
	}
	for range parcel.Workers() {
		pool.workers = append(pool.workers, &worker{
			output:     newOutput(j, segment),
			pool:       pool,
			classifier: ledger.NewClassifier(terms),
			files:      files,
			party:      ledger.NewParty(terms),
			router:     parcel.NewRouter(j.Shards, bucketsPerShard),
		})
	}
	return pool
}

// eachGroup visits each key of a batch with the bodies that were routed to it.
func (p *workerPool) eachGroup(batch parcel.Batch, visit func(w *worker, key string, bodies []string)) error {
	return parcel.Share(parcel.Stretches(batch.Parcels), func(n int, stretch parcel.Stretch) (err error) {
		w := p.workers[n]
		w.data, err = p.store.Read(w.data[:0], batch.Parcels, stretch.First, stretch.End)
		if err != nil {
			return err
		}
		w.grouper.each(w.data, func(key string, bodies []string) { visit(w, key, bodies) })
		w.writeLayer(layerBytes)
		w.writeFiles(fileRows)
		return w.err
	})
}

// route sends an item to the next step, in the bucket of its key.
func (w *worker) route(key, body []byte) {
	w.item = wire.AppendBytes(wire.AppendBytes(w.item[:0], key), body)
	w.router.Add(xxh3.Hash(key), w.item)
	if w.router.Full() {
		w.err = cmp.Or(w.err, w.router.Flush(w.pool.store, w.pool.send))
	}
}

// routeBody is route for a body that was appended to w.body[:0]. It keeps that memory.
func (w *worker) routeBody(key string, body []byte) {
	w.key = append(w.key[:0], key...)
	w.body = body
	w.route(w.key, body)
}

func (w *worker) routeVersion(v *document.Version) {
	w.key = v.AppendKey(w.key[:0])
	w.body = v.Append(w.body[:0])
	w.route(w.key, w.body)
}

func (w *worker) routeDocument(party string, kind ledger.ItemKind, d *fifo.Document) {
	w.routeBody(party, ledger.AppendDocuments(w.body[:0], kind, d))
}

// writeLayer writes the worker's part of a new index, if that has at least a size.
func (w *worker) writeLayer(least int) {
	if w.layer.Size() < least || w.err != nil {
		return
	}
	w.err = os.MkdirAll(w.pool.layerDir, 0o777)
	if w.err != nil {
		return
	}
	layer, err := w.layer.Flush(w.pool.layerStore)
	w.report.Layers = append(w.report.Layers, layer)
	w.err = err
}

// flush writes or sends all that the worker still holds.
func (w *worker) flush() error {
	w.writeLayer(1)
	w.writeFiles(1)
	return cmp.Or(w.err, w.router.Flush(w.pool.store, w.pool.send))
}

// runInLauncher is withPool for work that the launching program does itself, with one worker.
func runInLauncher(
	j *job.Job, terms *ledger.Terms, name string, emit func(int, parcel.Batch), work func(*worker) error,
) error {
	s := step{Job: *j, Terms: terms.Pack()}
	err := s.withPool(name, 0, emit, func(pool *workerPool) error { return work(pool.workers[0]) })
	if err != nil {
		return job.Cause(err)
	}
	return nil
}
