module github.com/lasthop/lasthop

go 1.26.0

require (
	github.com/pelletier/go-toml/v2 v2.4.3
	go.yaml.in/yaml/v3 v3.0.6
	golang.org/x/text v0.40.0
	mvdan.cc/sh/v3 v3.14.1
)
