package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/gate/ledger"
)

// sdkServer serves the SDK's own server, with one tool, and returns a client for
// it. A status other than zero takes the place of every reply.
func sdkServer(t *testing.T, refuseInitialize bool) (_ *Client, _ *httptest.Server, status *atomic.Int32) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "count"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, struct{ N int }, error) {
		return nil, struct{ N int }{1}, nil
	})
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if refuseInitialize && method == "initialize" {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "no handshake here"}
			}
			return next(ctx, method, req)
		}
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	status = new(atomic.Int32)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch code := int(status.Load()); code {
		case 0:
			handler.ServeHTTP(w, r)
		case -1:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(code)
		}
	}))
	web.Config.SetKeepAlivesEnabled(false)
	web.Start()
	t.Cleanup(web.Close)
	c := NewClient(&Server{URL: web.URL}, Host{Getenv: func(string) string { return "" }})
	t.Cleanup(c.Close)
	return c, web, status
}

func TestBothGenerationsOfTheProtocol(t *testing.T) {
	for _, refuseInitialize := range []bool{false, true} {
		c, _, _ := sdkServer(t, refuseInitialize)
		tools, listErr := c.Tools(t.Context())
		res, err := c.Call(t.Context(), "count", []byte(`{}`))
		if len(tools) != 1 || tools[0].ReadOnly || res.Text != `{"N":1}` {
			t.Errorf("refusing initialize %t: got %v (%v) and %v (%v)", refuseInitialize, tools, listErr, res, err)
		}
	}
}

func TestWhichFailuresLeaveTheOutcomeUnknown(t *testing.T) {
	const cut, gone = -1, -2
	for code, unknown := range map[int32]bool{400: false, 401: false, 404: false, 429: false, gone: false, 500: true, 504: true, cut: true} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			c, web, status := sdkServer(t, false)
			if _, err := c.Tools(t.Context()); err != nil {
				t.Fatal(err)
			}
			if status.Store(code); code == gone {
				web.Close()
			}
			if _, err := c.Call(t.Context(), "count", []byte(`{}`)); err == nil || errors.Is(err, ledger.ErrUnknown) != unknown {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAServersOwnErrorCodeIsAnOutcome(t *testing.T) {
	for _, code := range []int64{-32000, -32003, -32005} {
		server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
		server.AddTool(&sdk.Tool{Name: "post", InputSchema: object{"type": "object"}}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: code, Message: "over quota"}
		})
		web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(web.Close)
		c := NewClient(&Server{URL: web.URL}, Host{Getenv: func(string) string { return "" }})
		t.Cleanup(c.Close)
		if _, err := c.Call(t.Context(), "post", []byte(`{}`)); err == nil || errors.Is(err, ledger.ErrUnknown) || !strings.Contains(err.Error(), "over quota") {
			t.Errorf("code %d: got %v", code, err)
		}
	}
}
