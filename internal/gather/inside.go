package gather

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
)

const (
	queryWait = 2 * time.Second
	// pingTries allows for one echo that is lost while its neighbour is looked up.
	pingTries = 2
)

func (l *Live) inspect(ctx context.Context, question evidence.Inspect, into *evidence.Evidence) error {
	at, err := l.onNode(ctx, question.Node)
	if err != nil {
		return err
	}
	host, _, err := at.ask(ctx, at.Inspect(question.Part), nil)
	if err != nil {
		return err
	}
	into.Hosts = map[string]*evidence.Host{question.Node: host}
	return nil
}

func (l *Live) nameSettings(ctx context.Context, of evidence.Vantage, into *evidence.Evidence) error {
	return l.from(ctx, of, func(at site) error {
		host, _, err := at.ask(ctx, at.NameSettings(), nil)
		switch {
		case err != nil:
			return err
		case host.Resolver == nil:
			return lack("/etc/resolv.conf cannot be read")
		}
		into.Host(of.HostName()).Merge(&evidence.Host{Resolver: host.Resolver, HostsFile: host.HostsFile, ProxyVariables: host.ProxyVariables})
		return nil
	})
}

func (l *Live) query(ctx context.Context, query evidence.Query, wait time.Duration, into *evidence.Evidence) error {
	if !query.Server.IsValid() {
		return errors.New("there is no DNS server to ask")
	}
	return l.from(ctx, query.From, func(at site) error {
		host, _, err := at.ask(ctx, at.Query(query, int(wait.Seconds())), nil)
		if err != nil {
			return err
		}
		var lookup evidence.Lookup
		if len(host.Lookups) == 1 && host.Lookups[0].Result != "" {
			lookup = host.Lookups[0]
		} else if lookup, err = at.queryByRelay(ctx, query, wait); err != nil {
			return err
		}
		lookup.Name, lookup.Server, lookup.Source = query.Name, query.Server, at.source
		into.Host(query.From.HostName()).Lookups = []evidence.Lookup{lookup}
		return nil
	})
}

func (l *Live) ping(ctx context.Context, ping evidence.Ping, tries int, into *evidence.Evidence) error {
	return l.from(ctx, ping.From, func(at site) error {
		_, attempts, err := at.ask(ctx, at.Ping(ping, tries), nil)
		switch {
		case err != nil:
			return err
		case len(attempts) == 0:
			return lack("there is no ping, or no right to use it")
		}
		last := attempts[len(attempts)-1]
		into.Attempts = []evidence.Attempt{{
			Aim: evidence.Aim{Way: evidence.Echo, Address: ping.To, Size: ping.Size}, From: ping.From.HostName(),
			Outcome: last.Outcome, Detail: last.Detail, Source: at.source,
		}}
		return nil
	})
}

// sendFrom makes a probe's requests in a pod or on a node.
func (l *Live) sendFrom(ctx context.Context, probe evidence.Probe, prober *Prober) (attempts []evidence.Attempt, err error) {
	if probe.Way == evidence.Direct && probe.Address == (netip.Addr{}) {
		return nil, errors.New("there is no address to connect to")
	}
	err = l.from(ctx, probe.From, func(at site) error {
		local := *prober
		if probe.Way == evidence.ViaProxy {
			if local.Machine, err = at.environment(ctx); err != nil {
				return err
			}
		}
		attempts, err = repeat(probe.Tries, func(int) (evidence.Attempt, error) {
			attempt, err := at.tryByRelay(ctx, probe.Aim, &local)
			if isLack(err) {
				attempt, err = at.tryByCurl(ctx, probe.Aim, &local, err)
			}
			attempt.Aim, attempt.From, attempt.Source = probe.Aim, probe.From.HostName(), evidence.Source{Name: evidence.FromProbe}
			return attempt, err
		})
		return err
	})
	return attempts, err
}

// environment is the site's proxy variables as they are, with the credentials that evidence lacks.
func (s site) environment(ctx context.Context) (*Machine, error) {
	output, err := s.run(ctx, s.NameSettings(), nil)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for line := range strings.Lines(output) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), "="); found && strings.HasSuffix(strings.ToLower(name), "_proxy") && value != "" {
			variables[name] = value
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(variables)), func(name string) bool { return !strings.EqualFold(name, "no_proxy") }) {
		return nil, errors.New("no proxy is set there")
	}
	return &Machine{Getenv: func(name string) string { return variables[name] }}, nil
}
