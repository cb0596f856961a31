//go:build !linux

package files

func passCache(uintptr, int64) {}
