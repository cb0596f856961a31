package files

import "golang.org/x/sys/unix"

// passCache has the kernel forget a file's bytes before an offset, and read further ahead. It is only advice.
func passCache(fd uintptr, offset int64) {
	_ = unix.Fadvise(int(fd), 0, offset, unix.FADV_DONTNEED)
	_ = unix.Fadvise(int(fd), 0, 0, unix.FADV_SEQUENTIAL)
}
