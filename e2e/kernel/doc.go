// Package kernel compares the model of a host's network stack with the running Linux kernel.
//
// Its tests need root, ip, nft and iptables, and skip without them. They need no cluster: they work in network
// namespaces of their own, which have no name and no way out, and end with the process.
package kernel
