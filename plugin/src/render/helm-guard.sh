#!/bin/sh
# Stands between Kustomize and Helm, because a kustomization can make Helm run a program:
# with a `releaseName` that reads as a flag, or with plugins and credential helpers in `configHome`.
for argument; do
  case $argument in
    --api-versions | --debug | --devel | --generate-name | --include-crds | --kube-version) ;;
    --name-template | --namespace | --no-hooks | --repo | --short | --skip-tests) ;;
    --untar | --untardir | --version | -c | -f) ;;
    -*) printf '`%s` in `helmCharts` would be a flag to Helm\n' "$argument" >&2 && exit 1 ;;
  esac
done
export HELM_PLUGINS="${0%/*}/none" HELM_REGISTRY_CONFIG="${0%/*}/none" DOCKER_CONFIG="${0%/*}" KUBECONFIG=/dev/null
exec "$DIGESTPIN_HELM" "$@"
