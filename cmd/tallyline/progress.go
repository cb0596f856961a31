package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"tallyline/io/files"
	"tallyline/transforms/decode"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress draws a bar on a terminal while the inputs are read, until it is stopped.
func showProgress(w io.Writer, inputs []files.File) (stop func()) {
	if !isTerminal(w) {
		return func() {}
	}
	var total int64
	for _, input := range inputs {
		total += input.Size
	}
	// The bar never fills, since it would then vanish while the events are still being counted.
	bar := progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription("Reading"), progressbar.OptionShowBytes(true),
		progressbar.OptionSetWidth(30))
	before := decode.BytesRead.Load()
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-done:
				_ = bar.Clear() // a bar that cannot be drawn is no fault of the run
				return
			case <-time.After(150 * time.Millisecond):
				if read := decode.BytesRead.Load() - before; read >= total {
					bar.Describe("Counting")
					_ = bar.Set64(total)
				} else if read > 0 {
					_ = bar.Set64(read)
				}
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}
