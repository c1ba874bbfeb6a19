# A kind cluster with a running operator, made from nothing. See README.md.

KREG ?= kreg
CLUSTER ?= fake-operator
# The operator's versions, oldest first, and the one to install.
VERSIONS ?= 0.1.0,0.2.0
VERSION ?= 0.1.0
# Further flags for `kreg fake-operator create`, such as --crash 0.2.0.
OPERATOR_FLAGS ?=
# The OLM to install and use: v0 or v1, with @VERSION if you like. Empty means no OLM.
OLM ?=

PORT := $(or $(KREG_HOST_PORT),5001)
CONTEXT := kind-$(CLUSTER)
KUBECTL := kubectl --context '$(CONTEXT)'
NAME := fake-operator

.PHONY: kind-bootstrap-cluster-dev cluster operator deploy kind-delete-cluster
.NOTPARALLEL:

kind-bootstrap-cluster-dev: cluster deploy

cluster:
	$(KREG) cluster create --name '$(CLUSTER)' $(if $(OLM),--olm '$(OLM)')

operator:
	$(KREG) fake-operator create --quiet --name $(NAME) --versions '$(VERSIONS)' $(OPERATOR_FLAGS)

deploy: operator
ifneq ($(OLM),)
	$(KREG) catalog apply localhost:$(PORT)/$(NAME)-catalog --context '$(CONTEXT)' --subscribe $(NAME) --version '$(VERSION)'
else
	$(KREG) bundle convert 'localhost:$(PORT)/$(NAME)-bundle:v$(VERSION)' --namespace $(NAME) | $(KUBECTL) apply --server-side -f -
	$(KUBECTL) --namespace $(NAME) rollout status deployment/$(NAME) --timeout 2m
endif
	$(KUBECTL) --namespace $(NAME) apply -f widget.yaml
	$(KUBECTL) --namespace $(NAME) wait -f widget.yaml --for 'jsonpath={.status.operatorVersion}=$(VERSION)' --timeout 1m

kind-delete-cluster:
	$(KREG) cluster delete --name '$(CLUSTER)'
