package structure

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// An api describes exported names, one fact a line, as "name: fact".
type api struct {
	// names has the released name of each type, which holds wherever the type is now defined.
	names map[*types.TypeName]string
	lines []string
}

// describeAPI returns the facts about the packages. released has the lines of the last release.
func describeAPI(packages []*types.Package, released []string) []string {
	a := api{names: map[*types.TypeName]string{}}
	var objects []types.Object
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				objects = append(objects, object)
			}
		}
	}
	wasDefinedType := map[string]bool{}
	for _, line := range released {
		if name, _, ok := strings.Cut(line, ": type "); ok {
			wasDefinedType[name] = true
		}
	}
	for _, object := range objects {
		if named, ok := types.Unalias(object.Type()).(*types.Named); ok && wasDefinedType[fullName(object)] {
			a.names[named.Obj()] = fullName(object)
		}
	}
	for _, object := range objects {
		a.addObject(object)
	}
	slices.Sort(a.lines)
	return a.lines
}

func fullName(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return shortPath(object.Pkg().Path()) + "." + object.Name()
}

func (a *api) add(name string, fact ...string) {
	a.lines = append(a.lines, name+": "+strings.Join(fact, " "))
}

func (a *api) addObject(object types.Object) {
	name, spelled := fullName(object), a.spell(object.Type())
	switch object := object.(type) {
	case *types.Const:
		a.add(name, "const", spelled, "=", object.Val().ExactString())
	case *types.Var:
		a.add(name, "var", spelled)
	case *types.Func:
		a.add(name, spelled)
	case *types.TypeName:
		if spelled != name {
			a.add(name, "alias of", spelled)
			return
		}
		a.addType(name, types.Unalias(object.Type()).(*types.Named))
	}
}

func (a *api) addType(name string, named *types.Named) {
	parameters := a.spellTypeParameters(named.TypeParams())
	if fields, ok := named.Underlying().(*types.Struct); ok {
		a.add(name, "type", parameters+"struct")
		a.addFields(name, fields)
		if types.Comparable(named) {
			a.add(name, "comparable")
		}
	} else {
		// An interface is one fact, since a new method would break those who implement it.
		a.add(name, "type", parameters+a.spell(named.Underlying()))
	}
	onValue := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		kind := "pointer method"
		if onValue.Lookup(method.Obj().Pkg(), method.Obj().Name()) != nil {
			kind = "method"
		}
		if method.Obj().Exported() {
			a.add(name+"."+method.Obj().Name(), kind, a.spell(method.Type()))
		}
	}
}

func (a *api) addFields(name string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if field.Exported() {
			a.add(name+"."+field.Name(), "field", a.spellField(fields, i))
			continue
		}
		// Callers reach the exported fields of an embedded private struct too.
		inner := field.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		if promoted, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() {
			a.addFields(name, promoted)
		}
	}
}

// spell writes a type as Go does, but with released names, and without aliases and parameter names.
func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name, ok := a.names[t.Obj()]
		if !ok {
			name = fullName(t.Obj())
		}
		for argument := range t.TypeArgs().Types() {
			name += "[" + a.spell(argument) + "]"
		}
		return name
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // byte and uint8 are one type
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.spell(t.Elem()))
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Chan:
		keyword := map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}
		return keyword[t.Dir()] + a.spell(t.Elem())
	case *types.Signature:
		return a.spellSignature(t)
	case *types.Struct:
		var fields []string
		for i := range t.NumFields() {
			fields = append(fields, t.Field(i).Name()+" "+a.spellField(t, i))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		if !t.IsMethodSet() {
			return t.String() // a constraint
		}
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+strings.TrimPrefix(a.spell(method.Type()), "func"))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return t.String()
	}
}

func (a *api) spellField(fields *types.Struct, i int) string {
	text := a.spell(fields.Field(i).Type())
	if fields.Field(i).Embedded() {
		text += " embedded"
	}
	// A "want" tag only words an error message, so it may change.
	if tag, _, _ := strings.Cut(fields.Tag(i), ` want:`); tag != "" {
		text += " `" + tag + "`"
	}
	return text
}

func (a *api) spellSignature(signature *types.Signature) string {
	var parameters, results []string
	for parameter := range signature.Params().Variables() {
		parameters = append(parameters, a.spell(parameter.Type()))
	}
	if last := len(parameters) - 1; signature.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	for result := range signature.Results().Variables() {
		results = append(results, a.spell(result.Type()))
	}
	text := "func" + a.spellTypeParameters(signature.TypeParams()) + "(" + strings.Join(parameters, ", ") + ")"
	if len(results) > 0 {
		text += " (" + strings.Join(results, ", ") + ")"
	}
	return text
}

func (a *api) spellTypeParameters(parameters *types.TypeParamList) (text string) {
	for parameter := range parameters.TypeParams() {
		text += "[" + a.spell(parameter) + " " + a.spell(parameter.Constraint()) + "]"
	}
	return text
}
