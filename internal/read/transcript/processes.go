package transcript

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// readProcesses reads ps, whose last column is the command line.
func readProcesses(s *session, r *run) {
	columns, askedPID := processColumns(r.words[1:])
	host := &evidence.Host{Processes: map[int]evidence.Process{}}
	for _, line := range r.output {
		words := strings.Fields(line.text)
		if len(words) == 0 {
			continue
		}
		if last := words[len(words)-1]; slices.Contains([]string{"COMMAND", "CMD", "ARGS", "COMM"}, last) {
			columns = strings.Fields(strings.ToLower(line.text))
			continue
		}
		if len(columns) == 0 || len(words) < len(columns) {
			continue
		}
		pid := askedPID
		if at := slices.Index(columns, "pid"); at >= 0 {
			pid, _ = strconv.Atoi(words[at])
		}
		if pid > 0 {
			host.Processes[pid] = recognise.Process(strings.Join(words[len(columns)-1:], " "), s.source(line.number))
		}
	}
	s.learn(r.host, host)
}

// processColumns works out the columns from the arguments, for output that has lost its header.
func processColumns(args []string) (columns []string, pid int) {
	for i, arg := range args {
		next := ""
		if i+1 < len(args) {
			next = args[i+1]
		}
		switch flags := strings.TrimPrefix(arg, "-"); {
		case strings.HasPrefix(flags, "aux"):
			return strings.Fields("user pid cpu mem vsz rss tty stat start time command"), 0
		case flags == "ef":
			return strings.Fields("uid pid ppid c stime tty time cmd"), 0
		case arg == flags:
		case strings.HasSuffix(flags, "o"):
			columns = append(columns, strings.Split(strings.ReplaceAll(next, "=", ""), ",")...)
		case strings.HasSuffix(flags, "p"):
			pid, _ = strconv.Atoi(next)
		}
	}
	return columns, pid
}
