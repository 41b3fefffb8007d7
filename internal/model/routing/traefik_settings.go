package routing

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// ConfigMapFinder returns a ConfigMap of the controller's namespace, or nil if it was not seen.
type ConfigMapFinder func(name string) *evidence.ConfigMap

// Traefik looks for a file under these names, in this order, when --configFile names none that exists.
var traefikFiles = []string{
	"/etc/traefik/traefik.toml", "/etc/traefik/traefik.yaml", "/etc/traefik/traefik.yml",
	"/traefik.toml", "/traefik.yaml", "/traefik.yml",
}

// TraefikSettings works out the static configuration. Traefik takes all of it from the first of a file,
// its flags and its environment that it finds: they are never merged. origin is empty if it is unknown.
func TraefikSettings(program *evidence.Program, configMap ConfigMapFinder) (settings evidence.Settings, origin string) {
	if !program.Flags.Known {
		return nil, ""
	}
	named := program.Flags.Value["configfile"]
	candidates := traefikFiles
	if named != "" {
		candidates = []string{path.Join("/", named)}
	}
	for _, file := range candidates {
		switch settings, owner, exists := mountedFile(program.Mounts, file, configMap); {
		case exists == evidence.Yes && settings != nil:
			return settings, file + " in ConfigMap " + owner
		case exists != evidence.No:
			return nil, ""
		}
	}
	if named != "" { // it may be in the image
		return nil, ""
	}
	if program.Flags.Value != nil {
		return program.Flags.Value, "its arguments"
	}
	settings = evidence.Settings{}
	for _, name := range program.EnvFrom {
		source := configMap(name)
		if source == nil || !source.Whole() {
			return nil, ""
		}
		maps.Copy(settings, source.Env)
	}
	maps.Copy(settings, program.Env)
	if program.HiddenEnv || len(settings) == 0 {
		return nil, ""
	}
	return settings, "its environment"
}

func mountedFile(mounts []evidence.Mount, file string, configMap ConfigMapFinder) (settings evidence.Settings, owner string, exists evidence.Truth) {
	exists = evidence.No
	for _, mount := range mounts {
		at, key := path.Clean(mount.Path), mount.Key
		if at != file && (key != "" || !strings.HasPrefix(file, at+"/")) {
			continue
		}
		if mount.ConfigMap == "" {
			exists = evidence.Unknown
			continue
		}
		source := configMap(mount.ConfigMap)
		if source == nil || !source.Whole() {
			exists = evidence.Unknown
			continue
		}
		if key == "" {
			key = strings.TrimPrefix(file, at+"/")
		}
		if settings, has := source.Files[key]; has {
			return settings, mount.ConfigMap, evidence.Yes
		}
	}
	return nil, "", exists
}

func isOn(settings evidence.Settings, key string) bool {
	value, has := settings[key]
	return has && !strings.EqualFold(value, "false")
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

type traefikEntryPoint struct {
	EntryPoint
	asDefault   bool
	middlewares []string
	// settings is the start of the keys of its own.
	settings string
}

func traefikEntryPoints(settings evidence.Settings) []traefikEntryPoint {
	var points []traefikEntryPoint
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		parts := strings.Split(key, ".")
		address := strings.ToLower(settings[key])
		if len(parts) != 3 || parts[0] != "entrypoints" || parts[2] != "address" || strings.HasSuffix(address, "/udp") {
			continue
		}
		prefix := "entrypoints." + parts[1] + "."
		port := evidence.ParsePortRef(strings.TrimSuffix(address[strings.LastIndex(address, ":")+1:], "/tcp"))
		points = append(points, traefikEntryPoint{
			EntryPoint: EntryPoint{
				Name: cmp.Or(settings[prefix+"name"], parts[1]), Port: port.Number, TLS: isOn(settings, prefix+"http.tls"),
				RedirectsTo: settings[prefix+"http.redirections.entrypoint.to"],
				Internal:    parts[1] == "traefik" || parts[1] == "metrics",
			},
			asDefault: isOn(settings, prefix+"asdefault"), middlewares: splitList(settings[prefix+"http.middlewares"]), settings: prefix,
		})
	}
	has := func(name string) bool {
		return slices.ContainsFunc(points, func(point traefikEntryPoint) bool { return point.Name == name })
	}
	if len(points) == 0 || len(points) == 1 && has("traefik") {
		points = append(points, traefikEntryPoint{EntryPoint: EntryPoint{Name: "http", Port: 80}})
	}
	if !has("traefik") && (isOn(settings, "api.insecure") || isOn(settings, "ping") || isOn(settings, "metrics.prometheus")) {
		points = append(points, traefikEntryPoint{EntryPoint: EntryPoint{Name: "traefik", Port: 8080, Internal: true}})
	}
	slices.SortStableFunc(points, func(a, b traefikEntryPoint) int { return a.Port - b.Port })
	return points
}
