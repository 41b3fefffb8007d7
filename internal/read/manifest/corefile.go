package manifest

import (
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// corefile keeps three things of CoreDNS's configuration: "domain" is the cluster's zone, "forward.ZONE" the servers
// to which a zone is forwarded, and "more" the plugins that may answer for further names.
func corefile(content string) evidence.Settings {
	settings, depth := evidence.Settings{}, 0
	var zones, more []string
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.NewReplacer("{", " ", "}", " ").Replace(line))
		switch {
		case len(words) == 0:
		case depth == 0 && words[0] == "import", depth == 1 && slices.Contains([]string{"import", "hosts", "rewrite", "file", "template"}, words[0]):
			more = append(more, words[0])
		case depth == 0:
			zones = words
		case depth == 1 && words[0] == "kubernetes" && len(words) > 1:
			settings["domain"] = strings.TrimSuffix(words[1], ".")
		case depth == 1 && (words[0] == "forward" || words[0] == "proxy") && len(words) > 2:
			for _, zone := range zones {
				if words[1] != "." {
					zone = words[1]
				}
				zone, _, _ = strings.Cut(strings.TrimPrefix(zone, "dns://"), ":")
				settings["forward."+strings.TrimSuffix(zone, ".")] = strings.Join(words[2:], ",")
			}
		}
		depth = max(0, depth+strings.Count(line, "{")-strings.Count(line, "}"))
	}
	if slices.Sort(more); len(more) > 0 {
		settings["more"] = strings.Join(slices.Compact(more), ",")
	}
	return settings
}
