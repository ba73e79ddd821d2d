package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file decides which values of a secret file commands may see. A value has to be shown harmless.

var (
	reference = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:\$\{[\w.]+\}|\$[A-Z_][A-Z0-9_]*|\{\{[\w .]+\}\}|<%.*)$`)
	})
	// plainWord matches what people type: 8080, 15m, v2, utf8mb4, HS256, localhost, AppUser.
	plainWord = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:\d{1,8}[a-zA-Z]{0,2}|[a-z]{1,10}\d{1,2}(?:[a-z]{1,2}\d?)?|[A-Z]{1,4}\d{1,3}|[A-Z]{1,14}|[A-Z]{0,4}[a-z]{1,16}(?:[A-Z][a-z]{2,12}){0,3})$`)
	})
	// passwordWord matches the plain words that people make up to log in with: hunter2, CorrectHorse.
	passwordWord = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[a-z]{4,}\d+|[A-Z]*[a-z]+(?:[A-Z][a-z]+)+)$`)
	})
)

// isReference reports whether a value only names another variable.
func isReference(value string) bool {
	return strings.IndexAny(value, "${<") == 0 && reference().MatchString(value)
}

func isSwitch(value string) bool {
	return slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off", "null", "none", "nil", "0", "1"}, strings.ToLower(value))
}

// describes reports whether a name such as TOKEN_TTL says something about a secret, and does not hold one.
func describes(name string) bool {
	const endings = ` url uri endpoint host domain port path file dir ttl expiry expiration expires in timeout lifetime age seconds minutes hours days
		length size rounds limit algorithm alg type mode method model provider driver backend header name enabled disabled required issuer audience `
	words := wordsOf(name)
	return len(words) > 1 && slices.Contains(strings.Fields(endings), words[len(words)-1])
}

// private reports whether the value of this name is withheld whatever it looks like. It is wider than secretKey,
// since a dummy too many costs less than a variable held back.
func private(name string) bool {
	const words = "pw pin salt pepper seed mnemonic phrase private otp totp psk jwt bearer hmac sig signature signing license licence login ssn cvv iban"
	return !describes(name) && (secretKey(name) || slices.ContainsFunc(wordsOf(name), func(w string) bool {
		return slices.Contains(strings.Fields(words), w) || strings.HasSuffix(w, "key") || strings.HasSuffix(w, "pw")
	}))
}

// mayBePassword reports whether a plain value looks like a password, and its name does not say what else it is.
func mayBePassword(name, value string) bool {
	const settings = ` name env environment stage profile user username host hostname server db database schema table bucket queue topic region zone
		cluster namespace project app title prefix version tag branch client connection dialect engine adapter store storage cache protocol scheme
		encoding charset format locale lang level theme class strategy policy flow mode type driver provider id `
	words := wordsOf(name)
	return passwordWord().MatchString(value) && !describes(name) && (len(words) == 0 || !slices.Contains(strings.Fields(settings), words[len(words)-1]))
}

// plain reports whether a text is a few ordinary words and numbers.
func plain(s string) bool {
	runs := runsOf(s)
	return len(runs) < 24 && strings.Count(s, " ") < 11 && !generated(s, 8) &&
		!slices.ContainsFunc(runs, func(r span) bool { return !plainWord().MatchString(s[r.start:r.end]) }) &&
		!strings.ContainsFunc(strings.ReplaceAll(s, "${", ""), func(c rune) bool {
			return !isLetter(c) && !isDigit(c) && !strings.ContainsRune(` -_./:,@*+~<>[]()}`, c)
		})
}

func runsOf(s string) (runs []span) {
	for i, c := range s {
		switch last := len(runs) - 1; {
		case !isLetter(c) && !isDigit(c):
		case last >= 0 && runs[last].end == i:
			runs[last].end++
		default:
			runs = append(runs, span{i, i + 1})
		}
	}
	return runs
}

// withheld returns the parts of an assigned value that are not shown. Of a URL these are only the secret parts,
// so that it still leads to its server.
func withheld(content string, a finding) (parts []finding) {
	value := content[a.start:a.end]
	part := func(start, end int, name string) {
		parts = append(parts, finding{span: span{a.start + start, a.start + end}, name: name})
	}
	scheme, _, isURL := strings.Cut(value, "://")
	login := strings.LastIndexByte(value, '@')
	switch {
	case isSwitch(value), isReference(value):
		return nil
	case private(a.name) && !isPath(value), mayBePassword(a.name, value), isURL && (!plain(scheme) || strings.ContainsAny(value, " \n")):
		return []finding{a}
	case !isURL && plain(value) && !strings.Contains(value[:max(0, login)], ":") && len(tokensIn(value)) == 0:
		return nil
	case !isURL:
		return []finding{a}
	}
	at := len(scheme) + len("://")
	if login > at {
		user, password, _ := strings.Cut(value[at:login], ":")
		if !plain(user) {
			part(at, at+len(user), a.name)
		}
		if password != "" && !isReference(password) {
			part(login-len(password), login, a.name)
		}
		at = login + 1
	}
	for i, field := range strings.FieldsFunc(value[at:], func(c rune) bool { return strings.ContainsRune("/?&;#", c) }) {
		at += strings.Index(value[at:], field)
		name, setting, named := strings.Cut(field, "=")
		switch {
		case named && plain(name) && setting != "":
			parts = append(parts, withheld(content, finding{span: span{a.start + at + len(name) + 1, a.start + at + len(field)}, name: name})...)
		case !plain(field) && (i > 0 || generated(field, 16) || named):
			part(at, at+len(field), a.name)
		}
		at += len(field)
	}
	return parts
}
