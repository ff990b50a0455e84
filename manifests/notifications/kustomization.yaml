# Argo CD's stock triggers fire once a revision, so they miss image updates. These fire on an
# automated sync of the revision and source that were already deployed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: triggers.yaml
