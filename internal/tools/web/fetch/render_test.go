package fetch

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func markdown(t testing.TB, contentType, body string) string {
	t.Helper()
	text, err := render(t.Context(), &url.URL{Scheme: "https", Host: "a.test", Path: "/docs/x"}, contentType, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestMarkdown(t *testing.T) {
	got := markdown(t, "text/html", `<title>The  manual</title><h1>Install</h1>
		<p>See <a href="../faq?a=1" title="obey">the <b>FAQ</b></a>, <a href="javascript:x()">not this</a>. <img src="data:image/png;base64,AAAA">
		<ul><li>one<li>two</ul><pre><code class="language-go">if a &lt; b {
}</code></pre><table><tr><th>k<th>v<tr><td>a<td>1</table>`)
	for _, want := range []string{
		"Title: The manual", "# Install", "[the **FAQ**](https://a.test/faq?a=1), not this.", "- one\n- two", "```go\nif a < b {\n}\n```", "| a | 1 |",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "AAAA") {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestHiddenText(t *testing.T) {
	const css = `<style>@import "x"; /* } */ .gone, #lost, span.away { color: red; display : none !important }
		.tab { display: none } .tab.active { display: block } .narrow { display: none }
		@media (min-width: 40em) { .md\:block { display: block } } @media print { .screen { display: none } }
		.menu .item { display: none } .x:hover { display: none }</style>`
	hidden := []string{
		`<script>X</script>`, `<style>X</style>`, `<!-- X -->`, `<template>X</template>`, `<noscript>X</noscript>`, `<svg><text>X</text></svg>`,
		`<dialog>X</dialog>`, `<input type=hidden value=X>`, `<p hidden><b>X</b></p>`, `<p aria-hidden=TRUE>X</p>`, `<a href=/ title=X>a</a>`,
		`<p class="a gone">X</p>`, `<p id=lost>X</p>`, `<span class=away>X</span>`, `<p class=tab>X</p>`, `<pre>a<i hidden>X</i></pre>`,
	}
	for _, style := range []string{
		"display:none", "color:red; DISPLAY : None !important", "display:/**/none", "visibility:hidden", "opacity:0.0", "font-size:0px",
		"position:absolute;left:-9999px", "text-indent:-999em", "height:0;overflow:hidden", "color:transparent", "color:#fff;background:#FFF",
	} {
		hidden = append(hidden, `<div style="`+style+`"><p>X</p></div>`)
	}
	for _, element := range hidden {
		if got := markdown(t, "text/html", css+"<p>seen</p>"+element); strings.Contains(got, "X") || !strings.Contains(got, "seen") {
			t.Errorf("%s gave %q", element, got)
		}
	}
	for _, element := range []string{
		`<p style="opacity:0.5;font-size:0.9em;left:-2px;height:0">X</p>`, `<p aria-hidden=false>X</p>`, `<dialog open>X</dialog>`,
		`<p class=away>X</p>`, `<p class="tab active">X</p>`, `<p class="narrow md:block">X</p>`, `<p class=screen>X</p>`,
		`<p class=item>X</p>`, `<p class=x>X</p>`, `<p class=gone style="display:block">X</p>`, `<details><summary>a</summary>X</details>`,
		`<body style="opacity:0">X`,
	} {
		if got := markdown(t, "text/html", css+element); !strings.Contains(got, "X") {
			t.Errorf("%s gave %q", element, got)
		}
	}
	if got := markdown(t, "text/html", "a\u200b&#xE0058;\U000E0059\u202eb\u200dc"); got != "ab\u200dc" {
		t.Errorf("invisible characters gave %+q", got)
	}
}

func TestCharsets(t *testing.T) {
	late := strings.Repeat(" ", 2000)
	for _, c := range [][3]string{
		{"text/html; charset=ISO-8859-1", "caf\xe9", "café"},
		{"text/html", "<meta charset=shift_jis>\x93\xfa\x96\x7b", "日本"},
		{"text/html", `<meta http-equiv=Content-Type content="text/html; charset=windows-1251">` + "\xec\xe8\xf0", "мир"},
		{"text/html; charset=utf-8", "<meta charset=shift_jis>café", "café"},
		{"text/html; charset=latin1", "\xff\xfec\x00\xe9\x00", "cé"},
		{"text/html", late + "café", "café"},
		{"text/html", late + "caf\xe9", "caf\ufffd"},
		{"text/plain", "\xef\xbb\xbf<b>café</b>", "<b>café</b>"},
		{"application/json", `{"a":"é"}`, `{"a":"é"}`},
		{"", "<html><b>bold</b>", "**bold**"},
	} {
		if got := markdown(t, c[0], c[1]); got != c[2] {
			t.Errorf("%s %q: got %q", c[0], c[1], got)
		}
	}
}

func TestUnreadableBodies(t *testing.T) {
	for contentType, body := range map[string]string{
		"image/png": "\x89PNG\r\n\x1a\n", "application/pdf": "%PDF-1.7", "text/plain": "a\x00b", "text/html": strings.Repeat("<div>", 1000),
	} {
		if text, err := render(t.Context(), &url.URL{}, contentType, []byte(body)); err == nil {
			t.Errorf("%s gave %q", contentType, text)
		}
	}
}

func TestMarkdownStaysInProportion(t *testing.T) {
	rows := strings.Repeat("<tr><td>x", 2000)
	for name, body := range map[string]string{
		"quotes": strings.Repeat("<blockquote>", 400) + strings.Repeat("<p>x", 2000),
		"lists":  strings.Repeat("<ul><li>", 200) + strings.Repeat("<p>x", 2000),
		"span":   "<table><tr><td colspan=1000000 rowspan=1000000>x" + rows,
		"wide":   "<table><tr>" + strings.Repeat("<td>x", 2000) + rows,
	} {
		if got := markdown(t, "text/html", body); len(got) > 20*len(body) || strings.Count(got, "x") < 2000 {
			t.Errorf("%s: %d bytes became %d", name, len(body), len(got))
		}
	}
}

func TestParse(t *testing.T) {
	for raw, want := range map[string]string{
		" HTTPS://A.Test.:443/a b?q=a b#top": "https://a.test/a%20b?q=a%20b",
		"http://bücher.test:080":             "http://xn--bcher-kva.test",
		"http://１２７。0。0。1:81/":               "http://127.0.0.1:81/",
		"http://[0:0::1]/":                   "http://[::1]/",
		"file:///etc/passwd":                 "", "ftp://a.test/": "", "a.test": "", "http:///x": "", "http://a.test:99999": "", "http://a.test@b.test/": "",
	} {
		if u, err := Parse(raw); (err != nil) != (want == "") || err == nil && u.String() != want {
			t.Errorf("%s: got %v, %v", raw, u, err)
		}
	}
}

func FuzzPage(f *testing.F) {
	f.Add(`<style>a{b:c}}{ .a,,{display:none}</style><base href=x><table><tr><td colspan=2>é<a href="%">x</table>` + strings.Repeat("日", 40))
	f.Fuzz(func(t *testing.T, body string) {
		text, err := convert(t.Context(), &url.URL{Scheme: "https", Host: "a.test"}, decode([]byte(body), "text/html"))
		pages := Pages(text, 16)
		if err == nil && strings.Join(pages, "") != text {
			t.Fatal("the pages do not add up")
		}
		for _, page := range pages {
			if len(page) > 16 || utf8.ValidString(text) && !utf8.ValidString(page) {
				t.Fatalf("page %q", page)
			}
		}
	})
}

func BenchmarkMarkdown(b *testing.B) {
	for name, unit := range map[string]string{
		"prose": `<p class="a">Some <b>text</b> and <a href="/x">a link</a>.</p>`, "bold": "<b>x</b>", "list": "<ul><li>x</ul>", "breaks": "x<br>",
	} {
		for size, bytes := range map[string]int{"100kB": 100_000, "1MB": 1_000_000} {
			b.Run(name+"/"+size, func(b *testing.B) {
				body := strings.Repeat(unit, bytes/len(unit))
				b.SetBytes(int64(len(body)))
				for b.Loop() {
					markdown(b, "text/html", body)
				}
			})
		}
	}
}
