package main

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"

	"tallyline/io/warehouse"
	"tallyline/schemas/wire"
)

// resultPrinter shows a query's result in one format. It buffers its output until end.
type resultPrinter interface {
	header(names []string) error
	row(cells []warehouse.Cell) error
	end() error
}

func addFormatFlag(cmd *cobra.Command, format *string) {
	cmd.Flags().StringVar(format, "format", "table", "table, csv or json")
}

// remarksTo returns where to put sentences about a result, so that they spoil no CSV or JSON.
func remarksTo(cmd *cobra.Command, format string) io.Writer {
	if format == "table" {
		return cmd.OutOrStdout()
	}
	return cmd.ErrOrStderr()
}

func newResultPrinter(w io.Writer, format string) (resultPrinter, error) {
	switch format {
	case "table":
		return &tablePrinter{out: bufio.NewWriter(w)}, nil
	case "csv":
		return &csvPrinter{out: csv.NewWriter(w)}, nil
	case "json":
		return &jsonPrinter{out: bufio.NewWriter(w)}, nil
	}
	return nil, wrongCall("--format %s is not one of table, csv, json", format)
}

// printRows prints a whole result.
func printRows[R any](printer resultPrinter, names []string, rows []R, cells func(R) []warehouse.Cell) error {
	if err := printer.header(names); err != nil {
		return err
	}
	for _, row := range rows {
		if err := printer.row(cells(row)); err != nil {
			return err
		}
	}
	return printer.end()
}

type jsonPrinter struct {
	out   *bufio.Writer
	names []string
}

func (p *jsonPrinter) header(names []string) error {
	p.names = names
	return nil
}

func (p *jsonPrinter) row(cells []warehouse.Cell) error {
	line := append(p.out.AvailableBuffer(), '{')
	for i, cell := range cells {
		if i > 0 {
			line = append(line, ',')
		}
		line = cell.AppendJSON(append(wire.AppendQuoted(line, p.names[i]), ':'))
	}
	_, err := p.out.Write(append(line, '}', '\n'))
	return err
}

func (p *jsonPrinter) end() error { return p.out.Flush() }

type csvPrinter struct {
	out    *csv.Writer
	record []string
}

func (p *csvPrinter) header(names []string) error {
	cells := make([]warehouse.Cell, len(names))
	for i, name := range names {
		cells[i] = warehouse.TextCell(name)
	}
	return p.row(cells)
}

func (p *csvPrinter) row(cells []warehouse.Cell) error {
	p.record = p.record[:0]
	for _, cell := range cells {
		p.record = append(p.record, cell.Inert())
	}
	return p.out.Write(p.record)
}

func (p *csvPrinter) end() error {
	p.out.Flush()
	return p.out.Error()
}

// tablePrinter sizes its columns by the first rows, so that a large result takes little memory.
type tablePrinter struct {
	out     *bufio.Writer
	pending [][]string
	widths  []int
	numeric []bool
	rows    int
}

const sizingRows = 1000

func (p *tablePrinter) header(names []string) error {
	p.widths = make([]int, len(names))
	p.numeric = make([]bool, len(names))
	p.add(slices.Clone(names)) // which are padded in place
	return nil
}

func (p *tablePrinter) row(cells []warehouse.Cell) error {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cell.Text
		if cell.Kind == warehouse.Null {
			texts[i] = "NULL"
		}
		p.numeric[i] = p.numeric[i] || cell.Kind == warehouse.Decimal || cell.Kind == warehouse.Number
	}
	p.add(texts)
	p.rows++
	if p.rows < sizingRows {
		return nil
	}
	return p.flush()
}

func (p *tablePrinter) add(texts []string) {
	for i := range texts {
		texts[i] = printable(texts[i])
		p.widths[i] = max(p.widths[i], uniseg.StringWidth(texts[i]))
	}
	p.pending = append(p.pending, texts)
}

func (p *tablePrinter) flush() (err error) {
	for _, texts := range p.pending {
		for i, text := range texts {
			if padding := strings.Repeat(" ", p.widths[i]-uniseg.StringWidth(text)); p.numeric[i] {
				texts[i] = padding + text
			} else {
				texts[i] = text + padding
			}
		}
		_, err = fmt.Fprintln(p.out, strings.TrimRight(strings.Join(texts, "  "), " "))
	}
	p.pending = p.pending[:0]
	return err
}

func (p *tablePrinter) end() error {
	if err := p.flush(); err != nil {
		return err
	}
	say(p.out, "(%s)", counted(p.rows, "row"))
	return p.out.Flush()
}
