package runner

import (
	"io"
	"log/slog"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
)

// Init readies Beam, whose logs and the runner's go to logs, or nowhere if that is nil.
func Init(logs io.Writer) {
	beam.Init()
	handler := slog.DiscardHandler
	if logs != nil {
		handler = slog.NewTextHandler(logs, nil)
	}
	slog.SetDefault(slog.New(handler))
}
