package config

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"belay/internal/llm"
	"belay/internal/network"
)

// maxWarnings bounds the unknown keys that are reported for one file.
const maxWarnings = 20

// leaves lists the settings under t, each with its dotted key as its Name.
func leaves(t reflect.Type) []reflect.StructField {
	var all []reflect.StructField
	for f := range t.Fields() {
		if f.Name = f.Tag.Get("toml"); f.Name == "" {
			continue
		}
		if f.Type.Kind() != reflect.Struct {
			all = append(all, f)
			continue
		}
		for _, sub := range leaves(f.Type) {
			sub.Name, sub.Index = f.Name+"."+sub.Name, slices.Concat(f.Index, sub.Index)
			all = append(all, sub)
		}
	}
	return all
}

// entries checks the table at key against Settings, and lists what it sets.
func (d *document) entries(table any, key string) ([]entry, error) {
	all := reflect.New(reflect.TypeFor[Settings]()).Elem()
	if err := d.decode(all, "", table, key); err != nil {
		return nil, err
	}
	var set []entry
	for _, f := range leaves(all.Type()) {
		if full := join(key, f.Name); d.lines[full] > 0 {
			e := entry{key: f.Name, field: f, value: all.FieldByIndex(f.Index), source: d.source(full)}
			for i := 0; f.Name == "models" && i < e.value.Len(); i++ {
				e.items = append(e.items, d.source(full+"."+strconv.Itoa(i)))
			}
			set = append(set, e)
		}
	}
	return set, nil
}

func join(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
}

func (d *document) decode(dst reflect.Value, tag reflect.StructTag, src any, key string) error {
	switch dst.Kind() {
	case reflect.Bool:
		b, ok := src.(bool)
		if !ok {
			return d.errorf(key, "must be true or false, without quotes")
		}
		dst.SetBool(b)
	case reflect.String:
		s, ok := src.(string)
		if !ok {
			return d.errorf(key, "must be text in quotes")
		}
		if problem := checkString(tag, s); problem != "" {
			return d.errorf(key, "%s", problem)
		}
		dst.SetString(s)
	case reflect.Int, reflect.Int64:
		return d.decodeNumber(dst, tag, src, key)
	case reflect.Float64:
		return d.decodeFraction(dst, src, key)
	case reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		if err := d.decode(dst.Elem(), tag, src, key); err != nil {
			return err
		}
		if price, ok := dst.Interface().(*llm.Price); ok {
			return d.completePrice(price, src.(map[string]any), key)
		}
	case reflect.Slice:
		return d.decodeList(dst, tag, src, key)
	default:
		return d.decodeTable(dst, src, key)
	}
	return nil
}

func (d *document) decodeNumber(dst reflect.Value, tag reflect.StructTag, src any, key string) error {
	least, _ := strconv.ParseInt(tag.Get("min"), 10, 64)
	most := int64(math.MaxInt32) // as seconds, this still fits a time.Duration
	if dst.Kind() == reflect.Int64 {
		most = 1 << 60
	}
	n, ok := src.(int64)
	if f, isFloat := src.(float64); isFloat && f == math.Trunc(f) && math.Abs(f) <= float64(most) {
		n, ok = int64(f), true
	}
	if !ok || n < least || n > most {
		return d.errorf(key, "must be a whole number from %d to %d, without quotes", least, most)
	}
	dst.SetInt(n)
	return nil
}

func (d *document) decodeFraction(dst reflect.Value, src any, key string) error {
	f, ok := src.(float64)
	if n, whole := src.(int64); whole {
		f, ok = float64(n), true
	}
	if !ok || f < 0 || math.IsNaN(f) || math.IsInf(f, 0) {
		return d.errorf(key, "must be a number, 0 or more, without quotes or a unit")
	}
	dst.SetFloat(f)
	return nil
}

func (d *document) completePrice(price *llm.Price, given map[string]any, key string) error {
	if given["input"] == nil || given["output"] == nil {
		return d.errorf(key, "needs input and output, in dollars for a million tokens, as in {input = 3, output = 15}")
	}
	if given["cache_read"] == nil {
		price.CacheRead = price.Input
	}
	if given["cache_write"] == nil {
		price.CacheWrite = price.Input
	}
	return nil
}

func (d *document) decodeList(dst reflect.Value, tag reflect.StructTag, src any, key string) error {
	list, ok := src.([]any)
	if !ok && dst.Type().Elem().Kind() == reflect.Struct {
		return d.errorf(key, "must be a list of tables: write [[%s]], with double brackets", display(key))
	}
	if !ok {
		return d.errorf(key, `must be a list, as in ["a", "b"]`)
	}
	dst.Set(reflect.MakeSlice(dst.Type(), len(list), len(list)))
	names := map[string]bool{}
	for i, item := range list {
		at := key + "." + strconv.Itoa(i)
		if err := d.decode(dst.Index(i), tag, item, at); err != nil {
			return err
		}
		switch v := dst.Index(i).Addr().Interface().(type) {
		case *string:
			if strings.TrimSpace(*v) == "" {
				return d.errorf(at, "has an empty entry; remove it")
			}
		case *Model:
			if err := v.complete(); err != nil {
				return d.errorf(at, "entry: %v", err)
			}
			if names[v.Name] {
				return d.errorf(at, "has two entries named %q; rename one", v.Name)
			}
			names[v.Name], v.Origin = true, d.origin
		case *LanguageServer:
			if len(v.Command) == 0 || len(v.Extensions) == 0 {
				return d.errorf(at, `entry needs a command, as in ["gopls", "serve"], and extensions, as in [".go"]`)
			}
			for i, extension := range v.Extensions {
				v.Extensions[i] = "." + strings.TrimLeft(extension, "*.")
			}
		case *Credential:
			if v.Env == "" || len(v.Hosts) == 0 || slices.ContainsFunc(v.Hosts, func(host string) bool { return !network.IsEntry(host) }) {
				return d.errorf(at, `entry needs env, a variable's name, and hosts, as in ["api.example.com", "*.example.com:8443"]`)
			}
		case *Rule:
			if v.Action == "" || v.Tool == "" {
				return d.errorf(at, `entry needs an action ("allow", "ask" or "deny") and a tool (such as "Bash", or "*")`)
			}
			// A misspelt pattern would leave a rule that allows every call.
			if v.Action == Allow && v.Pattern == "" && len(item.(map[string]any)) > 2+min(len(v.Integrations), 1) {
				return d.errorf(at, `entry would allow every call; give it a pattern ("*" if that is meant)`)
			}
			v.Origin, v.Source = d.origin, d.source(at)
			d.checkTool(v)
		}
	}
	return nil
}

func (d *document) decodeTable(dst reflect.Value, src any, key string) error {
	table, ok := src.(map[string]any)
	if !ok {
		return d.errorf(key, "must be a table of keys and values")
	}
	if dst.Kind() == reflect.Map {
		headers := map[string]string{}
		for name, value := range table {
			if headers[name], ok = value.(string); !ok {
				return d.errorf(join(key, name), "must be text in quotes")
			}
		}
		dst.Set(reflect.ValueOf(headers))
		return nil
	}
	fields := map[string]reflect.StructField{}
	for f := range dst.Type().Fields() {
		if name := f.Tag.Get("toml"); name != "" {
			fields[name] = f
		}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		f, known := fields[name]
		if !known && strings.Contains(name, ".") {
			return d.errorf(join(key, name), "is quoted as one name; write it without quotes")
		}
		if !known {
			d.unknown(key, name, slices.Sorted(maps.Keys(fields)))
		} else if err := d.decode(dst.FieldByIndex(f.Index), f.Tag, table[name], join(key, name)); err != nil {
			return err
		}
	}
	return nil
}
