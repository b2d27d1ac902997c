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
	text, _ := unwrap(data)
	d := document{name: name, text: text}
	root, err := d.parse()
	if root == nil || err != nil || d.kind(*root) == 'n' {
		return nil, err
	}
	err = d.fill(reflect.ValueOf(v).Elem(), *root, "", "")
	return d.warnings, err
}

// fill stores n in v. The path leads to n, and want comes from the tag of the field that holds it.
func (d *document) fill(v reflect.Value, n node, path, want string) error {
	kind := d.kind(n)
	_, custom := v.Addr().Interface().(json.Unmarshaler)
	switch {
	case custom || v.Kind() == reflect.Interface:
		if json.Unmarshal(d.appendJSON(nil, n), v.Addr().Interface()) == nil {
			return nil
		}
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return d.fill(v.Elem(), n, path, want)
	case v.Kind() == reflect.Struct && kind == '{':
		return d.fillStruct(v, n, path)
	case v.Kind() == reflect.Map && kind == '{':
		return d.fillMap(v, n, path, want)
	case v.Kind() == reflect.Slice && kind == '[':
		v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
		for i, item := range n.items {
			if err := d.fill(v.Index(i), item, path, cmp.Or(want, describe(v.Type()))); err != nil {
				return err
			}
		}
		return nil
	case v.Kind() == reflect.String && kind == '"':
		v.SetString(d.unquote(n))
		return nil
	case v.Kind() == reflect.Bool && (kind == 't' || kind == 'f'):
		v.SetBool(kind == 't')
		return nil
	case (v.CanInt() || v.CanUint() || v.CanFloat()) && kind != 'n':
		if json.Unmarshal([]byte(whole(d.text[n.start:n.end])), v.Addr().Interface()) == nil {
			return nil
		}
	}
	subject := "the file"
	if path != "" {
		subject = strconv.Quote(path)
	}
	return d.errorAt(n.start, "%s must be %s", subject, cmp.Or(want, describe(v.Type())))
}

// whole writes numbers such as 50.0 and 1e5 as integers.
func whole(number string) string {
	if f, err := strconv.ParseFloat(number, 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return strconv.FormatFloat(f, 'f', 0, 64)
	}
	return number
}

func (d *document) fillStruct(v reflect.Value, n node, path string) error {
	fields := slices.DeleteFunc(reflect.VisibleFields(v.Type()), func(f reflect.StructField) bool {
		return f.Anonymous || !f.IsExported() || keyOf(f) == "-"
	})
	find := func(key string) int {
		return slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.EqualFold(keyOf(f), key) })
	}
	seen := map[int]node{}
	for _, item := range n.items {
		i := find(item.key)
		if i < 0 {
			warning := d.errorAt(item.keyStart, "unknown key %q is ignored", join(path, item.key)).Error()
			if i := find(strings.NewReplacer("_", "", "-", "", " ", "").Replace(item.key)); i >= 0 {
				warning += fmt.Sprintf("; did you mean %q?", keyOf(fields[i]))
			}
			d.warnings = append(d.warnings, warning)
			continue
		}
		if first, twice := seen[i]; twice {
			return d.repeated(first, item)
		}
		if seen[i] = item; d.kind(item) == 'n' {
			continue
		}
		if err := d.fill(v.FieldByIndex(fields[i].Index), item, join(path, item.key), fields[i].Tag.Get("want")); err != nil {
			return err
		}
	}
	return nil
}

func (d *document) fillMap(v reflect.Value, n node, path, want string) error {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	seen := map[string]node{}
	for _, item := range n.items {
		if first, twice := seen[item.key]; twice {
			return d.repeated(first, item)
		}
		seen[item.key] = item
		element := reflect.New(v.Type().Elem()).Elem()
		elementWant := ""
		if want != "" {
			elementWant = fmt.Sprintf("%s (%q is %s)", describe(element.Type()), path, want)
		}
		if err := d.fill(element, item, join(path, item.key), elementWant); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(item.key).Convert(v.Type().Key()), element)
	}
	return nil
}

func (d *document) repeated(first, second node) error {
	return d.errorAt(second.keyStart, "%q is already set on line %d: merge the two", second.key, lineAt(d.text, first.keyStart))
}

func keyOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return cmp.Or(name, field.Name)
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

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
