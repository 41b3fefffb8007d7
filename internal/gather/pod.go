package gather

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

func (c *Cluster) podURL(pod evidence.Ref, subresource string, query url.Values) *url.URL {
	return c.url(query, "api", "v1", "namespaces", pod.Namespace, "pods", pod.Name, subresource)
}

// needsSPDY reports whether a WebSocket failed in a way that the older protocol may not, as on servers before 1.30.
func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// streamError shortens the errors of exec and port-forward, which name the user and the pod each time.
func streamError(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "is forbidden"):
		return &statusError{code: http.StatusForbidden}
	case strings.Contains(text, "executable file not found"):
		return errors.New("the container has no cat to read them with")
	default:
		return err
	}
}

// exec runs a command in a container. If ctx ends first, the streams may still be written to.
func (c *Cluster) exec(ctx context.Context, pod evidence.Ref, container string, command []string, with streams) error {
	query := url.Values{"command": command, "stdout": {"true"}, "stderr": {"true"}}
	if container != "" {
		query.Set("container", container)
	}
	if with.in != nil {
		query.Set("stdin", "true")
	}
	to := c.podURL(pod, "exec", query)
	modern, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, to.String())
	if err != nil {
		return err
	}
	older, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, to)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(modern, older, needsSPDY)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: with.in, Stdout: with.out, Stderr: with.errors})
}

// sockets reads the kernel's own table, which needs less of an image than ss or netstat do.
func (c *Cluster) sockets(ctx context.Context, question evidence.Sockets, into *evidence.Evidence) error {
	ctx, cancel := context.WithTimeout(ctx, c.wait)
	defer cancel()
	var output, complaints bytes.Buffer
	err := c.exec(ctx, question.Pod, question.Container, []string{"cat", "/proc/net/tcp", "/proc/net/tcp6"}, streams{out: &output, errors: &complaints})
	if ctx.Err() != nil { // the buffers may still be written to
		return errNodeSilent
	}
	if err != nil && !strings.Contains(complaints.String(), "tcp6") { // a kernel without IPv6 lacks that file
		return streamError(err)
	}
	if !strings.Contains(output.String(), "local_address") {
		return errors.New("the container does not show /proc/net/tcp")
	}
	source := evidence.Source{Name: "exec in " + question.Pod.Path()}
	host := into.Host(question.Pod.Subject())
	host.AllListeners = &source
	for line := range strings.Lines(output.String()) {
		if listener, ok := recognise.ProcSocket(line, source); ok && !slices.Contains(host.Listeners, listener) {
			host.Listeners = append(host.Listeners, listener)
		}
	}
	return nil
}

func (c *Cluster) logs(ctx context.Context, question evidence.Logs, into *evidence.Evidence) error {
	query := url.Values{"tailLines": {"200"}, "limitBytes": {"262144"}}
	if question.Container != "" {
		query.Set("container", question.Container)
	}
	if question.Previous {
		query.Set("previous", "true")
	}
	return c.call(ctx, c.podURL(question.Pod, "log", query), nil, func(body io.Reader) error {
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			if message, known := recognise.LogLine(question.Pod, lines.Text(), evidence.Source{Name: "log of " + question.Pod.Path()}); known {
				into.Messages = append(into.Messages, message)
			}
		}
		return lines.Err()
	})
}

// review asks the API server's authorizer. A SubjectAccessReview is evaluated and not stored.
func (c *Cluster) review(ctx context.Context, access evidence.Access, into *evidence.Evidence) error {
	review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   evidence.ServiceAccountUser(access.Account.Namespace, access.Account.Name),
		Groups: evidence.ServiceAccountGroups(access.Account.Namespace),
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: access.Verb, Group: access.Group, Resource: access.Resource, Namespace: access.Namespace,
		},
	}}
	review.APIVersion, review.Kind = "authorization.k8s.io/v1", "SubjectAccessReview"
	body, err := json.Marshal(review)
	if err != nil {
		return err
	}
	return c.call(ctx, c.url(nil, "apis", "authorization.k8s.io", "v1", "subjectaccessreviews"), body, func(reply io.Reader) error {
		if err := json.NewDecoder(reply).Decode(&review); err != nil {
			return err
		}
		into.Permissions = []evidence.Permission{{Access: access, Allowed: review.Status.Allowed, Source: evidence.Source{Name: evidence.FromAPI}}}
		return nil
	})
}

// dial has the API server connect to a pod's own address. It asks for TLS, so that a plain server sees no request.
func (c *Cluster) dial(ctx context.Context, aim evidence.Aim) ([]evidence.Attempt, error) {
	limited, cancel := context.WithTimeout(ctx, c.wait)
	defer cancel()
	pod := aim.Into
	pod.Name = fmt.Sprintf("https:%s:%d", pod.Name, aim.Port)
	to := c.podURL(pod, "proxy", nil)
	to.Path, to.RawPath = to.Path+"/", ""
	err := c.call(limited, to, nil, func(io.Reader) error { return nil })

	attempt := evidence.Attempt{Aim: aim, Outcome: evidence.Connected, Source: evidence.Source{Name: evidence.FromProbe}}
	var status *statusError
	switch {
	case limited.Err() != nil:
		attempt.Outcome = evidence.TimedOut
	case err == nil:
	case !errors.As(err, &status):
		return nil, err
	case strings.Contains(status.body, "proxyconnect"):
		return nil, errors.New("the API server sends it to a proxy, which it cannot reach")
	case strings.Contains(status.body, "dial tcp") || strings.Contains(status.body, "dial error"):
		outcome, known := recognise.ConnectionError(status.body)
		if !known {
			return nil, err
		}
		attempt.Outcome = outcome
	case status.message != "" && !strings.Contains(status.message, "error trying to reach"):
		return nil, err
	}
	return []evidence.Attempt{attempt}, nil
}
