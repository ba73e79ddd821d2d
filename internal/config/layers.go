package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// layer applies the user's settings, a trusted project's, the chosen profile of
// each, and last whatever an untrusted project tightens.
func (l *loader) layer(user *document, flags Flags) error {
	projectFile := l.Trust.settings
	if err := checkProfile(flags.Profile, user, projectFile); err != nil {
		return err
	}
	userProfile := user.profiles[flags.Profile]
	project, projectProfile := l.dropUserOnly(projectFile.base), l.dropUserOnly(projectFile.profiles[flags.Profile])
	always := false
	for _, e := range slices.Concat(user.base, userProfile) {
		if e.key == "trust_projects" {
			always = e.value.String() == "always"
		}
	}
	stale, err := l.Trust.decide(always, flags.Trust)
	if err != nil {
		return err
	}
	l.noteKeyVars(user)
	l.apply(user.base, User, false)
	if l.Trust.Granted {
		l.noteKeyVars(projectFile)
		l.apply(project, Project, false)
		l.apply(userProfile, User, true)
		l.apply(projectProfile, Project, true)
		l.HookFiles = append(l.HookFiles, l.Trust.hooks...)
		l.MCPFiles = append(l.MCPFiles, l.Trust.mcp...)
	} else {
		l.apply(userProfile, User, true)
		for _, e := range slices.Concat(project, projectProfile) {
			l.tighten(e)
		}
		l.Trust.explain(stale)
		if l.Trust.Notice != "" {
			l.Warnings = append(l.Warnings, l.Trust.Notice)
		}
	}
	slices.SortStableFunc(l.Rules, func(a, b Rule) int { return cmp.Compare(b.Origin, a.Origin) })
	return nil
}

func checkProfile(name string, docs ...*document) error {
	var known []string
	for _, d := range docs {
		known = slices.AppendSeq(known, maps.Keys(d.profiles))
	}
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	slices.Sort(known)
	return fmt.Errorf("no profile is named %q (known: %s); add [profiles.%s] to %s",
		name, printable(cmp.Or(strings.Join(slices.Compact(known), ", "), "none")), name, docs[0].path)
}

func (l *loader) dropUserOnly(entries []entry) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
		userOnly := e.field.Tag.Get("scope") == "user"
		if userOnly {
			l.warnf("%s: %s is ignored: only the user's own settings may set it", e.source, e.key)
		}
		return userOnly
	})
}

func (l *loader) field(e entry) reflect.Value {
	return reflect.ValueOf(&l.Settings).Elem().FieldByIndex(e.field.Index)
}

// apply sets each entry. Lists add up, but a profile's list of grants replaces
// what came before, so that a profile can narrow them.
func (l *loader) apply(entries []entry, origin Origin, profile bool) {
	for _, e := range entries {
		switch value := e.value.Interface().(type) {
		case []Model:
			places := map[string]int{}
			for i, old := range l.Models {
				places[old.Name] = i
			}
			for n, m := range value {
				l.sources["models."+m.Name] = []string{e.items[n]}
				if i, ok := places[m.Name]; ok {
					l.Models[i] = m
				} else {
					l.Models = append(l.Models, m)
				}
			}
		case []Rule:
			l.Rules = slices.Concat(value, l.Rules)
		case []LanguageServer:
			l.LanguageServers = append(l.LanguageServers, value...)
			l.sources[e.key] = append(l.sources[e.key], e.source)
		case []Credential:
			if profile {
				l.Sandbox.Credentials, l.sources[e.key] = nil, nil
			}
			l.Sandbox.Credentials = append(l.Sandbox.Credentials, value...)
			l.sources[e.key] = append(l.sources[e.key], e.source)
		case []string:
			list := l.field(e).Addr().Interface().(*[]string)
			if profile && e.field.Tag.Get("scope") != "tighten" {
				*list, l.sources[e.key] = nil, nil
			}
			*list = append(*list, l.resolve(e.field.Tag.Get("is"), value)...)
			l.sources[e.key] = append(l.sources[e.key], e.source)
		default:
			l.field(e).Set(e.value)
			if e.key == rubricKey && e.value.String() != "" {
				l.field(e).SetString(l.absolute(l.BaseDir(origin), e.value.String()))
			}
			l.sources[e.key] = []string{e.source}
		}
	}
}

const rubricKey = "tools.bash.judge.rubric_file"

func (l *loader) resolve(is string, list []string) []string {
	list = slices.Clone(list)
	for i, s := range list {
		switch is {
		case "path":
			list[i] = l.absolute(l.Root, s)
		case "glob":
			list[i] = l.expandHome(s)
		}
	}
	return list
}

// tighten applies as much of an untrusted project's entry as makes belay
// stricter, and notes the rest.
func (l *loader) tighten(e entry) {
	if rules, ok := e.value.Interface().([]Rule); ok {
		var kept []Rule
		for _, r := range rules {
			if r.Action == Allow {
				l.Trust.ignore("allow rules")
				continue
			}
			if len(r.Integrations) > 0 {
				l.Trust.ignore("a rule's integrations")
				r.Integrations = nil
			}
			kept = append(kept, r)
		}
		l.Rules = slices.Concat(kept, l.Rules)
		return
	}
	now := l.field(e)
	switch {
	case e.value.Kind() == reflect.Slice && e.value.Len() == 0:
	case e.value.Kind() != reflect.Slice && e.value.Equal(now):
	case e.field.Tag.Get("scope") == "tighten" && stricter(e, now):
		l.apply([]entry{e}, Project, false)
	default:
		l.Trust.ignore(e.key)
	}
}

func stricter(e entry, now reflect.Value) bool {
	switch e.value.Kind() {
	case reflect.String:
		order := strings.Fields(e.field.Tag.Get("oneof"))
		// The first value is the loosest, and so never tightens one that is unset.
		return slices.Index(order, e.value.String()) > max(slices.Index(order, now.String()), 0)
	case reflect.Int:
		return e.value.Int() > 0 && (now.Int() == 0 || e.value.Int() < now.Int())
	case reflect.Float64:
		return e.value.Float() > 0 && (now.Float() == 0 || e.value.Float() < now.Float())
	}
	return e.value.Kind() == reflect.Slice
}

func (l *loader) noteKeyVars(d *document) {
	for _, e := range d.all() {
		if models, ok := e.value.Interface().([]Model); ok {
			l.keyVars = append(l.keyVars, keyVarsOf(models)...)
		}
	}
}
