# The defaults give a healthy release. Each other value is a way to break it.
image: busybox:1.35
selects: ""
password: none
sidecar: false
hook: {enabled: true, command: "", serviceAccount: default}
