package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

func (s *podSpec) program(c *container) *evidence.Program {
	program := recognise.Image(c.Image)
	words := slices.Concat(c.Command, c.Args)
	if program == nil && (len(words) > 0 && path.Base(words[0]) == "traefik" || slices.ContainsFunc(words, isTraefikFlag)) {
		program = &evidence.Program{Name: evidence.Traefik}
	}
	if program != nil && program.Name == evidence.APIServer {
		program.Env, program.HiddenEnv = proxyVariables(c), len(c.EnvFrom) > 0
	}
	if program != nil && program.Name == evidence.IngressNginx {
		return nginxProgram(c, program)
	}
	if program == nil || program.Name != evidence.Traefik {
		return s.networkProgram(c, program)
	}
	return s.traefikProgram(c, program, words)
}

func proxyVariables(c *container) evidence.Settings {
	variables := evidence.Settings{}
	for _, variable := range c.Env {
		if value, isProxy := recognise.ProxyVariable(variable.Name, variable.Value); isProxy {
			variables[strings.ToLower(variable.Name)] = value
		}
	}
	return variables
}

type configMapBody struct {
	Data map[string]string `json:"data"`
}

func readConfigMap(into *evidence.Evidence, meta evidence.Meta, body *configMapBody) {
	configMap := &evidence.ConfigMap{Meta: meta, Files: map[string]evidence.Settings{}, Env: evidence.Settings{}}
	for key, content := range body.Data {
		if configMap.Files[key] = traefikFile(content); key == "Corefile" {
			configMap.Files[key] = corefile(content)
		}
		keepTraefikVariable(configMap.Env, key, content)
	}
	keepNetworkSettings(configMap, body.Data)
	keepNginxOptions(configMap, body.Data)
	keepTraefik1Files(configMap, body.Data)
	into.ConfigMaps.Put(configMap)
}

// flatten hands each leaf of a tree to keep, under its dotted key.
func flatten(key string, value any, keep func(key, value string)) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 {
			keep(key, "")
		}
		for name, inner := range value {
			flatten(strings.TrimPrefix(key+"."+name, "."), inner, keep)
		}
	case []any:
		var items []string
		for _, item := range value {
			items = append(items, fmt.Sprint(item))
		}
		keep(key, strings.Join(items, ","))
	case nil:
		keep(key, "")
	default:
		keep(key, fmt.Sprint(value))
	}
}
