package mcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
)

const loginLimit = 10 * time.Minute

// A User is the person who signs in.
type User struct {
	// Visit sends them to a page.
	Visit func(address string)
	// Pasted has the lines that they type. Over SSH the browser cannot reach belay, so they
	// paste the address at which it ends up. Mistaken is called for any other line.
	Pasted   <-chan string
	Mistaken func()
}

// A callback is where the browser comes back to.
type callback struct {
	url      string
	listener net.Listener
}

func listen(port int) (*callback, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w", err)
	}
	address := listener.Addr().String()
	if port != 0 {
		address = "localhost:" + strconv.Itoa(port) // as other agents spell it, so that one registration serves all
	}
	return &callback{"http://" + address + "/callback", listener}, nil
}

func (c *callback) close() { c.listener.Close() }

// await sends the user to page, and returns the answer to that very request. Anything
// else that reaches the port is ignored.
func (c *callback) await(ctx context.Context, page *url.URL, user User) (*auth.AuthorizationResult, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginLimit, fmt.Errorf("nobody signed in within %v", loginLimit))
	defer cancel()
	answers := make(chan url.Values, 1)
	take := func(query url.Values) bool {
		if query.Get("state") != page.Query().Get("state") || query.Get("code")+query.Get("error") == "" {
			return false
		}
		select {
		case answers <- query:
		default:
		}
		return true
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if take(r.URL.Query()) {
			fmt.Fprintln(w, "You can close this page, and go back to belay.")
		} else {
			http.Error(w, "This is not the sign-in that belay is waiting for.", http.StatusBadRequest)
		}
	})}
	go func() { _ = server.Serve(c.listener) }() // a pasted address still works
	defer func() {
		grace, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		_ = errors.Join(server.Shutdown(grace), server.Close()) // the page is only a courtesy
	}()

	user.Visit(page.String())
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case line := <-user.Pasted:
			if pasted, err := url.Parse(strings.Trim(line, " \t\r\"'<>")); err != nil || !take(pasted.Query()) {
				user.Mistaken()
			}
		case query := <-answers:
			if query.Get("error") != "" {
				return nil, fmt.Errorf("the sign-in was refused: %.100s %.300s", query.Get("error"), query.Get("error_description"))
			}
			return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
		}
	}
}
