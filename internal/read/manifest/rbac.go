package manifest

import (
	"cmp"

	"github.com/lasthop/lasthop/internal/evidence"
)

type roleBody struct {
	Rules []struct {
		APIGroups, Resources, Verbs, ResourceNames []string
	} `json:"rules"`
	AggregationRule *struct{} `json:"aggregationRule"`
}

func readRole(into *evidence.Evidence, meta evidence.Meta, body *roleBody) {
	role := &evidence.Role{Meta: meta, Aggregated: body.AggregationRule != nil}
	for _, rule := range body.Rules {
		if len(rule.ResourceNames) == 0 && len(rule.Resources) > 0 {
			role.Rules = append(role.Rules, evidence.PolicyRule{Groups: rule.APIGroups, Resources: rule.Resources, Verbs: rule.Verbs})
		}
	}
	into.Roles.Put(role)
}

type bindingBody struct {
	RoleRef  evidence.Ref   `json:"roleRef"`
	Subjects []evidence.Ref `json:"subjects"`
}

func readBinding(into *evidence.Evidence, meta evidence.Meta, body *bindingBody) {
	binding := &evidence.Binding{Meta: meta, Role: body.RoleRef}
	if binding.Role.Kind == evidence.KindRole {
		binding.Role.Namespace = meta.Namespace
	}
	for _, subject := range body.Subjects {
		if subject.Kind == evidence.KindServiceAccount {
			subject.Name = evidence.ServiceAccountUser(cmp.Or(subject.Namespace, meta.Namespace), subject.Name)
		}
		binding.Subjects = append(binding.Subjects, subject.Name)
	}
	into.Bindings.Put(binding)
}
