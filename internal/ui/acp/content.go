package acp

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/config"
	"belay/internal/llm"
)

// promptParts returns the person's words as one part, and then what they attached.
// A linked file is only named: the model reads it through the gate, like any other.
func promptParts(blocks []sdk.ContentBlock) ([]llm.Part, error) {
	var words string
	var attached []llm.Part
	say := func(s string) {
		if words != "" && s != "" && strings.TrimSpace(words[len(words)-1:]) != "" && strings.TrimSpace(s[:1]) != "" {
			words += " "
		}
		words += s
	}
	for _, b := range blocks {
		var image, mediaType string
		switch {
		case b.Text != nil:
			say(b.Text.Text)
		case b.ResourceLink != nil:
			say(place(b.ResourceLink.Uri))
		case b.Image != nil:
			image, mediaType = b.Image.Data, b.Image.MimeType
		case b.Resource != nil && b.Resource.Resource.TextResourceContents != nil:
			r := b.Resource.Resource.TextResourceContents
			say(place(r.Uri))
			attached = append(attached, llm.Part{Name: "file", Text: place(r.Uri) + ", as the editor has it:\n" + r.Text})
		case b.Resource != nil && b.Resource.Resource.BlobResourceContents != nil:
			r := b.Resource.Resource.BlobResourceContents
			if say(place(r.Uri)); r.MimeType != nil && strings.HasPrefix(*r.MimeType, "image/") {
				image, mediaType = r.Blob, *r.MimeType
			}
		default:
			return nil, errors.New("a prompt can hold text, images, files and links to files, and nothing else")
		}
		if image != "" {
			data, err := base64.StdEncoding.DecodeString(image)
			if err != nil {
				return nil, fmt.Errorf("an image is not in base64: %w", err)
			}
			attached = append(attached, llm.Part{Name: "image", MediaType: mediaType, Data: data})
		}
	}
	if strings.TrimSpace(words) == "" && attached == nil {
		return nil, errors.New("the prompt is empty")
	}
	return append([]llm.Part{{Text: words}}, attached...), nil
}

// place gives a file's URI as its path, with the lines that it selects.
func place(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" {
		return uri
	}
	if u.Fragment != "" {
		return u.Path + " (" + u.Fragment + ")"
	}
	return u.Path
}

// serverFiles writes the client's MCP servers as an mcp.json.
func serverFiles(servers []sdk.McpServer) []config.File {
	entries := map[string]any{}
	for _, s := range servers {
		pairs := map[string]string{}
		switch {
		case s.Stdio != nil:
			for _, v := range s.Stdio.Env {
				pairs[v.Name] = v.Value
			}
			entries[s.Stdio.Name] = map[string]any{"command": s.Stdio.Command, "args": s.Stdio.Args, "env": pairs}
		case s.Http != nil:
			for _, h := range s.Http.Headers {
				pairs[h.Name] = h.Value
			}
			entries[s.Http.Name] = map[string]any{"url": s.Http.Url, "headers": pairs}
		case s.Sse != nil: // so that it is reported
			entries[s.Sse.Name] = map[string]any{"url": s.Sse.Url, "type": "sse"}
		}
	}
	if len(entries) == 0 {
		return nil
	}
	data, _ := json.Marshal(map[string]any{"mcpServers": entries}) // strings always encode
	return []config.File{{Path: "the editor's settings", Text: string(data)}}
}
