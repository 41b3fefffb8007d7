package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/rbac"
)

// judgeAccess finds a Traefik that may not list something that it waits for before it serves any route.
func (w *walk) judgeAccess(r *routed) {
	if r.traefik == nil || r.route.Owner() == nil || r.spec.ServiceAccount == "" {
		return
	}
	failing := (w.symptoms|effectsOf(w.inside))&unrouted != 0
	account := evidence.Ref{Kind: evidence.KindServiceAccount, Namespace: r.meta.Namespace, Name: r.spec.ServiceAccount}
	var denied []evidence.Access
	var facts []observation
	logged := false
	for _, access := range r.traefik.Needs(account, r.route.Owner().Ref) {
		allowed, source := w.allowed(access)
		if allowed == evidence.Unknown && failing {
			w.ask(access)
		}
		complaint, complains := find(w.messages(r), func(m evidence.Message) bool {
			return m.Meaning == evidence.ReadForbidden && m.About.Name == access.Resource
		})
		switch {
		case allowed == evidence.Yes && complains:
			w.dismiss(fmt.Sprintf("%q in the log of %s", complaint.Text, r.Name()), "that right has since been granted")
		case complains:
			logged = logged || allowed == evidence.No
			denied, facts = append(denied, access), append(facts, cite(complaint.Source, "%s", complaint.Text))
		case allowed == evidence.No:
			denied, facts = append(denied, access), append(facts, cite(source, "%s may not list %s", account.Title(), access.QualifiedResource()))
		}
	}
	if len(denied) == 0 {
		return
	}
	// A controller that lost its rights after it started goes on serving what it had read, so its log must agree.
	resources := listOf(denied, evidence.Access.QualifiedResource)
	w.add(r.step, finding{
		code: diagnosis.IngressForbidden, strength: seenIf(logged), predicts: unrouted,
		brief:    fmt.Sprintf("%s may not list %s", r.Name(), resources),
		summary:  fmt.Sprintf("%s may not list %s, and serves no %s until it may.", r.Name(), resources, r.route.Owner().Kind),
		subjects: []string{account.Subject()},
		evidence: facts[:min(len(facts), 3)],
		fix:      []diagnosis.Fix{w.grant(r, account, denied)},
		checks:   []diagnosis.Check{w.check(denied[0], "asks the API server itself"), w.check(evidence.Logs{Pod: r.meta.Ref}, "shows whether it is kept waiting")},
	})
}

func (w *walk) allowed(access evidence.Access) (evidence.Truth, evidence.Source) {
	for _, permission := range slices.Backward(w.facts.Permissions) {
		asked := permission.Access
		if asked.Group == "" { // kubectl finds the group by itself
			asked.Group = access.Group
		}
		// A refusal in one namespace is one for all of them.
		if asked.Namespace != "" && !permission.Allowed && access.Namespace == "" && access.Resource != "nodes" {
			asked.Namespace = ""
		}
		if asked == access {
			return evidence.TruthOf(permission.Allowed), permission.Source
		}
	}
	source := evidence.Source{Name: "roles and bindings"}
	if bindings := w.facts.Bindings.In(""); len(bindings) > 0 {
		source.Name = bindings[0].Source.Name
	}
	return rbac.Allows(w.facts, access), source
}

func (w *walk) grant(r *routed, account evidence.Ref, denied []evidence.Access) diagnosis.Fix {
	resources := ""
	for _, access := range denied {
		resources += "," + access.QualifiedResource()
	}
	role := account.Name + "-reads-" + denied[0].Resource
	command := w.kubectl("", "create", "clusterrole", role, "--verb=get,list,watch", "--resource="+resources[1:]) + " && " +
		w.kubectl("", "create", "clusterrolebinding", role, "--clusterrole="+role, "--serviceaccount="+account.Namespace+":"+account.Name)
	return diagnosis.Fix{Text: "Grant " + account.Title() + " those rights.", Command: command, Owner: w.reconfigure(r.controller, "").Owner}
}

// readLogs asks for the controller's log when it is the controller that fails the request.
func (w *walk) readLogs(r *routed) {
	failing := where(r.pods.inRotation(), func(m *member) bool { return effectsOf(m.tries)&^served != 0 })
	m, found := find(append(failing, r.pods.inRotation()...), func(m *member) bool { return m.ref.Name != "" })
	if found && r.traefik != nil && (w.symptoms|effectsOf(w.inside))&(unrouted|unavailable) != 0 {
		w.ask(evidence.Logs{Pod: m.ref, Container: r.container})
	}
}

// messages returns what the controller has logged, latest first.
func (w *walk) messages(r *routed) []evidence.Message {
	if r.meta == nil {
		return nil
	}
	messages := where(w.facts.Messages, func(m evidence.Message) bool {
		isMember := slices.ContainsFunc(r.pods.members, func(one *member) bool { return one.ref == m.Logger })
		return isMember || m.Logger == r.meta.Ref || m.Logger == cmp.Or(r.meta.Owner, r.meta.Ref) ||
			m.Logger.Kind != evidence.KindPod && m.Logger.Namespace == r.meta.Namespace && namedLikeTraefik(m.Logger.Name)
	})
	slices.Reverse(messages)
	return messages
}

var loggedFaults = map[evidence.Meaning]diagnosis.Code{
	evidence.EntryPointMissing: diagnosis.IngressEntrypointMismatch,
	evidence.MiddlewareMissing: diagnosis.IngressMiddlewareMissing,
}

// corroborate adds the log's errors to the findings that they bear out, and dismisses those that are out of date.
// A log line alone proves nothing: it may be older than the object that it complains of.
func (w *walk) corroborate(r *routed, b *backend) {
	owner := r.route.Owner()
	cited := map[evidence.Meaning]bool{}
	for _, message := range w.messages(r) {
		quoted := fmt.Sprintf("%q in the log of %s", message.Text, r.Name())
		switch {
		case w.symptoms&anyReply == 0: // nobody would blame the controller
		case message.Meaning == evidence.NoEndpoints && message.About == b.service.Ref && every(b.inRotation(), func(m *member) bool { return m.port != 0 }):
			w.dismiss(quoted, b.service.Title()+" has a ready endpoint now")
		case message.Meaning == evidence.SecretMissing && w.facts.Secrets.Get(message.About) != nil:
			w.dismiss(quoted, "the Secret exists now")
		case message.Meaning == evidence.SecretMissing && w.symptoms&badCert == 0:
			w.dismiss(quoted, "a missing Secret changes the certificate, and not where the request goes")
		case loggedFaults[message.Meaning] != "" && !cited[message.Meaning] && namesRouterOf(message.About.Name, owner):
			cited[message.Meaning] = true
			if f, found := find(w.findings, func(f *finding) bool { return f.code == loggedFaults[message.Meaning] }); found {
				f.evidence = append(f.evidence, cite(message.Source, "%s logs: %s", r.Name(), message.Text))
			} else if r.Exact() && owner.Whole() && len(r.route.Opaque) == 0 {
				w.dismiss(quoted, owner.Title()+", or what it refers to, has been changed since")
			}
		}
	}
}

// namesRouterOf reports whether a router's name is made from a route: its namespace and name, in an order that varies by version.
func namesRouterOf(router string, owner *evidence.Meta) bool {
	return strings.Contains(router, owner.Namespace+"-"+owner.Name+"-") || strings.Contains(router, owner.Name+"-"+owner.Namespace+"-")
}
