apiVersion: v1
kind: ServiceAccount
metadata:
  name: widgets
  namespace: elsewhere
imagePullSecrets:
- name: pull
