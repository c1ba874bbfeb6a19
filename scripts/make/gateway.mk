.PHONY: bench-gateway

bench-gateway: build ## Measure kreg run's replay beside mitmproxy's; BENCH_GATEWAY_FLAGS=-h lists the options
	$(GO) run ./bench/gateway $(BENCH_GATEWAY_FLAGS)
