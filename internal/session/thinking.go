package session

import (
	"context"
	"net/http/httptrace"
	"sync"

	"belay/internal/llm"
)

// whileThinking returns a model that has work done in the background after each
// request has gone out, so that the work holds up neither the request nor, if the
// model takes long enough, the calls in its reply. Requests that come during the
// work set off one more round. Nothing is running once stop has returned.
func whileThinking(ctx context.Context, m llm.Model, work func(context.Context)) (_ llm.Model, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	sent := make(chan struct{}, 1)
	var background sync.WaitGroup
	background.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-sent:
				work(ctx)
			}
		}
	})
	return signalling{m, sent}, func() { cancel(); background.Wait() }
}

type signalling struct {
	llm.Model
	sent chan<- struct{}
}

func (m signalling) Stream(ctx context.Context, req *llm.Request, o llm.Observer) (*llm.Reply, error) {
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) {
		select {
		case m.sent <- struct{}{}:
		default:
		}
	}}
	return m.Model.Stream(httptrace.WithClientTrace(ctx, trace), req, o)
}
