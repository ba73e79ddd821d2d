package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/llm"
	"belay/internal/media"
)

// maxImages bounds the images that a result carries. Further ones are only named.
const maxImages = 20

// A Result is what a tool returned.
type Result struct {
	Text   string
	Media  []llm.Part
	Failed bool
}

func resultOf(reply *sdk.CallToolResult) Result {
	var parts []string
	var images []llm.Part
	for _, content := range reply.Content {
		if c, ok := content.(*sdk.ImageContent); ok && len(c.Data) > 0 && len(images) < maxImages {
			images = append(images, llm.Part{Name: "image", MediaType: fmt.Sprintf("%.100s", c.MIMEType), Data: c.Data})
		} else if c, ok := content.(*sdk.EmbeddedResource); ok && c.Resource != nil && media.IsImage(c.Resource.Blob) && len(images) < maxImages {
			images = append(images, llm.Part{Name: fmt.Sprintf("resource %.200s", c.Resource.URI), Data: c.Resource.Blob})
		} else {
			parts = append(parts, textOf(content))
		}
	}
	if data := reply.StructuredContent; data != nil {
		text := compact(data)
		if !slices.ContainsFunc(parts, func(part string) bool { return repeats(part, data, text) }) {
			parts = append(parts, text)
		}
	}
	res := Result{Text: strings.Join(parts, "\n"), Media: images, Failed: reply.IsError}
	if images == nil {
		res.Text = cmp.Or(res.Text, "(no content)")
	}
	return res
}

func textOf(content sdk.Content) string {
	leftOut := func(kind, mime string, data []byte) string {
		return fmt.Sprintf("[%s left out: %s, %d bytes]", kind, mime, len(data))
	}
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return leftOut("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return leftOut("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[resource %s] %s %s", c.URI, c.Name, c.Description))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && r.Blob != nil {
			return leftOut("resource "+r.URI, r.MIMEType, r.Blob)
		} else if r != nil {
			return "[resource " + r.URI + "]\n" + r.Text
		}
	}
	return "[content of an unknown kind left out]"
}

// repeats reports whether a text block says the same as the structured result:
// as its JSON, or as the one field that the common SDKs wrap plain text in.
func repeats(part string, data any, dataText string) bool {
	if fields, ok := data.(map[string]any); ok && len(fields) == 1 {
		for _, value := range fields {
			if text, ok := value.(string); ok && text == part {
				return true
			}
		}
	}
	dec := json.NewDecoder(strings.NewReader(part))
	dec.UseNumber()
	var value any
	return dec.Decode(&value) == nil && compact(value) == dataText
}

func compact(value any) string {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(out.String())
}
