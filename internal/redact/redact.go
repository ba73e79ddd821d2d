// Package redact has moved to package secret.
package redact

import "belay/internal/secret"

// See package secret.
type (
	Redactor = secret.Redactor
	Stream   = secret.Stream
)

// See package secret.
const (
	Mark    = secret.Mark
	MaxFile = secret.MaxFile
)

// New is secret.NewRedactor.
func New() *Redactor { return secret.NewRedactor() }

// StripURLs is secret.StripURLs.
func StripURLs(text string) (string, []string) { return secret.StripURLs(text) }
