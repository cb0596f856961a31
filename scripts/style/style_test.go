// Package style checks the one habit of the code that no linter knows.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoConditionHidesASideEffect(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".cache" && entry.IsDir() {
			return filepath.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if init := initOf(node); init != nil && !isPlain(init) {
				t.Errorf("%s: give this statement a line of its own", files.Position(init.Pos()))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// initOf returns the statement before the condition of an if or a switch.
func initOf(node ast.Node) ast.Stmt {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init
	case *ast.SwitchStmt:
		return node.Init
	}
	return nil
}

// isPlain holds for a declaration, and for a call whose error is about to be checked.
func isPlain(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	last, _ := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	setsError := last != nil && strings.HasSuffix(strings.ToLower(last.Name), "err")
	return assignment.Tok == token.DEFINE || setsError && len(assignment.Rhs) == 1
}
