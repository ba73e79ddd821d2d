//go:build !linux

package confine

func onMainThread() bool { return false }
