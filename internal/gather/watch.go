package gather

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/script"
)

const (
	// watchPatience outlasts the first resending of a lost SYN.
	watchPatience = 1200 * time.Millisecond
	// captureSeconds covers the start of a request and that patience.
	captureSeconds = 2
)

// watcher samples one node.
type watcher struct {
	node string
	at   site
	host *evidence.Host
	err  error
	// captured is closed when the capture has ended, and packets is then what it saw.
	captured chan struct{}
	packets  *evidence.Listed[evidence.Flow]
}

func (l *Live) watch(ctx context.Context, question evidence.Watch, into *evidence.Evidence) error {
	watchers := make([]*watcher, len(question.Nodes))
	for i, node := range question.Nodes {
		watchers[i] = &watcher{node: node, captured: make(chan struct{})}
	}
	// each runs a step on all nodes that have not failed, and fails if none is left.
	each := func(step func(*watcher)) error {
		var group sync.WaitGroup
		for _, w := range watchers {
			if w.err == nil {
				group.Go(func() { step(w) })
			}
		}
		group.Wait()
		var first error
		for _, w := range watchers {
			if w.err == nil {
				return nil
			}
			first = cmp.Or(first, w.err)
		}
		return cmp.Or(first, errors.New("there is no node to watch"))
	}

	if err := each(func(w *watcher) {
		if w.at, w.err = l.onNode(ctx, w.node); w.err == nil {
			w.host, _, w.err = w.at.ask(ctx, w.at.Sample(question.Ports), nil)
		}
	}); err != nil {
		return err
	}
	_ = each(func(w *watcher) { w.startCapture(ctx, question.Ports) }) // no node fails for want of a capture
	served, err := l.makeOnce(ctx, question.Request)
	if err != nil {
		return err
	}
	if err := each(func(w *watcher) { w.finish(ctx, question.Ports) }); err != nil {
		return err
	}
	watched := evidence.Watched{Served: served, Nodes: map[string]evidence.Growth{}}
	for _, w := range watchers {
		if w.err == nil {
			watched.Nodes[w.node] = w.host.Stack.Growth
		}
	}
	into.Watches = map[string]evidence.Watched{question.Key(): watched}
	return nil
}

// startCapture returns once the capture sees packets, or has ended.
func (w *watcher) startCapture(ctx context.Context, ports []int) {
	output := record(script.Listening)
	go func() {
		defer close(w.captured)
		if host, _, err := w.at.ask(ctx, w.at.Capture(ports, captureSeconds), output); err == nil {
			w.packets = host.Stack.Growth.Packets
		}
	}()
	select {
	case <-output.heard:
	case <-w.captured:
	}
}

func (w *watcher) finish(ctx context.Context, ports []int) {
	// A capture that ended before the request did may have missed it.
	covered := !isClosed(w.captured)
	var later *evidence.Host
	if later, _, w.err = w.at.ask(ctx, w.at.Sample(ports), nil); w.err != nil {
		return
	}
	if <-w.captured; covered {
		later.Stack.Counters.Packets = w.packets
	}
	w.host.Merge(later)
}

// makeOnce makes a request with little patience, and reports whether anything answered it.
func (l *Live) makeOnce(ctx context.Context, request evidence.Question) (served bool, err error) {
	var facts evidence.Evidence
	switch q := request.(type) {
	case evidence.Probe:
		hasty := *l.Prober
		q.Tries, hasty.Wait = 1, min(watchPatience, hasty.Wait)
		facts.Attempts, err = l.send(ctx, q, &hasty)
	case evidence.Ping:
		err = l.ping(ctx, q, 1, &facts)
	case evidence.Query:
		err = l.query(ctx, q, watchPatience, &facts)
		replies := []evidence.DNSResult{evidence.NameFound, evidence.NoSuchName, evidence.NoAddress}
		return slices.ContainsFunc(facts.Host(q.From.HostName()).Lookups, func(l evidence.Lookup) bool { return slices.Contains(replies, l.Result) }), err
	default:
		err = errors.New("only a request can be watched")
	}
	return slices.ContainsFunc(facts.Attempts, func(a evidence.Attempt) bool {
		// A proxy's 502 or 504 is how it reports that the request went no further.
		gaveUp := a.Reply.Status == 502 || a.Reply.Status == 504
		return a.Outcome == evidence.Connected || a.Outcome == evidence.Answered && !gaveUp
	}), err
}
