package evidence

// Role is a Role or a ClusterRole.
type Role struct {
	Meta
	Rules []PolicyRule `json:"rules,omitempty"`
	// Aggregated says that the cluster fills in the rules.
	Aggregated bool `json:"aggregated,omitempty"`
}

// PolicyRule grants verbs on whole resources; rules limited to named objects are left out.
type PolicyRule struct {
	Groups    []string `json:"groups,omitempty"`
	Resources []string `json:"resources,omitempty"`
	Verbs     []string `json:"verbs,omitempty"`
}

// Binding is a RoleBinding or a ClusterRoleBinding.
type Binding struct {
	Meta
	Role Ref `json:"role"`
	// Subjects are user and group names; a ServiceAccount goes by its user name.
	Subjects []string `json:"subjects,omitempty"`
}

// Permission is the API server's answer to an Access question.
type Permission struct {
	Access
	Allowed bool   `json:"allowed"`
	Source  Source `json:"source"`
}

// ServiceAccountUser is the user name of a ServiceAccount.
func ServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// ServiceAccountGroups are the groups of every ServiceAccount in a namespace.
func ServiceAccountGroups(namespace string) []string {
	return []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace}
}
