package evidence

// Release is the latest revision of a Helm release. Its values and manifests are never kept.
type Release struct{ Meta }

// Job is a Job.
type Job struct{ Meta }
