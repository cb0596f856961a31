// Package analyzer checks SQL with the real GoogleSQL analyzer. It is a module of its own because that
// takes minutes to build. The integration tests end by running it on the requests that they recorded.
package analyzer

import (
	"encoding/json"
	"flag"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-googlesql"
)

var (
	requestsFile = flag.String("requests", "", "a `file` of requests to BigQuery's REST API, one a line")
	views        = flag.String("views", "", "the `names` of the views that it has to define, with commas")
)

type request struct {
	Path string
	Body struct {
		TableReference struct{ TableID string }
		Schema         struct{ Fields []struct{ Name, Type string } }
		View           struct{ Query string }
		Configuration  struct {
			Labels map[string]string
			Query  struct{ Query string }
		}
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// All datasets are taken for one, in which the first definition of a name stands.
const qualifier = "test-project.dataset."

var (
	anyQualifier = regexp.MustCompile(`test-project\.\w+\.`)
	createdTable = regexp.MustCompile("^CREATE TABLE IF NOT EXISTS `" + qualifier + `(\w+)`)
	// BigQuery defines MAX_BY and MIN_BY as synonyms, which open GoogleSQL lacks.
	extremeBy   = regexp.MustCompile(`(MAX|MIN)_BY\(([\w.]+), ([\w.]+)\)`)
	legacyTypes = strings.NewReplacer("INTEGER", "INT64", "BOOLEAN", "BOOL")
)

type column struct {
	name   string
	ofType googlesql.Googlesql_TypeNode
}

type analyzer struct {
	options *googlesql.AnalyzerOptions
	catalog *googlesql.SimpleCatalog
	types   *googlesql.TypeFactory
	defined map[string]bool
	// What the catalog points to would be freed if nothing in Go did.
	kept []any
}

func newAnalyzer() *analyzer {
	check(googlesql.Init())
	language := must(googlesql.NewLanguageOptions())
	check(language.EnableMaximumLanguageFeaturesForDevelopment())
	check(language.SetProductMode(googlesql.ProductModeProductExternal))
	check(language.EnableReservableKeyword("QUALIFY", true))
	check(language.SetSupportsAllStatementKinds())
	a := &analyzer{
		options: must(googlesql.NewAnalyzerOptions2()),
		types:   must(googlesql.NewTypeFactory()),
		defined: map[string]bool{},
	}
	a.catalog = must(googlesql.NewSimpleCatalog("catalog", a.types))
	check(a.catalog.AddBuiltinFunctionsAndTypes(&googlesql.BuiltinFunctionOptions{LanguageOptions: language}))
	check(a.options.SetLanguage(language))
	return a
}

func (a *analyzer) define(name string, columns []column) {
	if a.defined[name] {
		return
	}
	a.defined[name] = true
	for _, name := range []string{name, qualifier + name} {
		table := must(googlesql.NewSimpleTable(name, 0))
		for _, c := range columns {
			made := must(googlesql.NewSimpleColumn(name, c.name, c.ofType, false, true))
			check(table.AddColumn2(made, false))
			a.kept = append(a.kept, made, c)
		}
		check(a.catalog.AddTable(table))
		a.kept = append(a.kept, table)
	}
}

// analyze returns the columns of a statement that has any.
func (a *analyzer) analyze(sql string) (columns []column, err error) {
	output, err := googlesql.AnalyzeStatement(extremeBy.ReplaceAllString(sql, "ANY_VALUE($2 HAVING $1 $3)"),
		a.options, a.catalog, a.types)
	if err != nil {
		return nil, err
	}
	a.kept = append(a.kept, output)
	type withColumns interface {
		OutputColumnList() ([]*googlesql.ResolvedOutputColumn, error)
	}
	if statement, ok := must(output.ResolvedStatement()).(withColumns); ok {
		for _, c := range must(statement.OutputColumnList()) {
			columns = append(columns, column{must(c.Name()), must(must(c.Column()).Type())})
		}
	}
	return columns, nil
}

// checkOnce analyzes a statement that has not been seen, and then defines the table or view that it makes.
func checkOnce(t *testing.T, a *analyzer, seen map[string]bool, sql, defines string) {
	sql = anyQualifier.ReplaceAllString(sql, qualifier)
	if seen[sql] {
		return
	}
	seen[sql] = true
	columns, err := a.analyze(sql)
	// The conformance suite sends one bad query, which shows that the analyzer refuses any.
	if bad := strings.Contains(sql, "no_such_column"); bad != (err != nil) {
		t.Errorf("%v in:\n%s", err, sql)
	}
	if created := createdTable.FindStringSubmatch(sql); created != nil {
		defines = created[1]
	}
	if defines == "" || err != nil {
		return
	}
	for _, c := range columns {
		if must(c.ofType.IsFloatingPoint()) {
			t.Errorf("%s.%s is a float", defines, c.name)
		}
	}
	a.define(defines, columns)
}

func TestRecordedSQL(t *testing.T) {
	if *requestsFile == "" {
		t.Fatal("there is no -requests; run scripts/test-integration")
	}
	a := newAnalyzer()
	seen := map[string]bool{}
	for line := range strings.Lines(string(must(os.ReadFile(*requestsFile)))) {
		var r request
		check(json.Unmarshal([]byte(line), &r))
		name := r.Body.TableReference.TableID
		if name == "" {
			name = path.Base(r.Path)
		}
		switch body := r.Body; {
		case body.View.Query != "":
			checkOnce(t, a, seen, body.View.Query, name)
		case len(body.Schema.Fields) > 0:
			var columns []column
			for _, field := range body.Schema.Fields {
				ofType := must(googlesql.AnalyzeType(legacyTypes.Replace(field.Type), a.options, a.catalog, a.types))
				columns = append(columns, column{field.Name, ofType})
			}
			a.define(name, columns)
		case body.Configuration.Labels["application"] == "tallyline" && body.Configuration.Query.Query != "":
			for statement := range strings.SplitSeq(body.Configuration.Query.Query, ";\n") {
				checkOnce(t, a, seen, statement, "")
			}
		}
	}
	t.Logf("analyzed %d different statements", len(seen))
	for view := range strings.SplitSeq(*views, ",") {
		if !a.defined[view] {
			t.Errorf("the view %q was not analyzed", view)
		}
	}
}
