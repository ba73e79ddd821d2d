package wire

import (
	"net/url"
	"strings"

	"belay/internal/llm"
	"belay/internal/secret"
)

// Scrub returns text without ep's credentials: the key, the values of its
// headers, and the password and query of its address. Parts of the key go too.
// A value shorter than eight bytes is left, as it could be any word.
func Scrub(text string, ep llm.Endpoint) string {
	const run = 8
	text = secret.WithoutPartsOf(text, strings.TrimSpace(ep.Key))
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
	for _, value := range secrets {
		if len(value) >= run {
			text = strings.ReplaceAll(text, value, secret.Mark)
		}
	}
	return text
}
