package manifest

import (
	"maps"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/lasthop/lasthop/internal/evidence"
)

// The settings of Traefik 1 are kept under "v1.", since a file does not say which version will read it.
const traefik1Prefix = "v1."

var (
	traefik1Setting = regexp.MustCompile(`^(?:configfile|defaultentrypoints|entrypoints\.[^.]+\.(?:address|redirect\.entrypoint)|kubernetes\.(?:namespaces|labelselector|ingressclass))$`)
	// traefik1Section matches the sections that any setting inside them turns on.
	traefik1Section = regexp.MustCompile(`^(?:kubernetes|file|rest|docker|consul|consulcatalog|etcd|zookeeper|boltdb|marathon|rancher|ecs|api|ping` +
		`|entrypoints\.[^.]+\.(?:tls|auth|whitelist|whitelistsourcerange|redirect\.regex))(?:\.|$)`)
	traefik1Hint = regexp.MustCompile(`(?im)^\s*(?:\[kubernetes\b|\[entrypoints\b|defaultentrypoints\b)`)
)

func keepTraefik1Setting(settings evidence.Settings, key, value string) {
	spelled := strings.Split(key, ".")
	if key = strings.ToLower(key); len(spelled) == 3 && strings.HasPrefix(key, "entrypoints.") && strings.HasSuffix(key, ".address") {
		settings[traefik1Prefix+strings.TrimSuffix(key, "address")+"name"] = spelled[1]
	}
	switch section := strings.TrimSuffix(traefik1Section.FindString(key), "."); {
	case section == key && strings.EqualFold(value, "false"):
		settings[traefik1Prefix+key] = "false"
	case section != "":
		settings[traefik1Prefix+section] = "true"
	}
	if traefik1Setting.MatchString(key) {
		settings[traefik1Prefix+key] = value
	}
}

// traefik1Flags adds the flags of Traefik 1 to a program whose flags are known.
func traefik1Flags(program *evidence.Program, words []string, expand *strings.Replacer) {
	if !program.Flags.Known || !strings.HasPrefix(program.Version+".", "1.") {
		return
	}
	settings := evidence.Settings{traefik1Prefix + "read": "true"}
	for i, word := range words {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		key, value, hasValue := strings.Cut(expand.Replace(strings.TrimLeft(word, "-")), "=")
		if !hasValue {
			if value = "true"; i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				value = expand.Replace(words[i+1])
			}
		}
		switch key = strings.ToLower(key); key {
		case "c":
			keepTraefik1Setting(settings, "configfile", value)
		case "entrypoints":
			keepTraefik1EntryPoint(settings, value)
		case "defaultentrypoints", "kubernetes.namespaces":
			keepTraefik1Setting(settings, key, strings.TrimPrefix(settings[traefik1Prefix+key]+","+value, ","))
		default:
			keepTraefik1Setting(settings, key, value)
		}
	}
	for _, value := range settings {
		if strings.Contains(value, "$(") { // filled in from a field or a Secret when the pod starts
			return
		}
	}
	program.Flags.Value = settings
}

// keepTraefik1EntryPoint reads the form "Name:http Address::80 Redirect.EntryPoint:https".
func keepTraefik1EntryPoint(settings evidence.Settings, text string) {
	fields := map[string]string{}
	for field := range strings.FieldsSeq(strings.Trim(text, `'"`)) {
		key, value, _ := strings.Cut(field, ":")
		fields[strings.ToLower(key)] = value
	}
	for key, value := range fields {
		keepTraefik1Setting(settings, "entrypoints."+fields["name"]+"."+key, value)
	}
}

// keepTraefik1Files adds to a ConfigMap's files what Traefik 1 would make of them.
func keepTraefik1Files(configMap *evidence.ConfigMap, data map[string]string) {
	for name, content := range data {
		var tree map[string]any
		if !traefik1Hint.MatchString(content) || toml.Unmarshal([]byte(content), &tree) != nil || tree["providers"] != nil {
			continue
		}
		settings := evidence.Settings{traefik1Prefix + "read": "true"}
		flatten("", tree, func(key, value string) { keepTraefik1Setting(settings, key, value) })
		maps.Copy(settings, configMap.Files[name])
		configMap.Files[name] = settings
	}
}
