package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// itemKind is the kind of a typed list's items, such as Pod for a PodList.
func (d *Decoder) itemKind(listKind string) evidence.Kind {
	if kind, _ := strings.CutSuffix(listKind, "List"); kind != "" {
		return evidence.Kind(kind)
	}
	return d.Kind
}

// closeList records what a List proves absent, when no command says what was asked for.
//
// kubectl cannot ask by name across namespaces, so a List that spans several came from -A. It may still have
// been filtered by -l, which would leave a label common to all items, or by node.
func (d *Decoder) closeList(listKind string) {
	items := d.list
	d.list, d.Lists = nil, d.Lists+1
	if !d.InferScope || len(items) == 0 || d.Continue != "" || d.mayBeFiltered(items) {
		return
	}
	namespaces, kinds := map[string]bool{}, map[evidence.Kind]bool{}
	for _, item := range items {
		if item.Namespace != "" {
			namespaces[item.Namespace] = true
		}
		kinds[item.Kind] = true
	}
	scope := evidence.Listing{}
	switch {
	case len(namespaces) > 1:
	case listKind != "List": // only the API server writes a typed list, and never for a request by name
		scope.Namespace = items[0].Namespace
	default:
		return
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		scope.Kind = kind
		d.Into.Listings = append(d.Into.Listings, scope)
	}
}

func (d *Decoder) mayBeFiltered(items []*evidence.Meta) bool {
	common := maps.Clone(items[0].Labels)
	nodes := map[string]bool{}
	for _, item := range items {
		if item.Form != evidence.Stored {
			return true
		}
		maps.DeleteFunc(common, func(key, value string) bool {
			own, has := item.Labels[key]
			return !has || own != value
		})
		node := ""
		if pod := d.Into.Pods.Get(item.Ref); pod != nil {
			node = pod.Node
		}
		nodes[node] = true
	}
	return len(common) > 0 || len(nodes) == 1 && !nodes[""]
}
