package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxResources = 1000

// resourceTool stands among a server's own tools, so that a rule for them all covers it.
func resourceTool() Tool {
	return Tool{
		Name: "read_resource", Description: "Read one of this server's resources. With no uri, list them.", ReadOnly: true, resources: true,
		Schema: json.RawMessage(`{"type":"object","properties":{"uri":{"type":"string"}}}`),
	}
}

func (c *Client) resource(ctx context.Context, args json.RawMessage) (Result, error) {
	var a struct{ URI string }
	if err := json.Unmarshal(args, &a); err != nil {
		return Result{}, err
	}
	return ask(ctx, c, func(ctx context.Context, session *sdk.ClientSession) (Result, error) {
		if a.URI == "" {
			return listResources(ctx, session)
		}
		reply, err := session.ReadResource(ctx, &sdk.ReadResourceParams{URI: a.URI})
		if err != nil {
			return Result{}, err
		}
		var whole sdk.CallToolResult
		for _, r := range reply.Contents {
			if r != nil && r.Blob != nil && strings.HasPrefix(r.MIMEType, "image/") {
				whole.Content = append(whole.Content, &sdk.ImageContent{MIMEType: r.MIMEType, Data: r.Blob})
			} else {
				whole.Content = append(whole.Content, &sdk.EmbeddedResource{Resource: r})
			}
		}
		return resultOf(&whole), nil
	})
}

func listResources(ctx context.Context, session *sdk.ClientSession) (Result, error) {
	fixed, errFixed := pages(maxResources, func(cursor string) ([]*sdk.Resource, string, error) {
		page, err := session.ListResources(ctx, &sdk.ListResourcesParams{Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		return page.Resources, page.NextCursor, nil
	})
	templates, errTemplates := pages(maxResources, func(cursor string) ([]*sdk.ResourceTemplate, string, error) {
		page, err := session.ListResourceTemplates(ctx, &sdk.ListResourceTemplatesParams{Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		return page.ResourceTemplates, page.NextCursor, nil
	})
	if errFixed != nil && errTemplates != nil { // many servers have only one of the lists
		return Result{}, errors.Join(errFixed, errTemplates)
	}
	var b strings.Builder
	for _, t := range templates {
		fmt.Fprintf(&b, "%s (a template): %s\n", t.URITemplate, cmp.Or(t.Description, t.Name))
	}
	for _, r := range fixed {
		fmt.Fprintf(&b, "%s: %s\n", r.URI, cmp.Or(r.Description, r.Name))
	}
	if len(fixed) == maxResources {
		b.WriteString("There may be more.\n")
	}
	return Result{Text: cmp.Or(b.String(), "It lists no resources.")}, nil
}
