package manifest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

const releaseSecretType = "helm.sh/release.v1"

// maxRelease bounds what a record may unpack to. Packed, it fits in the 1 MiB of a Secret.
const maxRelease = 32 << 20

// The decoders' own errors would quote the record.
var errUnreadableRelease = errors.New("the record is damaged, too large, or of an unknown form")

// releaseRecord has no field for the values, the chart or the notes, so those are never decoded.
type releaseRecord struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
	Info    struct {
		LastDeployed moment                 `json:"last_deployed"`
		Description  string                 `json:"description"`
		Status       evidence.ReleaseStatus `json:"status"`
	} `json:"info"`
	Manifest string `json:"manifest"`
	Hooks    []struct {
		Manifest string `json:"manifest"`
		LastRun  struct {
			Phase string `json:"phase"`
		} `json:"last_run"`
	} `json:"hooks"`
}

// StoredRelease reads the record that Helm 3 and 4 keep in a Secret or a ConfigMap, unless a later revision is known.
func StoredRelease(into *evidence.Evidence, holder evidence.Meta, encoded []byte) error {
	record, ok := unpackRelease(encoded)
	if !ok {
		return errUnreadableRelease
	}
	ref := evidence.Ref{Kind: evidence.KindRelease, Namespace: holder.Namespace, Name: record.Name}
	if known := into.Releases.Get(ref); known != nil && known.Revision > record.Version {
		return nil
	}
	release := &evidence.Release{
		Meta:     evidence.Meta{Ref: ref, Form: evidence.Stored, Source: holder.Source},
		Revision: record.Version, Status: record.Info.Status, Began: record.Info.LastDeployed.UTC(),
		Resources: ReleaseResources(record.Manifest, ref.Namespace), Hooks: evidence.Known[[]evidence.Hook](nil),
	}
	if release.Status == evidence.ReleaseFailed {
		release.Failure = recognise.HelmFailure(record.Info.Description, ref.Namespace)
	}
	for _, raw := range record.Hooks {
		hooks := ReleaseHooks(raw.Manifest, ref.Namespace)
		release.Hooks.Known = release.Hooks.Known && hooks.Known
		for _, hook := range hooks.Value {
			hook.Unfinished = evidence.TruthOf(raw.LastRun.Phase != "" && raw.LastRun.Phase != "Succeeded")
			release.Hooks.Value = append(release.Hooks.Value, hook)
		}
	}
	into.Releases.Put(release)
	return nil
}

func unpackRelease(encoded []byte) (record releaseRecord, ok bool) {
	packed, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return record, false
	}
	var text io.Reader = bytes.NewReader(packed)
	if unpacked, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
		text = unpacked
	}
	err = json.NewDecoder(io.LimitReader(text, maxRelease)).Decode(&record)
	return record, err == nil && record.Name != ""
}

// ReleaseHooks names the hooks that Helm waits for, in the text of their manifests.
func ReleaseHooks(text, namespace string) evidence.Maybe[[]evidence.Hook] {
	objects, whole := renderedObjects(text, namespace)
	waitedFor := slices.DeleteFunc(objects, func(h evidence.Hook) bool { return h.Kind != evidence.KindJob && h.Kind != evidence.KindPod })
	return evidence.Maybe[[]evidence.Hook]{Value: waitedFor, Known: whole}
}

// ReleaseResources names the objects in the text of a release's manifest.
func ReleaseResources(text, namespace string) evidence.Maybe[[]evidence.Ref] {
	objects, whole := renderedObjects(text, namespace)
	resources := evidence.Maybe[[]evidence.Ref]{Known: whole}
	for _, object := range objects {
		resources.Value = append(resources.Value, object.Ref)
	}
	return resources
}

// renderedObjects takes each object's name and hook events, and nothing else.
func renderedObjects(text, namespace string) (objects []evidence.Hook, whole bool) {
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); err != nil {
			return objects, errors.Is(err, io.EOF)
		}
		nodes := document.Content
		for _, root := range document.Content {
			if items := child(root, "items"); items != nil {
				nodes = items.Content
			}
		}
		for _, node := range nodes {
			ref := evidence.Ref{Kind: evidence.Kind(scalarAt(node, "kind")), Name: scalarAt(node, "metadata", "name")}
			if ref.Kind.Namespaced() {
				ref.Namespace = cmp.Or(scalarAt(node, "metadata", "namespace"), namespace)
			}
			if ref.Name != "" && slices.Contains(releaseGroups[ref.Kind], groupOf(scalarAt(node, "apiVersion"))) {
				objects = append(objects, evidence.Hook{Ref: ref, Events: evidence.HookEvents(scalarAt(node, "metadata", "annotations", evidence.HookAnnotation))})
			}
		}
	}
}

// releaseGroups has the kinds that a release can wait for.
var releaseGroups = map[evidence.Kind][]string{
	evidence.KindPod: core, evidence.KindService: core, evidence.KindJob: {"batch"},
	evidence.KindDeployment: apps, evidence.KindStatefulSet: apps, evidence.KindDaemonSet: apps,
	evidence.KindValidatingWebhooks: admission, evidence.KindMutatingWebhooks: admission,
}

func scalarAt(node *yaml.Node, keys ...string) string {
	for _, key := range keys {
		if node = child(node, key); node == nil {
			return ""
		}
	}
	if node.Tag == "!!null" {
		return ""
	}
	return node.Value
}
