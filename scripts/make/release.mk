GORELEASER ?= goreleaser

.PHONY: release-snapshot release

release-snapshot: ## Build the release archives into dist/, and publish nothing
	$(GORELEASER) release --snapshot --clean

release: ## Build the archives of the checked-out tag, and upload them as a draft release
	$(GORELEASER) release --clean

IMAGE ?= kreg:dev
IMAGE_ARCH ?= $(shell $(GO) env GOARCH)

.PHONY: image

image: ## Build the container image of a CI service, as IMAGE
	CGO_ENABLED=0 GOOS=linux GOARCH='$(IMAGE_ARCH)' $(GO) build -trimpath -ldflags='-s -w' -o bin/linux/kreg .
	docker build --platform 'linux/$(IMAGE_ARCH)' --tag '$(IMAGE)' .
