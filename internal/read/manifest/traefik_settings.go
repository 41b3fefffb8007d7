package manifest

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/lasthop/lasthop/internal/evidence"
)

// traefikSetting matches the settings that bear on routing. Others, such as tokens, are never kept.
var traefikSetting = regexp.MustCompile(`^(?:configfile|providers\.precedence|core\.defaultrulesyntax|api\.insecure|serverstransport\.(?:insecureskipverify|rootcas)` +
	`|entrypoints\.[^.]+\.(?:address|asdefault|allowacmebypass|http\.(?:tls(?:\.certresolver|\.options)?|middlewares|redirections\.entrypoint\.\w+))` +
	`|certificatesresolvers\.[^.]+\.acme\.httpchallenge\.entrypoint` +
	`|providers\.kubernetes\w+\.(?:namespaces|labelselector|ingressclass|crossprovidernamespaces|allow\w+|disable\w+|strictprefixmatching|nativelbbydefault))$`)

// traefikSection matches the sections that any setting inside them turns on.
var traefikSection = regexp.MustCompile(`^(?:providers\.\w+|entrypoints\.[^.]+\.http\.tls|ping|metrics\.prometheus)(?:\.|$)`)

// traefikList matches the flags that add to a list when they are repeated.
var traefikList = regexp.MustCompile(`(?i)(?:namespaces|middlewares)$`)

func keepTraefikSetting(settings evidence.Settings, key, value string) {
	// Options are matched in any case, but an entry point's name keeps its own.
	spelled := strings.Split(key, ".")
	if key = strings.ToLower(key); len(spelled) == 3 && strings.HasPrefix(key, "entrypoints.") && strings.HasSuffix(key, ".address") {
		settings[strings.TrimSuffix(key, "address")+"name"] = spelled[1]
	}
	switch section := strings.TrimSuffix(traefikSection.FindString(key), "."); {
	case section == key && strings.EqualFold(value, "false"):
		settings[key] = "false"
		return
	case section != "":
		settings[section] = "true"
	}
	if traefikSetting.MatchString(key) && (value != "" || settings[key] == "") {
		settings[key] = value
	}
}

// traefikProgram adds the three places from which Traefik may take its settings.
func (s *podSpec) traefikProgram(c *container, program *evidence.Program, words []string) *evidence.Program {
	program.Mounts, program.Env = s.mounts(c), evidence.Settings{}
	var references []string
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			keepTraefikVariable(program.Env, variable.Name, variable.Value)
			references = append(references, "$("+variable.Name+")", variable.Value)
		} else if strings.HasPrefix(variable.Name, "TRAEFIK_") {
			program.HiddenEnv = true
		}
	}
	for _, from := range c.EnvFrom {
		if from.ConfigMapRef != nil && from.Prefix == "" {
			program.EnvFrom = append(program.EnvFrom, from.ConfigMapRef.Name)
		} else {
			program.HiddenEnv = true
		}
	}
	if len(c.Command) == 0 || !slices.Contains([]string{"sh", "bash", "ash"}, path.Base(c.Command[0])) {
		program.Flags = traefikFlags(words, strings.NewReplacer(references...))
		traefik1Flags(program, words, strings.NewReplacer(references...))
	}
	return program
}

func isTraefikFlag(word string) bool {
	return strings.HasPrefix(strings.ToLower(word), "--providers.kubernetes")
}

func traefikFlags(words []string, expand *strings.Replacer) evidence.Maybe[evidence.Settings] {
	var settings evidence.Settings
	for i, word := range words {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		if settings == nil {
			settings = evidence.Settings{}
		}
		key, value, hasValue := strings.Cut(expand.Replace(strings.TrimLeft(word, "-")), "=")
		if !hasValue {
			if value = "true"; i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				value = expand.Replace(words[i+1])
			}
		}
		if earlier := settings[strings.ToLower(key)]; earlier != "" && traefikList.MatchString(key) {
			value = earlier + "," + value
		}
		keepTraefikSetting(settings, key, value)
	}
	for _, value := range settings {
		if strings.Contains(value, "$(") { // filled in from a field or a Secret when the pod starts
			return evidence.Maybe[evidence.Settings]{}
		}
	}
	return evidence.Known(settings)
}

func keepTraefikVariable(settings evidence.Settings, name, value string) {
	if key, found := strings.CutPrefix(name, "TRAEFIK_"); found {
		keepTraefikSetting(settings, strings.ToLower(strings.ReplaceAll(key, "_", ".")), value)
	}
}

var traefikFileHint = regexp.MustCompile(`(?i)\b(?:entrypoints|providers)\b`)

// traefikFile reads a static configuration in TOML or YAML. It is nil for anything else.
func traefikFile(content string) evidence.Settings {
	if !traefikFileHint.MatchString(content) {
		return nil
	}
	var tree map[string]any
	if toml.Unmarshal([]byte(content), &tree) != nil {
		if tree = nil; yaml.Unmarshal([]byte(content), &tree) != nil {
			return nil
		}
	}
	settings := evidence.Settings{}
	flatten("", tree, func(key, value string) { keepTraefikSetting(settings, key, value) })
	if len(settings) == 0 {
		return nil
	}
	return settings
}
