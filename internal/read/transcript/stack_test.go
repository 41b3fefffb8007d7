package transcript

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
)

var emptyPart = regexp.MustCompile(`,?"source":\{[^}]*\}|"`)

// brief is a value's JSON without quotes and sources.
func brief(value any) string {
	text, _ := json.Marshal(value)
	return emptyPart.ReplaceAllString(string(text), "")
}

const (
	tunnelLink = `4: vx.7@NONE: <BROADCAST,UP,LOWER_UP> mtu 1450 qdisc noqueue master br0 state UNKNOWN
    link/ether 02:00:00:00:00:07 brd ff:ff:ff:ff:ff:ff promiscuity 0
    vxlan id 7 local 192.0.2.1 dev ens3 srcport 0 0 dstport 4789 nolearning
    bridge_slave state forwarding
`
	tunnelFacts = "name:vx.7,kind:vxlan,up:yes,mtu:1450,mac:02:00:00:00:00:07,master:br0,"
	tunnelEnd   = "tunnel:{id:7,local:192.0.2.1,device:ens3,port:4789}"
	connection  = "tcp 6 119 SYN_SENT src=192.0.2.9 dst=192.0.2.1 sport=4000 dport=80 [UNREPLIED] src=10.1.0.2 dst=10.1.0.1 sport=8080 dport=5000 mark=0\n"
	flowFacts   = "{items:[{protocol:TCP,from:192.0.2.9:4000,to:192.0.2.1:80,replyFrom:10.1.0.2:8080,replyTo:10.1.0.1:5000,opening:true}]}"
	nothing     = "{}"
)

var stackCases = map[string]string{
	"$ ip -d a\n" + tunnelLink + "    inet 10.1.0.0/32 scope global vx.7\n":                                                          "{links:{items:[{" + tunnelFacts + "addresses:[10.1.0.0/32]," + tunnelEnd + "}]}}",
	"$ ip -o -d link\n" + strings.ReplaceAll(tunnelLink, "\n", `\`):                                                                  "{links:{items:[{" + tunnelFacts + tunnelEnd + "}]}}",
	"$ ip -br a\nvx.7 UNKNOWN 10.1.0.0/32\n$ ip -d link show vx.7\n" + tunnelLink:                                                    "{links:{items:[{" + tunnelFacts + "addresses:[10.1.0.0/32]," + tunnelEnd + "}]}}",
	"$ ip -br link\nbr0@if2 DOWN 02:00:00:00:00:01 <NO-CARRIER,UP>":                                                                  "{links:{items:[{name:br0,up:no,mac:02:00:00:00:00:01}]}}",
	"$ ip a\n3: t0: <POINTOPOINT,UP> mtu 1400\n    inet 10.8.0.2 peer 10.8.0.1/32 scope global t0":                                   "{links:{items:[{name:t0,up:yes,mtu:1400,addresses:[10.8.0.2/32]}]}}",
	"$ ip -d link show vx.7\n" + tunnelLink:                                                                                          nothing,
	"$ ip -4 addr\n" + tunnelLink:                                                                                                    nothing,
	"$ ip addr | head -4\n" + tunnelLink:                                                                                             nothing,
	"$ ip -n other addr\n" + tunnelLink:                                                                                              nothing,
	"$ ip -o addr\n1: lo    inet 127.0.0.1/8 scope host lo\\       valid_lft forever":                                                nothing,
	"$ ip r\ndefault via 192.0.2.254 dev e0 proto dhcp src 192.0.2.1 metric 100\nblackhole 10.1.0.0/26":                              "{routes:{items:[{to:0.0.0.0/0,via:192.0.2.254,device:e0,from:192.0.2.1,metric:100,protocol:dhcp},{type:blackhole,to:10.1.0.0/26}]}}",
	"$ ip route\n10.2.0.0/16\n\tnexthop via 192.0.2.2 dev e0 weight 1\n\tnexthop via 192.0.2.3 dev e1":                               "{routes:{items:[{to:10.2.0.0/16,via:192.0.2.2,device:e0,multipath:true}]}}",
	"$ ip route show table all\nlocal 192.0.2.1 dev e0 table local\ndefault via fe80::1 dev e0":                                      "{routes:{items:[{table:local,type:local,to:192.0.2.1/32,device:e0}]},routes6:{items:[{to:::/0,via:fe80::1,device:e0}]},allTables:true}",
	"$ ip -6 route\ndefault dev e0":                                                                                                  "{routes6:{items:[{to:::/0,device:e0}]}}",
	"$ ip route\n":                                                                                                                   "{routes:{}}",
	"$ ip route 2>/dev/null\n":                                                                                                       nothing,
	"$ ip route\n10.1.0.0/24 dev e0\n...":                                                                                            nothing,
	"$ ip route show dev e0\n10.1.0.0/24 via 192.0.2.2":                                                                              nothing,
	"$ ip route get 10.1.0.1\n10.1.0.1 dev e0":                                                                                       nothing,
	"$ ip route\nCannot open netlink socket: Permission denied":                                                                      nothing,
	"$ ip rule\n9:\tnot from all fwmark 0x200/0xf00 lookup 2004\n10: from 10.0.0.1 oif e0 unreachable":                               "{routingRules:{items:[{priority:9,not:true,mark:512,mask:3840,table:2004},{priority:10,from:10.0.0.1/32,action:unreachable,unread:oif e0}]}}",
	"$ ip neigh\n10.1.0.2 dev e0 lladdr 02:00:00:00:00:02 used 0/0/0 probes 0 STALE\n10.1.0.3 dev e0 FAILED":                         "{neighbours:{items:[{address:10.1.0.2,device:e0,mac:02:00:00:00:00:02,state:STALE},{address:10.1.0.3,device:e0,state:FAILED}]}}",
	"$ bridge fdb\n33:33:00:00:00:01 dev e0 self permanent\n02:00:00:00:00:02 dev vx dst 192.0.2.2 self":                             "{peers:{vx:{items:[{mac:02:00:00:00:00:02,address:192.0.2.2}]}}}",
	"$ bridge fdb show dev vx\n":                                                                                                     "{peers:{vx:{}}}",
	"$ bridge fdb show dev vx\nCannot find device \"vx\"":                                                                            nothing,
	"$ sysctl -a | grep net\nnet.ipv4.ip_forward = 0\nnet.ipv4.tcp_fastopen_key = 1-2\nvm.swappiness = 1":                            "{sysctls:{net.ipv4.ip_forward:{value:0}}}",
	"$ sysctl net.a net.b\nsysctl: cannot stat /proc/sys/net/a: No such file or directory\nsysctl: error: 'net.b' is an unknown key": "{sysctls:{net.a:{value:},net.b:{value:}}}",
	"$ grep . /proc/sys/net/ipv4/conf/*/rp_filter\n/proc/sys/net/ipv4/conf/vx.7/rp_filter:2":                                         "{sysctls:{net.ipv4.conf.vx/7.rp_filter:{value:2}}}",
	"$ cat /proc/sys/net/a /proc/sys/net/b\n1\n0":                                                                                    "{sysctls:{net.a:{value:1},net.b:{value:0}}}",
	"$ cat /proc/sys/net/a\ncat: /proc/sys/net/a: Permission denied":                                                                 nothing,
	"$ ethtool -k vx\nFeatures for vx:\n\ttx-checksum-ip-generic: off [fixed]":                                                       "{features:{vx:{settings:{tx-checksum-ip-generic:off}}}}",
	"$ sudo nft list ruleset\nsudo: nft: command not found":                                                                          "{missing:{nft:{name:t,line:1}}}",
	"$ sudo nft list ruleset\nbash: sudo: command not found":                                                                         nothing,
	"$ cat /var/run/flannel/subnet.env\nFLANNEL_MTU=1450":                                                                            "{files:{/run/flannel/subnet.env:{settings:{flannel_mtu:1450}}}}",
	"$ cat /run/flannel/subnet.env\ncat: can't open '/run/flannel/subnet.env': No such file or directory":                            "{files:{/run/flannel/subnet.env:{absent:true}}}",
	`$ cat /etc/cni/net.d/a.conflist` + "\n" + `{"name": "n", "plugins": [{"type": "x", "token": "SESAME", "ipam": {"type": "y", "ranges": [[{"subnet": "10.1.0.0/24"}]]}}, {"type": "z"}]}`: "{files:{/etc/cni/net.d/a.conflist:{settings:{ipam:y,name:n,plugins:x,z,subnet:10.1.0.0/24}}}}",
	"$ ls /etc/cni/net.d/ /opt/cni/bin\nls: cannot access '/opt/cni/bin': No such file or directory\n/etc/cni/net.d/:\nb  a":                                                                 "{folders:{/etc/cni/net.d:{items:[a,b]},/opt/cni/bin:{}}}",
	"$ ls -la /opt/cni/bin\ntotal 8\ndrwxr-xr-x 2 root root 4096 May 1 10:00 .\nlrwxrwxrwx 1 root root 3 May 1 10:00 a -> b":                                                                 "{folders:{/opt/cni/bin:{items:[a]}}}",
	"$ ls /etc/cni/net.d\nls: cannot open directory '/etc/cni/net.d': Permission denied":                                                                                                     nothing,
	"$ ls /opt/cni/bin | grep a\na": nothing,
	"$ ls /root\nsecrets":           nothing,
	"$ conntrack -L\n" + connection + "conntrack v1.4.7 (conntrack-tools): 1 flow entries have been shown.":                                      "{counters:{connections:" + flowFacts + "}}",
	"$ sudo sh -c 'cat /proc/net/nf_conntrack | grep -E \"port=(80|53) |icmp\"'\nipv4 2 " + connection:                                           "{counters:{connections:" + flowFacts + "}}",
	"$ conntrack -L | grep 192.0.2.9\n" + connection:                                                                                             nothing,
	"$ conntrack -L\nconntrack v1.4.7 (conntrack-tools): Operation failed: sorry, you must be root":                                              nothing,
	"$ cat /proc/net/snmp\nUdp: A B\nUdp: 1 2\n$ cat /proc/net/snmp\nUdp: A B\nUdp: 1 5":                                                         "{counters:{totals:{Udp.A:1,Udp.B:5}},growth:{totals:{Udp.A:0,Udp.B:3}}}",
	"$ cat /proc/net/dev\n face |bytes packets\n  e0:9 1 0 0 0 0 0 0 9 2 0 0 0 0 0 0":                                                            "{counters:{totals:{e0.received:1,e0.sent:2}}}",
	"$ tcpdump -ni any\n10:00:00.1 e0 In IP 192.0.2.9.4000 > 192.0.2.1.80: Flags [S], seq 1\n10:00:00.2 IP6 fd00::1.53 > fd00::2.9: 1 0/0/0\n^C": "{growth:{packets:{items:[{protocol:TCP,from:192.0.2.9:4000,to:192.0.2.1:80,opening:true},{protocol:UDP,from:[fd00::1]:53,to:[fd00::2]:9}]}}}",
	"$ tcpdump -ni e0\nlistening on e0, link-type EN10MB\n^C\n0 packets captured":                                                                "{growth:{packets:{}}}",
	"$ tcpdump -ni e0\nlistening on e0\n0 packets captured\n4 packets dropped by kernel":                                                         nothing,
	"$ tcpdump -i e0\nlistening on e0\n10:00:00.1 IP a.test.4000 > b.test.http: Flags [S]":                                                       nothing,
}

func TestStack(t *testing.T) {
	for text, want := range stackCases {
		if got := brief(readText(text).Host("").Stack); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func filterTable(header string, dropped int) string {
	return fmt.Sprintf("# Generated by %s on Fri\n*filter\n:INPUT ACCEPT [0:0]\n[%d:0] -A INPUT -j DROP\nCOMMIT\n", header, dropped)
}

var (
	markedRules, unmarkedRules = filterTable("iptables-save v1.8.9 (nf_tables)", 0), filterTable("iptables-save v1.8.7", 0)

	rulesetCases = map[string]string{
		"$ sudo iptables-save -c\n[sudo] password for me:\n" + markedRules:        "iptables-nft@3",
		"$ iptables-save 2>/dev/null\n" + filterTable("iptables-save v1.4.21", 0): "iptables-legacy@2",
		"$ ip6tables-legacy-save\n": "ip6tables-legacy@1",
		"$ iptables-save\n# Warning: iptables-legacy tables present, use iptables-legacy-save":               "iptables-nft@2",
		"$ iptables-save\n" + unmarkedRules + "$ iptables-legacy-save\n":                                     "iptables-legacy@7 iptables-nft@2",
		"$ iptables-save\n" + unmarkedRules + "$ iptables-nft-save\n":                                        "iptables-legacy@2 iptables-nft@7",
		"$ iptables-nft-save\n$ iptables-save\n" + unmarkedRules:                                             "iptables-legacy@3 iptables-nft@1",
		"$ iptables-nft-save -c\n" + markedRules + "$ iptables-save -c\n" + markedRules:                      "iptables-nft@2",
		"$ cat /proc/net/ip_tables_names\n$ cat /proc/net/ip6_tables_names\nnat":                             "iptables-legacy@1",
		"$ iptables-save\niptables-save v1.8.9 (nf_tables): Could not fetch rule set: Permission denied":     "",
		"$ iptables-save\ncommand terminated with exit code 1":                                               "",
		"$ iptables-save | sudo tee rules >/dev/null\n":                                                      "",
		"$ iptables-save &>>rules\n":                                                                         "",
		"$ iptables-save | sort\n*filter\n-A INPUT -j ACCEPT\n-A INPUT -j DROP\n:INPUT ACCEPT [0:0]\nCOMMIT": "",
		"$ iptables-save -ct nat\n" + markedRules:                                                            "",
		"$ iptables-save --table=nat\n" + markedRules:                                                        "",
		"$ iptables-save -tnat\n" + markedRules:                                                              "",
		"$ iptables-save > rules\n":                                                                          "",
		"$ iptables-save -t filter\n" + markedRules:                                                          "",
		"$ iptables-save | grep -v KUBE\n" + markedRules:                                                     "",
		"$ iptables-save\n" + strings.TrimSuffix(markedRules, "COMMIT\n"):                                    "",
		"$ nft -a list ruleset\ntable ip a { # handle 1\n}\nXT target MASQUERADE not found":                  "nft@2",
		"$ nft list ruleset\ntable ip a {\n\tchain b {\n\t}":                                                 "",
		"$ nft list table ip a\ntable ip a {\n}":                                                             "",
		"$ nft list ruleset\nOperation not permitted (you must be root)":                                     "",
		"$ ipset save\ncreate a hash:ip\nadd a 10.1.0.1":                                                     "ipset@2",
		"$ ipset save\nipset v7.17: Kernel error received: Operation not permitted":                          "",
		"$ ipvsadm -Ln\nIP Virtual Server version 1.2.1\nTCP  10.96.0.1:443 rr\n  -> 192.0.2.1:6443":         "ipvs@2",
		"$ ipvsadm -L\nIP Virtual Server version 1.2.1\nTCP  a.test:https rr":                                "",
		"$ cat /proc/net/ip_vs\n/bin/cat: /proc/net/ip_vs: No such file or directory":                        "ipvs@1",
	}
)

func TestRulesets(t *testing.T) {
	for text, want := range rulesetCases {
		stack := readText(text).Host("").Stack
		var got []string
		for _, tool := range slices.Sorted(maps.Keys(stack.Rulesets)) {
			got = append(got, fmt.Sprintf("%s@%d", tool, stack.Rulesets[tool].Source.Line))
		}
		if strings.Join(got, " ") != want || stack.Growth.Rules != nil {
			t.Errorf("%s\ngot %q and growth %v, want %q", text, got, stack.Growth.Rules, want)
		}
	}
}

func TestASecondDumpShowsGrowth(t *testing.T) {
	const command, header = "$ iptables-save -c\n", "iptables-save v1.8.9 (nf_tables)"
	growth := readText(command + filterTable(header, 1) + command + filterTable(header, 4)).Host("").Stack.Growth
	if got := brief(growth); got != "{rules:{iptables-nft:{ filter INPUT -A INPUT -j DROP:3}}}" {
		t.Error(got)
	}
}

func TestWhatIsAChange(t *testing.T) {
	for want, commands := range [][]string{
		{"sed -n 1p a", "nft list ruleset", "iptables -S", "iptables -L -nv", "iptables -C INPUT -i e0 -j DROP", "ip route", "sysctl -a", "ethtool -k e0", "ufw status", "firewall-cmd --list-all", "helm list -A"},
		{
			"sed -i.bak s/a/b/ a", "nft add rule ip a b drop", "nft -f a", "iptables -t nat -A X -j Y", "ip6tables-legacy -F", "iptables-restore a", "ip route del 10.1.0.0/24",
			"sysctl -w net.a=1", "ethtool -K e0 tx off", "firewall-cmd --add-port=1/udp", "bridge fdb del a", "conntrack -F", "sudo sh -c 'ipset flush'",
		},
	} {
		for _, command := range commands {
			if got := len(readText("$ " + command).Changes); got != want {
				t.Errorf("%s: %d changes", command, got)
			}
		}
	}
}

func TestResolverInAPod(t *testing.T) {
	facts := readText("me@box:~$ kubectl exec -n a b -- sh -c 'cat /etc/resolv.conf'\n# host entries follow\nsearch x\nsearch a.svc. svc\nnameserver 10.96.0.10\noptions edns0 ndots:5\n")
	pod := evidence.Ref{Kind: evidence.KindPod, Namespace: "a", Name: "b"}
	if got := brief(facts.Host(pod.Subject()).Resolver); got != "{servers:[10.96.0.10],search:[a.svc,svc],dots:5}" {
		t.Error(got)
	}
}

func BenchmarkLargeDump(b *testing.B) {
	rule := `[0:0] -A KUBE-SERVICES -d 10.96.0.1/32 -p tcp -m comment --comment "a/b -> c" -m tcp --dport 443 -j KUBE-SVC-A` + "\n"
	text := "root@n1:~# iptables-nft-save -c\n*nat\n" + strings.Repeat(rule, 10<<20/len(rule)) + "COMMIT\n"
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if len(readText(text).Host("n1").Stack.Rulesets) != 1 {
			b.Fatal("not read")
		}
	}
}
