package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readJob(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Jobs.Put(&evidence.Job{Meta: meta})
}
