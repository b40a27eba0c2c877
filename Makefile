# Nodes run the daemon's own binary, so it must be static.
export CGO_ENABLED := 0

# sudo leaves Go's usual place off the PATH.
export PATH := $(PATH):/usr/local/go/bin

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# with-tools runs a command with the real programs that it needs on PATH.
with-tools = tools=$$(go run -C deploy/lab . tools $(1)) && PATH="$$tools:$$PATH"

.PHONY: help build build-arm64 package generate test fuzz lint lab demo e2e accept bench clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "  make %-8s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/pilotlight
	go build -ldflags '-s -w -X main.stamp=$(VERSION)' -o bin/pilotlight ./cmd/pilotlight

package: ## Write a .deb and a tarball for amd64 and arm64 to dist/
	deploy/package/build $(VERSION)

generate: ## Rewrite the generated docs, and promise whatever names are new
	go run ./cmd/pilotlight schema >docs/rack.schema.json
	go test ./cmd/pilotlight -run 'Promised|Generated' -update

# The simulation and the test of the memory cap are not built with the race detector, and so then run apart.
test: ## Run the tests, with or without root; RACE=1 adds the race detector
	$(call with-tools,$(if $(shell command -v apt-get),ipmi_sim)) $(if $(RACE),CGO_ENABLED=1) go test -timeout 20m $(if $(RACE),-race) ./...
	$(if $(RACE),go test ./server -run UnderAMemoryCap)
	$(if $(RACE),go test ./server/simulation)
	go test -C deploy/lab ./...

# By default Go spends a minute on shrinking each new input, which leaves no time for the search.
fuzz: ## Run every fuzz target for FUZZTIME, by default 2m
	@git grep -o '^func Fuzz[[:alnum:]]*' -- '*_test.go' | sed 's|/[^/]*:func | |' | while read -r dir target; do \
		echo "== $$dir $$target"; go test ./$$dir -run '^$$' -fuzz "^$$target$$" -fuzztime $(or $(FUZZTIME),2m) -fuzzminimizetime 1s || exit; \
	done

lint: ## Run go vet, golangci-lint and actionlint
	go vet ./...
	go vet -C deploy/lab ./...
	$(call with-tools,golangci-lint) && golangci-lint run && cd deploy/lab && golangci-lint run
	$(call with-tools,actionlint) && actionlint .github/workflows/*.yaml

build-arm64:
	GOARCH=arm64 go build -ldflags '-s -w -X main.stamp=$(VERSION)' -o bin/pilotlight-linux-arm64 ./cmd/pilotlight

lab:
	go build -C deploy/lab -o ../../bin/lab .

demo: build lab ## Provision a virtual rack and leave it up (needs root)
	bin/lab demo --pilotlight bin/pilotlight

# Only the scenario "firmware" has arm64 machines, which need an agent of their own.
e2e: $(if $(filter firmware,$(or $(SCENARIO),firmware)),build-arm64)
e2e: $(if $(filter deb appliance,$(or $(SCENARIO),deb)),package)
e2e: build lab ## Run the lab's scenarios, or some with SCENARIO="vm cluster" (needs root)
	bin/lab e2e --pilotlight bin/pilotlight $(if $(SEED),--seed $(SEED)) $(SCENARIO)

# option passes a variable on as a flag, if make's own command line sets it: the environment may mean something else by it.
option = $(if $(and $($(2)),$(filter command line,$(origin $(2)))),--$(1) '$($(2))')

accept: build lab ## Boot the real Flatcar and Packages in QEMU, or BUNDLE=FILE, and print a report (needs root)
	bin/lab accept --pilotlight bin/pilotlight $(strip $(call option,bundle,BUNDLE) $(call option,upstream,UPSTREAM) \
		$(call option,channel,CHANNEL) $(call option,flatcar,FLATCAR) $(call option,kubernetes,KUBERNETES) \
		$(call option,machines,MACHINES) $(call option,accel,ACCEL) $(if $(HOLD),--hold))

bench: build lab ## Measure the daemon beside dnsmasq, Kea, nginx and bare kubeadm, or one row with BENCH=tftp (needs root)
	$(if $(filter write,$(or $(BENCH),write)),go test ./boot/extents -run '^$$' -bench Write -benchtime 3x -timeout 0)
	$(if $(filter-out write,$(or $(BENCH),all)),bin/lab bench --pilotlight bin/pilotlight $(filter-out write,$(BENCH)))

clean: ## Remove what was built, but not the lab's cache
	rm -rf bin dist
