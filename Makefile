# build, image, run, ensemble and test need only Go. The other targets fetch their tools into .cache/, by pinned version.

ETCD_VERSION := 3.4.16
GOLANGCI_LINT_VERSION := v2.15.0
GOVULNCHECK_VERSION := v1.11.0
HELM_VERSION := 4.2.0
KUBERNETES_VERSION := 1.34.3
NFPM_VERSION := v2.47.0
RELEASE_COMMIT := 389d18c
RUFF_VERSION := 0.17.8
FUZZTIME ?= 10s
FIRST ?= 1
SEEDS ?= 10000
SOAKTIME ?= 10m
SOAKSEED ?= 0
STEADYTIME ?= 10m
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE_ARCHS ?= amd64 arm64
IMAGE_ARCHIVE ?= $(DIST)/zabkeeper-image.tar

GOLANGCI_LINT := .cache/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
NFPM := .cache/nfpm-$(NFPM_VERSION)/nfpm
RUFF := .cache/ruff-$(RUFF_VERSION)/bin/ruff
JARS := .cache/jars/fetched
VENV := .cache/venv/fetched
RELEASE := .cache/release/$(RELEASE_COMMIT)
CLIENTS := .cache/clients/java34/fetched .cache/clients/node/fetched
APPS := .cache/apps/bookkeeper/fetched .cache/apps/kafka/fetched .cache/apps/solr/fetched
CLICKHOUSE := .cache/clickhouse/fetched
CLICKHOUSE_LTS := .cache/clickhouse-lts/fetched
KUBERNETES := .cache/kubernetes/fetched-$(KUBERNETES_VERSION)-$(HELM_VERSION)-$(ETCD_VERSION)

# $(call need,program,package) fails with a hint when a program is missing.
need = @command -v $(1) >/dev/null || { echo "$(1) is missing: install it (on Debian, apt-get install $(2))" >&2; exit 1; }

.PHONY: build dist image image-push run ensemble test lint tools conformance apps clickhouse kubernetes soak steady sim mutants bench scale fuzz vuln
.DELETE_ON_ERROR:

build:
	CGO_ENABLED=0 go build -trimpath -o bin/zabkeeper ./cmd/zabkeeper

dist: $(NFPM)
	configs/package/dist.sh $(NFPM) "$(DIST)" $(PLATFORMS)

# The container image, as an OCI archive. configs/image is a Go module of its own.
image:
	go run -C configs/image . build "$(CURDIR)" "$(abspath $(IMAGE_ARCHIVE))" $(IMAGE_ARCHS)

# IMAGE=registry.example.com/zabkeeper[:tag] says where to.
image-push: image
	go run -C configs/image . push "$(abspath $(IMAGE_ARCHIVE))" "$(IMAGE)"

run: build
	exec bin/zabkeeper serve

ensemble: build
	@exec configs/ensemble.sh

# Go turns cgo off when it finds no C compiler, and the race detector needs cgo.
# The tests' client go-zookeeper has a race of its own as it connects, which they cannot always avoid, so its code is not watched.
# Several packages mostly wait for timers, so four run at once even on two cores. `make lint` runs go vet.
# The simulator plays a whole ensemble on one goroutine, where the race detector would only slow it down.
test:
	@if [ "$$(go env CGO_ENABLED)" = 1 ]; then race="-race -gcflags=github.com/go-zookeeper/zk=-race=false"; \
	elif [ -n "$$CI" ]; then echo "CI must run the race detector: install a C compiler" >&2; exit 1; \
	else race=; echo "No C compiler, so the tests run without the race detector."; fi; \
	packages=$$(go list ./... | grep -v '/server/internal/sim$$'); \
	echo "go test $$race"; go test $$race -p 4 -vet=off $$packages
	go test -vet=off ./server/internal/sim

# A tag only ever adds files, so one pass with both tags covers everything.
lint: $(GOLANGCI_LINT) $(RUFF)
	$(call need,shellcheck,shellcheck)
	go vet -tags conformance,apps ./...
	GOOS=darwin GOARCH=arm64 go vet ./cmd/...
	$(GOLANGCI_LINT) run
	cd configs/image && "$(CURDIR)/$(GOLANGCI_LINT)" run
	git ls-files -z --cached --others --exclude-standard .ci/run '*.sh' | xargs -0 shellcheck
	$(RUFF) check
	$(RUFF) format --check

tools: $(JARS) $(VENV) $(CLIENTS) $(RELEASE)

# This runs only the packages that have tests behind the tag, one package at a time. `make test` runs the others.
conformance: build tools $(NFPM)
	@[ "$$(id -u)" = 0 ] || echo "Not root, so the .deb and the .rpm cannot be installed and tested."
	go test -tags conformance -count=1 -timeout 20m -p 1 $(TESTFLAGS) \
		$$(grep -rl --include='*_test.go' '^//go:build conformance' ./conformance | sed 's|/[^/]*$$||' | sort -u)

# Kafka, Solr and BookKeeper, each through a failover.
apps: build $(JARS) $(APPS)
	go test -tags apps ./conformance/apps -count=1 -timeout 30m -v $(TESTFLAGS)

# ClickHouse's own client on Keeper's extensions. It needs Linux on x86-64.
clickhouse: build $(JARS) $(CLICKHOUSE) $(CLICKHOUSE_LTS)
	go test -tags apps ./conformance/clickhouse -count=1 -timeout 20m -v $(TESTFLAGS)

# The chart and the image on a cluster with real kubelets, inside namespaces of its own. It needs root on Linux.
kubernetes: IMAGE_ARCHS = $(shell go env GOARCH)
kubernetes: build image $(JARS) $(KUBERNETES)
	go test -tags apps -p 1 ./conformance/image ./conformance/kubernetes -count=1 -timeout 60m -v $(TESTFLAGS)

# Real processes under faults. SOAKSEED=0 takes a random seed.
soak: build $(JARS)
	go test -tags conformance ./conformance/nemesis -run TestNemesis -count=1 -timeout 0 -v -soak $(SOAKTIME) -seed $(SOAKSEED) $(TESTFLAGS)

# Three members under full load, which must hold no election. STEADYFLAGS=-h lists the flags.
steady: build
	go run ./conformance/steady -time $(STEADYTIME) $(STEADYFLAGS)

# Seeded runs of whole ensembles. FIRST=n SEEDS=1 SIMFLAGS=-trace replays one.
sim:
	go test ./server/internal/sim -run TestSeeds -count=1 -timeout 0 -v -args -first $(FIRST) -seeds $(SEEDS) $(SIMFLAGS)

# Deliberate bugs that the tests must catch. MUTANTS="name ..." runs only those.
mutants:
	go run ./conformance/mutants $(MUTANTS)

# BENCHFLAGS=-h lists the flags of bench and scale.
bench: build $(JARS)
	go run ./conformance/bench $(BENCHFLAGS)

scale: build $(JARS)
	go run ./conformance/bench -scale $(BENCHFLAGS)

# go test fuzzes one target of one package at a time.
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' --exclude-dir=.cache '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' "$$file"); do \
			(set -x; go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "$${file%/*}"); \
		done; \
	done

vuln:
	go run golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION) ./...
	go run -C configs/image golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION) ./...

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(NFPM):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# The last release, from which the tests upgrade. It is built from this repository's history.
$(RELEASE):
	rm -rf $(@D)
	mkdir -p $(@D)/source
	git archive --output $(@D)/source.tar $(RELEASE_COMMIT)
	tar -xf $(@D)/source.tar -C $(@D)/source
	CGO_ENABLED=0 go build -C $(@D)/source -trimpath -buildvcs=false -o ../zabkeeper ./cmd/zabkeeper
	rm -rf $(@D)/source $(@D)/source.tar
	touch $@

$(RUFF):
	$(call need,python3,python3-venv)
	python3 -m venv .cache/ruff-$(RUFF_VERSION)
	$(@D)/pip install --quiet --disable-pip-version-check ruff==$(RUFF_VERSION)

# Copies the jars that the rule's pom.xml names, and those that they need, beside its target.
define fetch-jars
$(call need,mvn,maven)
rm -rf $(@D)
mvn --batch-mode --quiet --file $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
	-DincludeScope=runtime -DoutputDirectory="$(CURDIR)/$(@D)"
touch $@
endef

$(JARS): conformance/tools/pom.xml
	$(fetch-jars)

# Each application and client has a class path of its own.
.cache/%/fetched: conformance/%/pom.xml
	$(fetch-jars)

.cache/%/fetched: conformance/%/package.json conformance/%/package-lock.json
	$(call need,npm,npm)
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund --no-update-notifier
	touch $@

$(VENV): conformance/tools/requirements.txt
	$(call need,python3,python3-venv)
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

# The engine's extension module needs none of the packages that chdb-core asks for.
$(CLICKHOUSE): conformance/clickhouse/requirements.txt
	$(call need,python3,python3-venv)
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --requirement $<
	touch $@

$(CLICKHOUSE_LTS): conformance/clickhouse/requirements-lts.txt $(CLICKHOUSE)
	rm -rf $(@D)
	$(dir $(CLICKHOUSE))bin/python -m pip install --quiet --disable-pip-version-check --no-deps --target $(@D) --requirement $<
	touch $@

$(KUBERNETES):
	@command -v micromamba >/dev/null || { echo "micromamba is missing: install it (see mamba.readthedocs.io) to fetch Kubernetes and Helm from conda-forge" >&2; exit 1; }
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge \
		$(foreach part,server node client,kubernetes-$(part)==$(KUBERNETES_VERSION)) kubernetes-helm==$(HELM_VERSION) etcd==$(ETCD_VERSION)
	touch $@
