package jsonc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Decode fills v, a pointer, from the file of that name and content. What the file leaves out or
// sets to null keeps its value.
//
// Keys match json field tags in any letter case. An unknown key is a warning. A key given twice is
// an error, because keeping either value would drop the other. A `want:"..."` field tag says what
// the field takes, for the error on a wrong type.
func Decode(name string, data []byte, v any) (warnings []string, err error) {
	d, root := parse(name, data)
	if root.kind != 0 && root.kind != 'n' {
		d.fill(reflect.ValueOf(v).Elem(), root, "", "")
	}
	return d.warnings, d.err
}

// fill stores n in v. The path leads to n, and want comes from the tag of the field that holds it.
func (d *document) fill(v reflect.Value, n node, path, want string) {
	target, fits := v.Addr().Interface(), true
	switch _, custom := target.(json.Unmarshaler); {
	case d.err != nil:
	case custom || v.Kind() == reflect.Interface:
		fits = json.Unmarshal([]byte(d.standard(n)), target) == nil
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		d.fill(v.Elem(), n, path, want)
	case v.Kind() == reflect.Struct && n.kind == '{':
		d.fillStruct(v, n, path)
	case v.Kind() == reflect.Map && n.kind == '{':
		d.fillMap(v, n, path, want)
	case v.Kind() == reflect.Slice && n.kind == '[':
		v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
		want = cmp.Or(want, describe(v.Type()))
		for i, item := range n.items {
			d.fill(v.Index(i), item, path, want)
		}
	case v.Kind() == reflect.String && n.kind == '"':
		v.SetString(n.text)
	default: // only true, false or a number can still fit
		fits = n.kind != 'n' && n.kind != '"' && json.Unmarshal([]byte(whole(d.text[n.start:n.end])), target) == nil
	}
	if !fits && path == "" {
		d.fail(n.start, "the file must be %s", cmp.Or(want, describe(v.Type())))
	} else if !fits {
		d.fail(n.start, "%q must be %s", path, cmp.Or(want, describe(v.Type())))
	}
}

// whole writes numbers such as 50.0 and 1e5 as integers.
func whole(number string) string {
	if f, err := strconv.ParseFloat(number, 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return strconv.FormatFloat(f, 'f', 0, 64)
	}
	return number
}

func (d *document) fillStruct(v reflect.Value, n node, path string) {
	fields := slices.DeleteFunc(reflect.VisibleFields(v.Type()), func(f reflect.StructField) bool {
		return f.Anonymous || !f.IsExported() || keyOf(f) == "-"
	})
	find := func(key string) int {
		return slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.EqualFold(keyOf(f), key) })
	}
	seen := map[string]int{}
	for _, item := range n.items {
		if i := find(item.key); i >= 0 {
			if d.checkRepeat(seen, keyOf(fields[i]), item); item.kind != 'n' {
				d.fill(v.FieldByIndex(fields[i].Index), item, join(path, item.key), fields[i].Tag.Get("want"))
			}
		} else if d.err == nil {
			warning := d.place(item.keyStart) + fmt.Sprintf("unknown key %q is ignored", join(path, item.key))
			if i := find(strings.NewReplacer("_", "", "-", "", " ", "").Replace(item.key)); i >= 0 {
				warning += fmt.Sprintf("; did you mean %q?", keyOf(fields[i]))
			}
			d.warnings = append(d.warnings, warning)
		}
	}
}

func (d *document) fillMap(v reflect.Value, n node, path, want string) {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	if want != "" {
		want = fmt.Sprintf("%s (%q is %s)", describe(v.Type().Elem()), path, want)
	}
	seen := map[string]int{}
	for _, item := range n.items {
		d.checkRepeat(seen, item.key, item)
		element := reflect.New(v.Type().Elem()).Elem()
		if d.fill(element, item, join(path, item.key), want); d.err == nil {
			v.SetMapIndex(reflect.ValueOf(item.key).Convert(v.Type().Key()), element)
		}
	}
}

// checkRepeat fails if an earlier item of the object has set key. It notes their offsets in seen.
func (d *document) checkRepeat(seen map[string]int, key string, item node) {
	if first, twice := seen[key]; twice && d.err == nil {
		d.fail(item.keyStart, "%q is already set on line %d: merge the two", item.key, lineAt(d.text, first))
	}
	seen[key] = item.keyStart
}

func keyOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return cmp.Or(name, field.Name)
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object in { }"
	case reflect.Slice:
		return "a list in [ ], each item " + describe(t.Elem())
	case reflect.String:
		return "text in double quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Interface:
		return "a value within range"
	}
	return "a whole number"
}
