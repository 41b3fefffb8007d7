package gather

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/rest"
)

// jobServer is an API server that knows Jobs. A Job's pod has the given status; with none, the Job has the event instead.
type jobServer struct {
	refusals         map[string]string
	podStatus, event string
	onCreate         func()

	mutex sync.Mutex
	made  []batchv1.Job
	alive map[string]bool
}

func (s *jobServer) access(ctx context.Context, t *testing.T) *NodeJobs {
	t.Helper()
	s.alive = map[string]bool{}
	routes := http.NewServeMux()
	handle := func(pattern string, handler http.HandlerFunc) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			handler(w, r)
		})
	}
	handle("POST /apis/batch/v1/namespaces/{namespace}/jobs", func(w http.ResponseWriter, r *http.Request) {
		if message := s.refusals[r.PathValue("namespace")]; message != "" {
			w.WriteHeader(http.StatusForbidden)
			_, _ = fmt.Fprintf(w, `{"kind": "Status", "message": %q}`, message)
			return
		}
		var job batchv1.Job
		_ = json.NewDecoder(r.Body).Decode(&job)
		job.Namespace = r.PathValue("namespace")
		s.made, s.alive[job.Namespace+job.Name] = append(s.made, job), true
		if s.onCreate != nil {
			s.onCreate()
		}
	})
	handle("DELETE /apis/batch/v1/namespaces/{namespace}/jobs/{name}", func(_ http.ResponseWriter, r *http.Request) {
		delete(s.alive, r.PathValue("namespace")+r.PathValue("name"))
	})
	handle("GET /api/v1/namespaces/{namespace}/pods", func(w http.ResponseWriter, r *http.Request) {
		pod := ""
		if s.podStatus != "" && s.alive[r.PathValue("namespace")+strings.TrimPrefix(r.FormValue("labelSelector"), jobLabel+"=")] {
			pod = `{"metadata": {"name": "p"}, "status": ` + s.podStatus + `}`
		}
		_, _ = fmt.Fprintf(w, `{"items": [%s]}`, pod)
	})
	handle("GET /api/v1/namespaces/{namespace}/events", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"items": [{"message": %q}]}`, s.event)
	})
	handle("GET /api/v1/nodes/{name}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	cluster, err := Connect(&rest.Config{Host: server.URL, Timeout: time.Minute}, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	return NewNodeJobs(ctx, cluster, DefaultNodeImage, SystemNamespace, "mine")
}

func (s *jobServer) wantNothingLeft(t *testing.T, access *NodeJobs) {
	t.Helper()
	err := access.Close()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err != nil || len(s.alive) > 0 {
		t.Errorf("left %v (%v)", s.alive, err)
	}
}

const (
	running   = `{"phase": "Running"}`
	forbidden = `jobs.batch is forbidden: User "me" cannot create resource "jobs"`
)

func TestOneJobForEachNodeWhereItIsAllowed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	server := &jobServer{podStatus: running, refusals: map[string]string{SystemNamespace: forbidden}}
	access := server.access(ctx, t)
	var group sync.WaitGroup
	for _, node := range []string{"a", "b", "a", "b"} {
		group.Go(func() {
			if at, err := access.open(ctx, node); err != nil || at.Name != node {
				t.Errorf("%s: got %q, %v", node, at.Name, err)
			}
		})
	}
	group.Wait()
	server.wantNothingLeft(t, access)
	if _, err := access.open(ctx, "c"); err == nil || len(server.made) != 2 {
		t.Fatalf("made %d Jobs (%v)", len(server.made), err)
	}
	job := server.made[0]
	pod := job.Spec.Template.Spec
	if job.Namespace != "mine" || !pod.HostNetwork || *pod.AutomountServiceAccountToken || *job.Spec.ActiveDeadlineSeconds > 3601 || *job.Spec.TTLSecondsAfterFinished != 0 {
		t.Errorf("made %+v", job)
	}
}

func TestWhatStopsAJobIsNamed(t *testing.T) {
	waiting := `{"containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull"}}}]}`
	for want, server := range map[string]*jobServer{
		"RBAC: this user may not create Jobs in mine":  {refusals: map[string]string{SystemNamespace: forbidden, "mine": forbidden}},
		"Pod Security forbids":                         {event: `Error creating: pods "p" is forbidden: violates PodSecurity "baseline:latest"`},
		"a quota of kube-system":                       {event: `Error creating: pods "p" is forbidden: exceeded quota: small`},
		`in kube-system: admission webhook "w" denied`: {event: `Error creating: admission webhook "w" denied the request`},
		"cannot pull the image busybox":                {podStatus: waiting},
		"refuses the pod of --nodes: OutOfpods":        {podStatus: `{"phase": "Failed", "reason": "OutOfpods"}`},
		"the kubelet of a does not answer":             {podStatus: `{"phase": "Pending"}`},
	} {
		access := server.access(t.Context(), t)
		if _, err := access.open(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		server.wantNothingLeft(t, access)
	}
}

func TestAnInterruptWhileAJobIsMadeLeavesNone(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := &jobServer{podStatus: running, onCreate: interrupt}
	access := server.access(ctx, t)
	if _, err := access.open(ctx, "a"); err == nil {
		t.Error("the interrupt was not noticed")
	}
	server.wantNothingLeft(t, access)
}
