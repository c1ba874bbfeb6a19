# kreg's targets for a kubebuilder project. Copy this beside the Makefile, and add
# `include kreg.mk` at the Makefile's end. It uses the Makefile's IMG, KIND_CLUSTER,
# docker-build and deploy.

KREG ?= kreg
KIND_CLUSTER ?= kind
# Flags for `kreg cluster create`, such as --workers 2.
KREG_CLUSTER_FLAGS ?=

.PHONY: kreg-cluster kreg-load kreg-deploy kreg-lock kreg-offline kreg-clean

##@ kreg

kreg-cluster: ## Start the registry and a kind cluster that pulls through it.
	$(KREG) cluster create --name '$(KIND_CLUSTER)' --wait 5m $(KREG_CLUSTER_FLAGS)

kreg-load: docker-build ## Build IMG and put it where pods find it by that name.
	$(KREG) load '$(IMG)'

# deploy uses kubectl's current context, which kreg-cluster must have set by then.
# It gets IMG with its digest, so that a new build changes the Deployment.
kreg-deploy: kreg-cluster ## Create the cluster, then load and deploy the operator.
	$(MAKE) docker-build
	image=$$($(KREG) load '$(IMG)') && $(MAKE) deploy IMG="$$image"

kreg-lock: ## Pin the images that the last run pulled, in kreg.lock.
	$(KREG) lock

kreg-offline: ## Store the images of the committed kreg.lock, and refuse all others from now on.
	$(KREG) pull
	$(KREG) up --offline
	$(KREG) report --reset

kreg-clean: ## Delete the cluster. The registry keeps its images.
	$(KREG) cluster delete --name '$(KIND_CLUSTER)'
