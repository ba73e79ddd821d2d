//go:build !darwin

package policy

const appleDirs = ""
