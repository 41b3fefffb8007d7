export LC_ALL=C
enter=

# has PROGRAM sets via to the words that start it.
own() { command -v "$1" >/dev/null 2>&1 && via=$1; }
has() { own "$1"; }

show() { printf '\n%s%s\n' "$prompt" "$1"; }
cannot() { echo "lasthop: cannot: $1" >&2; exit 0; }

# run PROGRAM ARGUMENT... prints its errors last, so that none lands inside a line of its output.
run() {
  has "$1" || { echo "sh: $1: not found" >&2; return 127; }
  shift
  { errors=$($enter $via "$@" 2>&1 >&3); } 3>&1
  status=$?
  [ -z "$errors" ] || printf '\n%s\n' "$errors" >&2
  [ $status = 0 ] || printf '\ncommand terminated with exit code %s\n' $status >&2
  return $status
}

# limit SECONDS COMMAND... waits for all that it starts: busybox's timeout leaves a zombie in a pod whose first process reaps none.
limit() {
  own sleep || cannot "there is no sleep to limit a request with"
  seconds=$1
  shift
  exec 4<&0
  "$@" <&4 &
  worker=$!
  # A sleep that is not yet past its fork still has this trap, and would swallow a TERM.
  (trap 'kill -9 $!; wait; exit' TERM; sleep "$seconds" & wait; kill $worker) >/dev/null 2>&1 &
  wait $worker 2>/dev/null
  kill $! 2>/dev/null
  wait 2>/dev/null
}
