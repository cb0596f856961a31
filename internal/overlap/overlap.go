// Package overlap applies input.overlap: it decides, before a pipeline runs, what the rows of each
// file mean beside those of the others. For that it reads the files once more.
package overlap

import (
	"context"
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
)

// Resolve returns the files, each with its Overlap. If the config states none, it fails on files
// that share only some of their rows, or that restate each other's values.
// now is the present, as the decoder will have it.
func Resolve(ctx context.Context, c *config.Config, now time.Time, inputs []files.File) ([]files.File, error) {
	mode, _ := c.Overlap()
	if !c.HasRowIdentity() || mode == config.Merge || mode == "" && len(inputs) < 2 {
		return inputs, nil
	}
	read := rowReader{config: c, now: now}
	outlines, err := read.outlines(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return resolve(ctx, read, outlines)
}

func resolve(ctx context.Context, read rowReader, outlines []outline) ([]files.File, error) {
	mode, byFolder := read.config.Overlap()
	switch mode {
	case config.Separate:
		return separate(outlines), nil
	case config.Replace:
		return replace(outlines, winners(deliveriesOf(outlines, byFolder))), nil
	case "":
		if err := checkMerge(ctx, read, outlines, rowsAtOnce); err != nil {
			return nil, err
		}
	}
	var merged []files.File
	for _, o := range outlines {
		merged = append(merged, o.file)
	}
	return merged, nil
}
