package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"belay/internal/network"
)

// A forward carries a port of the sandbox's loopback to the same port of the
// host's. Clients never send loopback through a proxy, and must not: the session's
// own servers are there.
type forward struct{ inside, host string }

func loopbackForwards(allowed []string) (forwards []forward) {
	for _, entry := range allowed {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			continue
		}
		if strings.EqualFold(host, "localhost") {
			host = "127.0.0.1"
		}
		inside, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
		if err == nil && inside.Addr().IsLoopback() && inside.Port() != 0 &&
			!slices.ContainsFunc(forwards, func(f forward) bool { return f.inside == inside.String() }) {
			forwards = append(forwards, forward{inside.String(), entry})
		}
	}
	return forwards
}

// serveNetwork serves the supervisor's listeners: the forwards, then the proxy.
func (s *Sandbox) serveNetwork(r *runner, forwards []forward) (err error) {
	for _, file := range r.Listeners {
		ln, failure := net.FileListener(file)
		file.Close()
		if err = errors.Join(err, failure); failure == nil {
			r.listeners = append(r.listeners, ln)
		}
	}
	if err != nil || len(r.listeners) == 0 {
		return err
	}
	for i, f := range forwards {
		go network.Forward(r.listeners[i], f.host)
	}
	proxy, env := r.listeners[len(forwards)], s.Policy().Environ()
	go network.Serve(proxy, network.ProxyOptions{
		Rules:   s.Policy().Network(),
		Dialer:  network.Dialer{Proxy: network.ProxyFromEnv(func(name string) string { return getenv(env, name) })},
		Refused: func(_, message string) { s.refused(message) },
	})
	url := "http://" + proxy.Addr().String()
	for _, setting := range []string{"HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "ALL_PROXY=" + url, "NO_PROXY=localhost,127.0.0.1,::1"} {
		r.env = append(r.env, setting, strings.ToLower(setting))
	}
	r.env = append(r.env, "NODE_USE_ENV_PROXY=1")
	return nil
}

// maxRefusals bounds what one command's notes say about the proxy.
const maxRefusals = 5

// refused keeps a refusal for the next Exit, since most clients hide its text.
func (s *Sandbox) refused(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.refusals) < maxRefusals && !slices.Contains(s.refusals, message) {
		s.refusals = append(s.refusals, message)
	}
}

func (s *Sandbox) takeRefusals() (messages []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	messages, s.refusals = s.refusals, nil
	return messages
}
