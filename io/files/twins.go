package files

import (
	"strconv"
	"strings"
)

// TwinDigest returns the digest by which a warehouse knows a file that has some twins before it:
// files with the same content that count separately.
func TwinDigest(content string, twin int) string {
	if twin == 0 {
		return content
	}
	return content + "+" + strconv.Itoa(twin)
}

// ContentDigest undoes TwinDigest.
func ContentDigest(digest string) string {
	content, _, _ := strings.Cut(digest, "+")
	return content
}
