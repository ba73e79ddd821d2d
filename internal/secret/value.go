package secret

import (
	"net/url"
	"slices"
	"strings"
)

func isLetter(c rune) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }
func isDigit(c rune) bool  { return c >= '0' && c <= '9' }

// secretKey reports whether a variable or setting of this name usually holds a secret. It goes by whole
// words: API_KEY, PGPASSWORD and SSHPASS do; KEYBOARD, GIT_ASKPASS and TOKENIZERS_PARALLELISM do not.
func secretKey(name string) bool {
	words := wordsOf(name)
	for _, word := range words {
		endsIn := func(end string) bool { return strings.HasSuffix(word, end) }
		if endsIn("pass") && !slices.ContainsFunc([]string{"askpass", "bypass", "compass", "multipass", "overpass"}, endsIn) {
			return true
		}
		word = strings.TrimSuffix(word, "s")
		switch word {
		case "key", "pas", "credential", "cred", "cookie", "authorization", "auth", "pat", "extraheader":
			return true
		case "pwd":
			if len(words) > 1 {
				return true
			}
			continue
		case "oldpwd":
			continue
		}
		for _, end := range []string{
			"token", "secret", "password", "passwd", "passphrase", "pwd", "apikey", "accesskey", "secretkey", "privatekey", "masterkey", "authkey",
		} {
			if strings.HasSuffix(word, end) {
				return true
			}
		}
	}
	return false
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(splitCamel(name)), func(c rune) bool { return !isLetter(c) })
}

func splitCamel(name string) string {
	var b strings.Builder
	for i := range len(name) {
		if i > 0 && name[i] >= 'A' && name[i] <= 'Z' && name[i-1] >= 'a' && name[i-1] <= 'z' {
			b.WriteByte('_')
		}
		b.WriteByte(name[i])
	}
	return b.String()
}

// distinctive reports whether v can be told from ordinary text, so that redacting it garbles nothing else.
func distinctive(v string) bool {
	if len(v) < minLength || strings.Contains(Mark, v) || strings.HasPrefix(v, "${") {
		return false
	}
	var seen [256]bool
	kinds := 0
	for i := range len(v) {
		if !seen[v[i]] {
			seen[v[i]] = true
			kinds++
		}
	}
	word := len(v) < 12 && !strings.ContainsFunc(v, func(c rune) bool { return c < 'a' || c > 'z' })
	number := len(v) < 12 && !strings.ContainsFunc(v, func(c rune) bool { return !isDigit(c) })
	return kinds >= 5 && !word && !number
}

// generated reports whether v has a run of at least n letters and digits that no person would have typed.
func generated(v string, n int) bool {
	for run := range strings.FieldsFuncSeq(v, func(c rune) bool { return !isLetter(c) && !isDigit(c) }) {
		if len(run) < n {
			continue
		}
		turns := 0
		for i := 1; i < len(run); i++ {
			if isDigit(rune(run[i])) != isDigit(rune(run[i-1])) {
				turns++
			}
		}
		if turns >= 2 || len(run) >= 24 {
			return true
		}
	}
	return false
}

// isPath tells the name of a key file from a base64 value that happens to start with a slash.
func isPath(v string) bool {
	return strings.HasPrefix(v, "./") || strings.HasPrefix(v, "../") || strings.HasPrefix(v, "~/") ||
		strings.HasPrefix(v, "/") && (strings.ContainsAny(v, "._-") || !generated(v, 12))
}

// StripURLs returns text without the credentials in its URLs, and those credentials. A user name with no
// password counts as one only if it looks like a token, so ssh://git@host stays as it is.
func StripURLs(text string) (clean string, credentials []string) {
	var b strings.Builder
	for {
		i := strings.Index(text, "://")
		if i < 0 {
			break
		}
		b.WriteString(text[:i+3])
		text = text[i+3:]
		end := strings.IndexAny(text, "/ \t\r\n\"<>")
		if end < 0 {
			end = len(text)
		}
		at := strings.LastIndexByte(text[:end], '@')
		if at < 0 {
			continue
		}
		user, password, _ := strings.Cut(text[:at], ":")
		found := len(credentials)
		if password != "" && !strings.HasPrefix(password, "${") {
			credentials = append(credentials, password)
			if plain, err := url.PathUnescape(password); err == nil && plain != password {
				credentials = append(credentials, plain)
			}
		}
		if len(user) >= 20 || generated(user, 12) {
			credentials = append(credentials, user)
		}
		if len(credentials) > found {
			text = text[at+1:]
		}
	}
	return b.String() + text, credentials
}

// addNamed learns a value whose name says that it is secret.
func (r *Redactor) addNamed(value string) {
	value = strings.TrimSpace(value)
	if isPath(value) || strings.Contains(value, "://") && !generated(value, 12) {
		return
	}
	r.Add(value)
	// "Bearer x" also leaks as a bare x.
	if words := strings.Fields(value); len(words) > 1 && len(words) <= 3 && len(words[len(words)-1]) >= 12 {
		r.Add(words[len(words)-1])
	}
}
