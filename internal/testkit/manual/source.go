package manual

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// source reads what reflection cannot give: comments, and unexported constants.
type source struct {
	t        *testing.T
	packages map[string][]*ast.File // by folder within the module
}

func newSource(t *testing.T) *source { return &source{t, map[string][]*ast.File{}} }

func (s *source) files(folder string) []*ast.File {
	if files, parsed := s.packages[folder]; parsed {
		return files
	}
	paths, err := filepath.Glob(filepath.Join(moduleRoot(s.t), folder, "*.go"))
	must(s.t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		must(s.t, err)
		s.packages[folder] = append(s.packages[folder], file)
	}
	return s.packages[folder]
}

// find returns the first node of a package that matches.
func find[N ast.Node](s *source, folder, name string, matches func(N) bool) (none N) {
	for _, file := range s.files(folder) {
		for node := range ast.Preorder(file) {
			if typed, ok := node.(N); ok && matches(typed) {
				return typed
			}
		}
	}
	s.t.Fatalf("%s does not declare %s", folder, name)
	return none
}

func declares(names []*ast.Ident, name string) bool {
	return slices.ContainsFunc(names, func(id *ast.Ident) bool { return id.Name == name })
}

// meaning returns a field's comment without its subject: "N is the length." gives "The length."
func (s *source) meaning(owner reflect.Type, field string) string {
	folder := strings.TrimPrefix(owner.PkgPath(), "tallyline/")
	spec := find(s, folder, owner.Name(), func(spec *ast.TypeSpec) bool {
		return spec.Name.Name == owner.Name()
	})
	var text string
	for _, declared := range spec.Type.(*ast.StructType).Fields.List {
		if declares(declared.Names, field) {
			text = cmp.Or(declared.Doc.Text(), declared.Comment.Text())
		}
	}
	text, ok := strings.CutPrefix(text, field+" ")
	if !ok {
		s.t.Errorf("%s.%s is in the reference, so it needs a comment that begins with its name", owner, field)
		return ""
	}
	text = strings.TrimPrefix(strings.TrimPrefix(text, "is "), "are ")
	return strings.ToUpper(text[:1]) + text[1:]
}

// number returns the value of a constant or variable that is declared with literals only.
func (s *source) number(folder, name string) int64 {
	spec := find(s, folder, name, func(spec *ast.ValueSpec) bool { return declares(spec.Names, name) })
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, types.ExprString(spec.Values[0]))
	must(s.t, err)
	value, _ := constant.Int64Val(result.Value)
	return value
}
