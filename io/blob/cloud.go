package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
)

type cloudStorage struct{}

// The client needs no credentials if STORAGE_EMULATOR_HOST is set.
var cloudClient = sync.OnceValues(func() (*storage.Client, error) {
	client, err := storage.NewClient(context.Background()) // not WithJSONReads, which refuses ReadCompressed
	if err == nil {
		client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(4))
	}
	return client, err
})

func withObject(operation, path string, do func(ctx context.Context, bucket *storage.BucketHandle, name string) error) error {
	bucket, name, _ := strings.Cut(path[len(remotePrefix):], "/")
	client, err := cloudClient()
	if err == nil {
		err = do(context.Background(), client.Bucket(bucket), name)
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: path, Err: asOnDisk(err)}
	}
	return nil
}

// asOnDisk gives an error the cause that it would have for a file on disk.
func asOnDisk(err error) error {
	var refusal *googleapi.Error
	switch {
	case errors.Is(err, storage.ErrObjectNotExist):
		return fs.ErrNotExist
	case errors.As(err, &refusal) && refusal.Code == http.StatusPreconditionFailed:
		return fs.ErrExist
	case refusal != nil && refusal.Code == http.StatusForbidden:
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return err
}

// object reads one generation, as it is stored: one with gzip content encoding stays compressed,
// so its size and its ranges are true.
type object struct {
	handle *storage.ObjectHandle
	size   int64
	stream *storage.Reader
}

func (cloudStorage) Open(path string) (File, error) {
	o := new(object)
	return o, withObject("open", path, func(ctx context.Context, bucket *storage.BucketHandle, name string) error {
		attributes, err := bucket.Object(name).Attrs(ctx)
		if err == nil {
			o.handle = bucket.Object(name).Generation(attributes.Generation).ReadCompressed(true)
			o.size = attributes.Size
		}
		return err
	})
}

func (o *object) Size() int64 { return o.size }

func (o *object) Read(p []byte) (n int, err error) {
	if o.stream == nil {
		if o.stream, err = o.handle.NewReader(context.Background()); err != nil {
			return 0, asOnDisk(err)
		}
	}
	return o.stream.Read(p)
}

func (o *object) ReadAt(p []byte, offset int64) (int, error) {
	length := min(int64(len(p)), o.size-offset)
	if length <= 0 {
		return 0, io.EOF
	}
	part, err := o.handle.NewRangeReader(context.Background(), offset, length)
	if err != nil {
		return 0, asOnDisk(err)
	}
	defer part.Close()
	n, err := io.ReadFull(part, p[:length])
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (o *object) Close() error {
	if o.stream == nil {
		return nil
	}
	return o.stream.Close()
}

func upload(ctx context.Context, handle *storage.ObjectHandle, write func(io.Writer) error) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w := handle.NewWriter(ctx)
	w.ChunkSize = 4 << 20
	w.ContentType = "application/octet-stream"
	if err := write(w); err != nil {
		return err
	}
	return w.Close()
}

func (cloudStorage) Create(path string, write func(io.Writer) error) error {
	return withObject("create", path, func(ctx context.Context, bucket *storage.BucketHandle, name string) error {
		return upload(ctx, bucket.Object(name).If(storage.Conditions{DoesNotExist: true}), write)
	})
}

func (c cloudStorage) Put(path string, content []byte) error { return c.Replace(path, Bytes(content)) }

func (cloudStorage) Replace(path string, write func(io.Writer) error) error {
	return withObject("write", path, func(ctx context.Context, bucket *storage.BucketHandle, name string) error {
		return upload(ctx, bucket.Object(name), write)
	})
}

func (cloudStorage) List(dir string) (entries []Entry, err error) {
	err = withObject("list", dir, func(ctx context.Context, bucket *storage.BucketHandle, name string) error {
		prefix := strings.TrimPrefix(strings.TrimSuffix(name, "/")+"/", "/")
		objects := bucket.Objects(ctx, &storage.Query{Prefix: prefix, Delimiter: "/"})
		for {
			found, err := objects.Next()
			if errors.Is(err, iterator.Done) {
				return nil
			}
			if err != nil {
				return err
			}
			if name := cmp.Or(found.Prefix, found.Name); name != prefix { // which a console makes, to show a folder
				entries = append(entries, Entry{Path: Join(remotePrefix+bucket.BucketName(), name), Size: found.Size, IsDir: found.Prefix != ""})
			}
		}
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, err
}

func (cloudStorage) Remove(path string) error {
	return withObject("remove", path, func(ctx context.Context, bucket *storage.BucketHandle, name string) error {
		if err := bucket.Object(name).Delete(ctx); !errors.Is(err, storage.ErrObjectNotExist) {
			return err
		}
		return nil
	})
}
