package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	// A path of the repository, at the start of a code span or as a word of a command.
	repoPath = regexp.MustCompile("(?m)(?:^|[` ])(?:\\./)?" +
		`((?:cmd|internal|pipelines|transforms|io|schemas|scripts|testdata|docs)/[\w./-]*)`)
)

func TestLinksAndPathsExist(t *testing.T) {
	repo := os.DirFS(moduleRoot(t))
	for name, text := range markdownFiles(t, repo) {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			if !strings.Contains(match[1], "://") && !resolves(repo, name, match[1]) {
				t.Errorf("%s links to %s, which does not exist", name, match[1])
			}
		}
		for _, match := range repoPath.FindAllStringSubmatch(text, -1) {
			named := strings.TrimRight(match[1], "./")
			_, err := fs.Stat(repo, named)
			if err != nil && !strings.Contains(named, "NAME") {
				t.Errorf("%s names %s, which does not exist", name, named)
			}
		}
	}
}

func markdownFiles(t *testing.T, repo fs.FS) map[string]string {
	texts := map[string]string{}
	must(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		texts[name] = string(text)
		return err
	}))
	if texts["README.md"] == "" {
		t.Fatal("the README was not found")
	}
	return texts
}

// resolves reports whether a link's file exists, and has the heading that the link names.
func resolves(repo fs.FS, from, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	name := from
	if file != "" {
		name = path.Join(path.Dir(from), file)
	}
	if anchor == "" {
		_, err := fs.Stat(repo, name)
		return err == nil
	}
	text, err := fs.ReadFile(repo, name)
	headings := heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(string(text), ""), -1)
	return err == nil && slices.ContainsFunc(headings, func(match []string) bool {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		return strings.ReplaceAll(words, " ", "-") == anchor
	})
}
