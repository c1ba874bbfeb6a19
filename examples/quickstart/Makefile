.PHONY: image

image: ## Build hello:dev into the engine, as any project builds its image
	CGO_ENABLED=0 GOOS=linux go build -o hello .
	docker build --tag hello:dev .
