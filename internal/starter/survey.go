package starter

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"tallyline/io/files"
	"tallyline/schemas/decimal"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
)

// record is the text of each property that a record has, by its dotted name.
type record map[string]string

// survey is the first records of some files.
type survey struct {
	records     []record
	names       []string // in the order in which they came
	cloudEvents bool
}

// recordsOfEach shares a budget of records among some files, so that each has a say.
func recordsOfEach(files int) int {
	const budget, least, most = 20_000, 10, 1000
	return min(max(budget/files, least), most)
}

func (s *survey) read(file string, records int) error {
	enough := len(s.records) + records
	return files.Head(file, files.Hints{}, func(_ string, chunk *files.Chunk) (bool, error) {
		err := chunk.Each(func(r *files.Record) error {
			if r.Fault == nil && len(s.records) < enough {
				s.add(r, chunk.Layout)
			}
			return nil
		})
		return len(s.records) < enough, err
	})
}

// cloudType holds a CloudEvent's type among the properties of its data.
const cloudType = "\x00type"

func (s *survey) add(r *files.Record, layout *files.Layout) {
	found := record{}
	if layout != nil {
		for i, cell := range r.Cells {
			s.set(found, layout.Columns[i], string(cell))
		}
	} else if root, err := fastjson.ParseBytes(r.Raw); err == nil {
		if root.Exists("specversion") {
			found[cloudType], root = string(root.GetStringBytes("type")), root.Get("data")
		} else if r.Message != nil && r.Message.IsCloudEvent() {
			found[cloudType] = r.Message.Attributes["ce-type"]
		}
		s.flatten(found, "", root)
	}
	s.cloudEvents = s.cloudEvents || found[cloudType] != ""
	if len(found) > 0 {
		s.records = append(s.records, found)
	}
}

func (s *survey) flatten(found record, prefix string, object *fastjson.Value) {
	object.GetObject().Visit(func(key []byte, v *fastjson.Value) {
		switch name := prefix + string(key); v.Type() {
		case fastjson.TypeObject:
			s.flatten(found, name+".", v)
		case fastjson.TypeString:
			s.set(found, name, string(v.GetStringBytes()))
		case fastjson.TypeArray:
		default:
			s.set(found, name, v.String())
		}
	})
}

func (s *survey) set(found record, name, text string) {
	const mostNames = 500
	if name == "" || text == "" || strings.EqualFold(text, "null") {
		return
	}
	found[name] = text
	if len(s.names) < mostNames && !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
}

// named returns the first property that has one of the names, in any case, and that fits. A
// category before a slash, as in lineItem/UsageAccountId, is no part of the name.
func (s *survey) named(fits func(name string) bool, names ...string) string {
	for _, wanted := range names {
		for _, name := range s.names {
			if property.Fold(path.Base(name)) == property.Fold(wanted) && fits(name) {
				return name
			}
		}
	}
	return ""
}

// values returns the text of a property in each record that has it.
func (s *survey) values(name string) (texts []string) {
	for _, r := range s.records {
		if text, ok := r[name]; ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// mostly reports whether some records have the property, and nine in ten of those pass the test.
func (s *survey) mostly(name string, test func(text string) bool) bool {
	texts := s.values(name)
	present := len(texts)
	failed := len(slices.DeleteFunc(texts, test))
	return present > 0 && 10*failed <= present
}

func (s *survey) distinct(name string) []string {
	return slices.Compact(slices.Sorted(slices.Values(s.values(name))))
}

func (s *survey) where(name, value string) *survey {
	differs := func(r record) bool { return r[name] != value }
	return &survey{names: s.names, records: slices.DeleteFunc(slices.Clone(s.records), differs)}
}

// suitsGroupBy holds for a dimension that has several values, but not many.
func (s *survey) suitsGroupBy(name string) bool {
	const mostValues = 20
	if !strings.HasPrefix(name, "dimensions.") {
		return false
	}
	values := len(s.distinct(name))
	return values > 1 && values <= mostValues
}

func isNumber(text string) bool {
	_, err := decimal.Parse([]byte(strings.NewReplacer(",", "", " ", "").Replace(text)))
	return err == nil
}

func timeError(text string) error {
	_, err := (&instant.Parser{Zone: time.UTC}).Parse([]byte(text))
	return err
}
