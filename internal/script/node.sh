folders='/usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin /run/current-system/sw/bin
  /var/lib/rancher/k3s/data/current/bin /var/lib/rancher/k3s/data/current/bin/aux'
for folder in $folders; do PATH=$PATH:$folder; done
export PATH
root=
[ $shell = node ] || root=/proc/1/root

# within PID PROGRAM looks among another process's files. A link there may lead nowhere as seen from here.
within() {
  for folder in $folders; do
    if [ -x "/proc/$1/root$folder/$2" ] || [ -L "/proc/$1/root$folder/$2" ]; then
      via="nsenter -t $1 -m -- $folder/$2"
      return 0
    fi
  done
  return 1
}

same() { [ "$(readlink "/proc/$1/ns/$2")" = "$(readlink /proc/$$/ns/"$2")" ]; }

# Any pod may name a process kube-proxy. Only one that already has the node's network and CAP_SYS_ADMIN lends its programs.
lender() {
  [ -z "${proxy+found}" ] || { [ -n "$proxy" ]; return; }
  proxy=
  own nsenter || return 1
  for pid in $(grep -lx kube-proxy /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3); do
    rights=$(sed -n 's/^CapEff:[[:space:]]*//p' "/proc/$pid/status" 2>/dev/null)
    if [ $((0x${rights:-0} >> 21 & 1)) = 1 ] && same "$pid" net && same "$pid" user; then proxy=$pid; fi
  done
  [ -n "$proxy" ]
}

native() { if [ $shell = node ]; then own "$1"; else own nsenter && within 1 "$1"; fi; }
has() { native "$1" || { lender && within "$proxy" "$1"; } || own "$1"; }

# on_disk PROGRAM PATH... reads the node's files, which only its own programs see.
on_disk() { if native "$1"; then show "$*"; run "$@"; fi; }
plain() { case $1 in *[!A-Za-z0-9._/-]*) return 1 ;; esac; }

# loaded MODULE SYMBOL says whether a part of the kernel is there, as a module or built in. To use one that is not would load it.
loaded() { [ -d "/sys/module/$1" ] || [ ! -e /proc/modules ] || grep -q " $2\$" /proc/kallsyms 2>/dev/null; }
# unloaded COMMAND shows it with no output, if the kernel's symbols could be read: what is not loaded holds nothing.
unloaded() { ! grep -q ' nf_register_net_hook' /proc/kallsyms 2>/dev/null || show "$1"; }

# enter_pod ADDRESS HEX makes later commands run in the network namespace that has the address.
enter_pod() {
  own nsenter || cannot "there is no nsenter on the node to enter the pod with"
  for pod in $(ls -Li /proc/[0-9]*/ns/net 2>/dev/null | sort -un | cut -d/ -f3); do
    if grep -A1 -e "-- $1\$" "/proc/$pod/net/fib_trie" | grep -q 'host LOCAL' || grep -q "^$2 " "/proc/$pod/net/if_inet6"; then
      enter="nsenter -t $pod -n --"
      return
    fi
  done 2>/dev/null
  cannot "no process on the node has the pod's address"
}

# find_container NAME sets pid to a process of that container in the pod. The kubelet mounts a file whose path has the name.
find_container() {
  ! same "$pod" net || cannot "the pod shares the node's network, so its files cannot be told from other pods'"
  for pid in $(grep -l "/containers/$1" /proc/[0-9]*/mountinfo 2>/dev/null | cut -d/ -f3); do
    [ "$(readlink "/proc/$pid/ns/net")" != "$(readlink "/proc/$pod/ns/net")" ] || return 0
  done
  cannot "no container of the pod runs on the node"
}
