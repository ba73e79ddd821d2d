package sandbox

import (
	"fmt"
	"slices"

	"belay/internal/network"
	"belay/internal/network/login"
	"belay/internal/secret"
)

// bindCredentials makes the session's dummies for [[sandbox.credentials]].
func (s *Sandbox) bindCredentials(redactor *secret.Redactor) {
	p := s.Policy()
	for _, b := range p.Bindings() {
		value := p.Getenv(b.Env)
		redactor.Add(value)
		switch {
		case value == "":
		case s.proxy == nil && p.Network().Mode == network.Open:
			s.notify(fmt.Sprintf("commands do not get %s: [[sandbox.credentials]] needs the proxy, which an open network does not have", b.Env))
		default:
			dummy := login.Dummy(value)
			s.dummies = append(s.dummies, b.Env+"="+dummy)
			s.credentials = append(s.credentials, network.Credential{Dummy: dummy, Value: value, Hosts: b.Hosts})
		}
	}
}

// standInCredentials binds the dummies that stand-ins show under the names in [[sandbox.credentials]].
func (s *Sandbox) standInCredentials() (credentials []network.Credential) {
	for _, b := range s.Policy().Bindings() {
		for _, pair := range s.guard.Dummies().Named(b.Env) {
			credentials = append(credentials, network.Credential{Dummy: pair.Dummy, Value: pair.Real, Hosts: b.Hosts})
		}
	}
	return credentials
}

// lendCredentials gives a profile its integrations' hosts, and dummies in place of
// the secrets that the proxy can keep.
func (s *Sandbox) lendCredentials(p *profile) error {
	logins := p.policy.Logins()
	p.hosts, p.credentials = logins.Hosts, slices.Clone(s.credentials)
	for _, set := range logins.Disguised {
		if !s.backend.abilities().standIns || !p.traps.TCP {
			break // they are lent as they are
		}
		p.env, p.credentials = append(p.env, set.Env...), append(p.credentials, set.Credentials...)
		for path, content := range set.Files {
			if err := s.standIn(p, path, content); err != nil {
				return err
			}
		}
	}
	p.env = append(p.env, s.dummies...)
	return nil
}
