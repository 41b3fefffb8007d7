package transcript

func readHelm(s *session, r *run) { readChange(s, r) }
