package settle

import (
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/document"
	"tallyline/transforms/clear/mapping"
)

// Preview is how settle would read the head of a file.
type Preview struct {
	// Format is empty if the file has no records, and Layout is nil unless it is CSV.
	Format string
	Layout *files.Layout
	// Examples has the first few records of each outcome, in their order.
	Examples       []string
	Read, Rejected int
}

// PreviewFile reads at least so many records of a file, if it has them, and keeps some examples of each outcome.
func PreviewFile(c *config.Config, path string, records, examples int) (*Preview, error) {
	reader := mapping.NewReader(c.Settlement.WithDefaults(), c.Timezone, c.Input.CSV)
	p := &previewer{mostExamples: examples}
	err := files.Head(path, reader.Hints(path), func(format string, chunk *files.Chunk) (more bool, err error) {
		p.Format = format
		p.Layout = chunk.Layout
		err = reader.Read(chunk, time.Now().UnixMicro(), p)
		return p.Read < records, err
	})
	if err == nil {
		reader.Tombstones.Flush(func(string) mapping.Handler { return p })
	}
	return &p.Preview, err
}

// previewer is the mapping.Handler that fills in a Preview.
type previewer struct {
	Preview
	mostExamples      int
	accepted, skipped int
}

func (p *previewer) Accept(v *document.Version) { p.add(&p.accepted, v.Name()+": "+v.String()) }

func (p *previewer) Skip(what string) { p.add(&p.skipped, "skipped: "+what) }

func (p *previewer) Reject(record *files.Record, fault error) {
	p.add(&p.Rejected, record.Position()+": rejected: "+fault.Error())
}

func (p *previewer) add(count *int, example string) {
	p.Read++
	*count++
	if *count <= p.mostExamples {
		p.Examples = append(p.Examples, example)
	}
}
