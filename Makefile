CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
export CRUCIBLE_PEERS ?= $(CACHE)/crucible-peers
export CGO_ENABLED := 0

STATICCHECK_VERSION := v0.8.2
STATICCHECK := $(CRUCIBLE_PEERS)/staticcheck-$(STATICCHECK_VERSION)/staticcheck
ALL_TAGS := interop,bench,soak

.PHONY: build test lint peers interop race bench

build:
	go build -trimpath -ldflags '-s -w' -o crucible .

test:
	go test ./...

$(STATICCHECK):
	GOBIN=$(@D) go install honnef.co/go/tools/cmd/staticcheck@$(STATICCHECK_VERSION)

lint: $(STATICCHECK)
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	go build ./...
	go vet -tags $(ALL_TAGS) ./...
	$(STATICCHECK) -tags $(ALL_TAGS) ./...

peers:
	@for script in .ci/peers/*.sh; do $$script || exit 1; done
	go mod download

interop: peers
	.ci/isolate go test -count=1 -p 1 -timeout 30m -tags interop -run '^TestInterop' ./...

race:
	CGO_ENABLED=1 go test -race ./...

bench:
	go test -p 1 -tags bench -run '^$$' -bench . -benchtime 1x -timeout 30m ./agent/e2e
