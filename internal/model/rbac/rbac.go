// Package rbac evaluates Kubernetes's role-based access control.
package rbac

import (
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Allows reports whether the roles and bindings in the evidence grant the access.
func Allows(facts *evidence.Evidence, access evidence.Access) evidence.Truth {
	bindings := facts.Bindings.In("")
	complete := facts.Listed(evidence.Listing{Kind: evidence.KindClusterRoleBinding})
	if access.Namespace != "" {
		bindings = append(bindings, facts.Bindings.In(access.Namespace)...)
		complete = complete && facts.Listed(evidence.Listing{Kind: evidence.KindRoleBinding, Namespace: access.Namespace})
	}
	account := access.Account
	identities := append(evidence.ServiceAccountGroups(account.Namespace), evidence.ServiceAccountUser(account.Namespace, account.Name))
	for _, binding := range bindings {
		complete = complete && binding.Whole()
		if !slices.ContainsFunc(binding.Subjects, func(subject string) bool { return slices.Contains(identities, subject) }) {
			continue
		}
		switch role := facts.Roles.Get(binding.Role); {
		case role == nil:
			complete = complete && facts.Listed(evidence.Just(binding.Role))
		case slices.ContainsFunc(role.Rules, func(rule evidence.PolicyRule) bool { return grants(rule, access) }):
			return evidence.Yes
		case !role.Whole(), role.Aggregated && role.Form != evidence.Stored:
			complete = false
		}
	}
	if complete {
		return evidence.No
	}
	return evidence.Unknown
}

func grants(rule evidence.PolicyRule, access evidence.Access) bool {
	has := func(values []string, want string) bool {
		return slices.Contains(values, want) || slices.Contains(values, "*")
	}
	return has(rule.Groups, access.Group) && has(rule.Resources, access.Resource) && has(rule.Verbs, access.Verb)
}
