CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
export CRUCIBLE_PEERS ?= $(CACHE)/crucible-peers
export CGO_ENABLED := 0

STATICCHECK_VERSION := v0.8.2
STATICCHECK := $(CRUCIBLE_PEERS)/staticcheck-$(STATICCHECK_VERSION)/staticcheck
ALL_TAGS := interop,bench,soak

PREFIX ?= /usr/local

# Stamped into the binary when given on the command line. See docs/install.md.
VERSION :=
DEFAULT_URL :=
UPDATE_URL :=
stamp = $(if $(2),-X main.$(1)=$(subst ','\'',$(2)))
STAMPS = $(strip $(call stamp,version,$(VERSION:v%=%)) $(call stamp,defaultURL,$(DEFAULT_URL)) $(call stamp,updateURL,$(UPDATE_URL)))

# Most of the resident memory is the program's own pages. So only the code that works through
# much data is inlined, which makes the binary 600 KB smaller.
WAITS := crucible/... net/... crypto/tls crypto/x509/... crypto/ecdsa crypto/elliptic crypto/rsa math/big encoding/asn1 mime/... os/exec \
	vendor/golang.org/x/net/... vendor/golang.org/x/text/... vendor/golang.org/x/crypto/cryptobyte
WORKS := crucible/agent/internal/search crucible/agent/internal/tools/edit crucible/agent/tool/... crucible/agent/diff crucible/agent/proc \
	crucible/store/internal/...
INLINING := $(WAITS:%=-gcflags=%=-l) $(WORKS:%=-gcflags=%=)

# No path, time or repository state goes in, so that the same sources give the same bytes.
# Every client here speaks HTTP/1.1, so the tag leaves out 370 KB of HTTP/2.
BUILD = go build -tags nethttpomithttp2 -trimpath -buildvcs=false $(INLINING) -ldflags '-s -w -funcalign=8 $(STAMPS)'

PACK := go run -trimpath ./agent/internal/pack
export MAINTAINER := The Crucible project

TARGETS := linux-amd64 linux-arm64 linux-armv7 linux-386 linux-riscv64 darwin-amd64 darwin-arm64 freebsd-amd64

.PHONY: build install dist demo test lint peers interop race bench soak

# .share gets what is installed beside the binary. That comes from a build for this machine.
HOST := GOOS= GOARCH=
define BUILD_ALL
$(HOST) $(BUILD) -o crucible .
$(HOST) $(PACK) share ./crucible .share
$(if $(GOOS)$(GOARCH),$(BUILD) -o crucible .)
endef

build:
	$(BUILD_ALL)

crucible: go.mod $(shell find . -name '*.go' ! -name '*_test.go')
	$(BUILD_ALL)

# A build that is up to date is taken as it is, so that "sudo make install" needs no Go.
install: $(if $(STAMPS),build,$(if $(wildcard .share),crucible,build))
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 crucible "$(DESTDIR)$(PREFIX)/bin/crucible"
	for file in $$(cd .share && find . -type f); do \
		(umask 022 && mkdir -p "$(DESTDIR)$(PREFIX)/share/$${file%/*}") && \
		install -m 644 ".share/$$file" "$(DESTDIR)$(PREFIX)/share/$$file" || exit 1; \
	done

dist: export GOAMD64 := v1
dist: export GOARM64 := v8.0
dist: export GOARM := 7
dist: export GO386 := sse2
dist: export GORISCV64 := rva20u64
dist: build
	rm -rf .dist
	for target in $(TARGETS); do \
		arch=$${target#*-}; \
		GOOS=$${target%-*} GOARCH=$${arch%v7} $(BUILD) -o .dist/crucible-$$target . || exit 1; \
	done
	version=$$(./crucible --version); for arch in $(patsubst linux-%,%,$(filter linux-amd64 linux-arm64,$(TARGETS))); do \
		$(PACK) deb .share .dist/crucible-linux-$$arch .dist/crucible_$${version}_$$arch.deb $$version $$arch "$$MAINTAINER" || exit 1; \
	done
	$(PACK) notices >.dist/NOTICES
	cd .dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) crucible* NOTICES >SHA256SUMS

demo: build
	@go run ./agent/e2e/demo ./crucible

# Most black-box tests wait rather than compute, so more run at once than there are cores.
# The tag shares compiled packages with the binary under test, and make lint runs go vet.
test:
	go test -count=1 -tags nethttpomithttp2 -vet=off -p 4 -parallel 8 ./...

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
	.ci/isolate go test -count=1 -p 1 -timeout 60m -tags interop -run '^TestInterop' ./...
	.ci/isolate go test -count=1 -p 1 -run '^TestKill' ./agent/e2e/... -kills 200

race:
	CGO_ENABLED=1 go test -count=1 -parallel 8 -race ./...

bench: build
	CRUCIBLE_UNDER_TEST=$(CURDIR)/crucible go test -p 1 -tags bench -run '^$$' -bench . -benchtime 1x -timeout 30m ./agent/e2e/...

soak:
	go test -count=1 -p 1 -v -timeout 60m -tags soak -run '^TestSoak' ./agent/e2e/...
	go test -count=1 -timeout 60m -run '^TestNothingIsLost$$' ./store -seeds 1000
