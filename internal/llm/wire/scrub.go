package wire

import (
	"net/url"
	"strings"

	"belay/internal/llm"
)

const mask = "[redacted]"

// Scrub returns text without ep's credentials: the key, the values of its
// headers, and the password and query of its address. Any eight bytes in a row
// of the key go too, since servers echo keys shortened or partly masked. A value
// shorter than that is left, as it could be any word.
func Scrub(text string, ep llm.Endpoint) string {
	const run = 8
	key := strings.TrimSpace(ep.Key)
	var out strings.Builder
	hiddenTo := -1
	for i := range len(text) {
		if i+run <= len(text) && strings.Contains(key, text[i:i+run]) {
			if i > hiddenTo {
				out.WriteString(mask)
			}
			hiddenTo = i + run
		}
		if i >= hiddenTo {
			out.WriteByte(text[i])
		}
	}
	text = out.String()

	var secrets []string
	for _, value := range ep.Headers {
		// Only the last word, as "Bearer" may be left out of an echo.
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	if u, err := url.Parse(ep.BaseURL); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, password)
		for _, values := range u.Query() {
			secrets = append(secrets, values...)
		}
	}
	for _, secret := range secrets {
		if len(secret) >= run {
			text = strings.ReplaceAll(text, secret, mask)
		}
	}
	return text
}
