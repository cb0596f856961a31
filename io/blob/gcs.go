package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"

	"cloud.google.com/go/storage"
	gocloud "gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/googleapi"
)

// gcsClient looks for no credentials if STORAGE_EMULATOR_HOST is set. The client that gcsblob would
// make takes that variable only without a scheme, and would not retry a write that replaces a file.
var gcsClient = sync.OnceValues(func() (*storage.Client, error) {
	client, err := storage.NewClient(context.Background()) // not WithJSONReads, which refuses ReadCompressed
	if err != nil {
		return nil, err
	}
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(4))
	return client, nil
})

func openGCSBucket(ctx context.Context, name string) (*gocloud.Bucket, error) {
	client, err := gcsClient()
	if err != nil {
		return nil, err
	}
	return gcsblob.OpenBucket(ctx, nil, name, &gcsblob.Options{Client: client})
}

// gcsGeneration leaves an object with gzip content encoding compressed, so its size and its ranges are true.
func gcsGeneration(attributes *gocloud.Attributes) *gocloud.ReaderOptions {
	return &gocloud.ReaderOptions{BeforeRead: func(as func(any) bool) error {
		var stored storage.ObjectAttrs
		var handle **storage.ObjectHandle
		if !attributes.As(&stored) || !as(&handle) {
			return errors.New("internal error: gcsblob does not expose its object")
		}
		*handle = (*handle).Generation(stored.Generation).ReadCompressed(true)
		return nil
	}}
}

// gcsErrorAsOnDisk does not go by gocloud.dev's codes. They make a refusal or a missing bucket look
// like a missing file, and so an archive like an empty one.
func gcsErrorAsOnDisk(err error) error {
	refusal, refused := errors.AsType[*googleapi.Error](err)
	switch {
	case errors.Is(err, storage.ErrObjectNotExist):
		return fs.ErrNotExist
	case refused && refusal.Code == http.StatusPreconditionFailed:
		return fs.ErrExist
	case refused && refusal.Code == http.StatusForbidden:
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return err
}
