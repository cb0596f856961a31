package blob

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	gocloud "gocloud.dev/blob"
)

// provider is the Store of a kind of object store. Its functions are what gocloud.dev leaves to each kind.
type provider struct {
	prefix     string // of its paths, which go on with a bucket and a key
	openBucket func(ctx context.Context, name string) (*gocloud.Bucket, error)
	// exactly returns options that read one version of an object, as it is stored.
	exactly func(*gocloud.Attributes) *gocloud.ReaderOptions
	// asOnDisk gives an error the cause that it would have for a file on disk.
	asOnDisk func(error) error

	buckets sync.Map // of *gocloud.Bucket, by name
}

var providers = []*provider{
	{prefix: "gs://", openBucket: openGCSBucket, exactly: gcsGeneration, asOnDisk: gcsErrorAsOnDisk},
}

// providerOf returns nil for a path on disk.
func providerOf(path string) *provider {
	for _, p := range providers {
		if strings.HasPrefix(path, p.prefix) {
			return p
		}
	}
	return nil
}

// location is where a path leads.
type location struct {
	bucket *gocloud.Bucket
	root   string // the bucket's own path
	key    string
}

// with does an operation at a path, and returns its error as the package os would.
func (p *provider) with(operation, path string, do func(context.Context, location) error) error {
	ctx := context.Background()
	name, key, _ := strings.Cut(strings.TrimPrefix(path, p.prefix), "/")
	bucket, err := p.bucket(ctx, name)
	if err == nil {
		err = do(ctx, location{bucket: bucket, root: p.prefix + name, key: key})
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: path, Err: p.asOnDisk(err)}
	}
	return nil
}

func (p *provider) bucket(ctx context.Context, name string) (*gocloud.Bucket, error) {
	if known, ok := p.buckets.Load(name); ok {
		return known.(*gocloud.Bucket), nil
	}
	bucket, err := p.openBucket(ctx, name)
	if err != nil {
		return nil, err
	}
	p.buckets.Store(name, bucket)
	return bucket, nil
}

// cause takes gocloud.dev's wrapper off an error. That repeats the key, and calls a refusal NotFound.
func cause(err error) error {
	if wrapper, ok := err.(interface{ Unwrap() []error }); ok { // only the outermost
		return cmp.Or(wrapper.Unwrap()[0], err)
	}
	return err
}

func (p *provider) Open(path string) (file File, err error) {
	err = p.with("open", path, func(ctx context.Context, at location) error {
		attributes, err := at.bucket.Attributes(ctx, at.key)
		if err != nil {
			return cause(err)
		}
		file = &object{location: at, provider: p, options: p.exactly(attributes), size: attributes.Size}
		return nil
	})
	return file, err
}

func (p *provider) Create(path string, write func(io.Writer) error) error {
	return p.with("create", path, upload(gocloud.WriterOptions{IfNotExist: true}, write))
}

func (p *provider) Replace(path string, write func(io.Writer) error) error {
	return p.with("write", path, upload(gocloud.WriterOptions{}, write))
}

func (p *provider) Put(path string, content []byte) error { return p.Replace(path, Bytes(content)) }

func upload(options gocloud.WriterOptions, write func(io.Writer) error) func(context.Context, location) error {
	options.BufferSize = 4 << 20
	options.ContentType = "application/octet-stream"
	return func(ctx context.Context, at location) error {
		ctx, abandon := context.WithCancel(ctx)
		defer abandon()
		w, err := at.bucket.NewWriter(ctx, at.key, &options)
		if err != nil {
			return cause(err)
		}
		if err := write(w); err != nil {
			abandon() // so that Close stores nothing
			_ = w.Close()
			return err
		}
		return cause(w.Close())
	}
}

func (p *provider) List(dir string) (entries []Entry, err error) {
	err = p.with("list", dir, func(ctx context.Context, at location) error {
		prefix := strings.TrimPrefix(strings.TrimSuffix(at.key, "/")+"/", "/")
		objects := at.bucket.List(&gocloud.ListOptions{Prefix: prefix, Delimiter: "/"})
		for {
			found, err := objects.Next(ctx)
			if err == io.EOF {
				return nil
			}
			if err != nil {
				return cause(err)
			}
			if found.Key != prefix { // a console makes such an object to show an empty folder
				entries = append(entries, Entry{Path: Join(at.root, found.Key), Size: found.Size, IsDir: found.IsDir})
			}
		}
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, err
}

func (p *provider) Remove(path string) error {
	err := p.with("remove", path, func(ctx context.Context, at location) error {
		return cause(at.bucket.Delete(ctx, at.key))
	})
	return Ignore(fs.ErrNotExist, err)
}

// object is a File in an object store.
type object struct {
	location
	provider *provider
	options  *gocloud.ReaderOptions
	size     int64
	stream   *gocloud.Reader // nil until the first Read
}

func (o *object) Size() int64 { return o.size }

// reader opens a range. A negative length reaches the end.
func (o *object) reader(offset, length int64) (*gocloud.Reader, error) {
	reader, err := o.bucket.NewRangeReader(context.Background(), o.key, offset, length, o.options)
	if err != nil {
		return nil, o.provider.asOnDisk(cause(err))
	}
	return reader, nil
}

func (o *object) Read(p []byte) (n int, err error) {
	if o.stream == nil {
		if o.stream, err = o.reader(0, -1); err != nil {
			return 0, err
		}
	}
	n, err = o.stream.Read(p)
	return n, cause(err)
}

func (o *object) ReadAt(p []byte, offset int64) (int, error) {
	length := min(int64(len(p)), o.size-offset)
	if length <= 0 {
		return 0, io.EOF
	}
	part, err := o.reader(offset, length)
	if err != nil {
		return 0, err
	}
	defer part.Close()
	n, err := io.ReadFull(part, p[:length])
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, cause(err)
}

func (o *object) Close() error {
	if o.stream == nil {
		return nil
	}
	return o.stream.Close()
}
