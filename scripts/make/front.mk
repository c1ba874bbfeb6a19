.PHONY: bench-front

bench-front: build ## Measure docker save and docker build under kreg run; BENCH_FRONT_FLAGS=-h lists the options
	$(GO) run ./bench/front $(BENCH_FRONT_FLAGS)
