package compare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/job"
	"tallyline/schemas/keyed"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
)

func init() { beam.RegisterType(reflect.TypeFor[*judgeFn]()) }

// Judge takes the PCollection<KV<int, parcel.Batch>> that Read returns. It returns a
// PCollection<tables.Batch> with a row of divergence for each series and window that differs, and a
// finding for each account that raises an alarm.
func Judge(s beam.Scope, j job.Job, p Params, sides beam.PCollection) beam.PCollection {
	return beam.ParDo(s.Scope("Judge"), &judgeFn{Job: j, Params: p}, sides)
}

type judgeFn struct {
	Job    job.Job
	Params Params
}

func (fn *judgeFn) ProcessElement(ctx context.Context, shard int, batch parcel.Batch, emit func(tables.Batch)) error {
	store := parcel.NewStore(fn.Job.Scratch)
	report := tally.NewReport(fmt.Sprint("compare-", shard))
	err := parcel.Relay(func(relay func(func())) error {
		judges := make([]judge, parcel.Workers())
		for i := range judges {
			judges[i] = judge{runID: fn.Job.RunID, params: fn.Params}
			judges[i].rows.Send = func(rows tables.Batch) { relay(func() { emit(rows) }) }
		}
		err := parcel.Share(parcel.Stretches(batch.Parcels), func(i int, stretch parcel.Stretch) (err error) {
			j := &judges[i]
			j.block, err = store.Read(j.block[:0], batch.Parcels, stretch.First, stretch.End)
			if err != nil {
				return err
			}
			j.judge(j.block)
			return nil
		})
		for i := range judges {
			judges[i].rows.Flush()
			report.Comparison.Add(&judges[i].found)
		}
		return err
	})
	if err := errors.Join(err, store.Close()); err != nil {
		return job.Mark(err)
	}
	return job.Mark(reports.Save(ctx, &fn.Job, report))
}

// places says where in a block each side of a series and window is, or 0 if it has no such row.
type places [recountExpectedSide + 1]uint32

func (p *places) sides(block []byte) (s sides) {
	for which, into := range [...]*side{&s.fast, &s.final, &s.expected, &s.recount, &s.expected} {
		if p[which] != 0 {
			*into, _ = cutSide(block[p[which]:])
		}
	}
	return s
}

// judge joins the sides in blocks that hold whole accounts. It is not safe for concurrent use.
type judge struct {
	runID  string
	params Params
	rows   tables.Batcher
	found  tally.Comparison

	block    []byte
	series   keyed.Table[places]
	accounts keyed.Table[account]
}

func (j *judge) judge(block []byte) {
	j.series.Reset()
	j.accounts.Reset()
	for rest := block; len(rest) > 0; {
		key, packed := wire.CutBytes(rest)
		var s side
		s, rest = cutSide(packed)
		if packed[0] == bothSides {
			j.found.Compared += s.count
			a := j.account(accountOf(key))
			for range s.count {
				a.add(&s, &s)
			}
		} else {
			index, _ := j.series.Find(key)
			j.series.Value(index)[packed[0]] = uint32(len(block) - len(packed))
		}
	}
	for i := range j.series.Len() {
		j.judgeSeries(i, block)
	}
	for i := range j.accounts.Len() {
		j.judgeAccount(i)
	}
}

// judgeAccount reports an account that has differences, and lists it if they raise an alarm.
func (j *judge) judgeAccount(index int) {
	a := j.accounts.Value(index)
	if len(a.rows) == 0 {
		return
	}
	key := unpackKey(j.accounts.Key(index))
	unexplained := a.rows[tables.CauseUnexplained]
	alarming := unexplained > 0 || a.pastTolerance(j.params.Limits)
	id := j.found.Note(tally.Difference{
		Meter:           key.Meter,
		TenantID:        key.TenantID,
		Unit:            key.Unit,
		Day:             key.Day.String(),
		Rows:            a.rows,
		Unexplained:     unexplained,
		FastEvents:      a.fastEvents,
		FinalEvents:     a.finalEvents,
		DifferingEvents: a.differingEvents,
	}, alarming)
	if !alarming {
		return
	}
	j.rows.Findings = append(j.rows.Findings, tables.Finding{
		RunID:       j.runID,
		Finding:     id,
		Meter:       key.Meter,
		Day:         key.Day,
		TenantID:    key.TenantID,
		Unit:        key.Unit,
		Unexplained: unexplained,
		FastEvents:  a.fastEvents,
		FinalEvents: a.finalEvents,
	})
	j.rows.Added()
}

func (j *judge) account(key []byte) *account {
	at, fresh := j.accounts.Find(key)
	if fresh {
		slug, _ := wire.CutBytes(key)
		j.accounts.Value(at).meter = j.params.Meters[string(slug)]
	}
	return j.accounts.Value(at)
}

// judgeSeries adds a series and window to its account, and lists it if its sides differ.
func (j *judge) judgeSeries(index int, block []byte) {
	key := j.series.Key(index)
	s := j.series.Value(index).sides(block)
	fast, final := &s.fast, &s.final
	owner := accountOf(key)
	a := j.account(owner)
	a.add(fast, final)
	window, _ := wire.CutUint(key[len(owner):])
	start := tables.Micros(window).Nanos()
	if !a.meter.Recounted.Contains(start) {
		s.recount = s.final
		s.unproven = a.meter.Redefined.Contains(start)
	}
	differs := !fast.hasValueOf(final) || s.agreeByChance()
	// Under rules that could not be recounted, equal values prove nothing.
	if differs || fast.events+final.events > 0 && !s.unproven {
		j.found.Compared++
	}
	if !differs {
		return
	}
	row := unpackKey(key)
	row.Cause, row.Amounts = s.explain()
	row.RunID = j.runID
	row.FastValue = numberOf(fast.value)
	row.FinalValue = numberOf(final.value)
	row.FastEvents = fast.events
	row.FinalEvents = final.events
	a.differingEvents += s.differingEvents()
	tally.Increase(&a.rows, row.Cause, 1)
	tally.Increase(&j.found.Causes, row.Cause, 1)
	j.rows.Divergence = append(j.rows.Divergence, row)
	j.rows.Added()
}

func numberOf(value []byte) tables.Number {
	if len(value) == 0 {
		return nil
	}
	return tables.Number(bytes.Clone(value))
}
