# Each source is rendered natively and through digestpin. Between them they use every field that
# Argo CD 3.4 has, except Jsonnet's and those that need a setting in argocd-cm.
detected-kustomization:
  path: overlay
helm-defaults:
  path: chart
  helm:
    valueFiles: [env/a.yaml]
    values: "inline: text"
helm-everything:
  path: chart
  helm:
    releaseName: other
    namespace: elsewhere
    kubeVersion: v1.30.4-eks.1
    apiVersions: [example.com/v1/Widget]
    valueFiles: [env/**/*.yaml, /shared-values.yaml, missing.yaml, env/$ARGOCD_APP_SOURCE_PATH.yaml]
    ignoreMissingValueFiles: true
    values: "replaced: true"
    valuesObject: {dropped: null, approved: null, text: "on", large: 12345678901, nested: {list: [1, a]}}
    parameters:
      - {name: number, value: "7"}
      - {name: string, value: "7", forceString: true}
      - {name: commas, value: 'a,b\,c'}
      - {name: list, value: "{a,b}"}
      - {name: 'dotted\.key', value: "$ARGOCD_APP_REVISION_SHORT ${ARGOCD_APP_NAMESPACE} $$HOME $HOME ${ $"}
    fileParameters: [{name: banner, path: files/banner.txt}]
    skipCrds: true
    skipTests: true
    skipSchemaValidation: true
    passCredentials: true
    version: v3
kustomize-everything:
  path: overlay
  kustomize:
    namePrefix: a-
    nameSuffix: -z
    namespace: elsewhere
    images: [web=registry.example/web:1]
    replicas: [{name: web, count: 3}]
    commonLabels: {team: $ARGOCD_APP_NAMESPACE}
    forceCommonLabels: true
    labelWithoutSelector: true
    labelIncludeTemplates: true
    commonAnnotations: {owner: "$ARGOCD_APP_REVISION: a, b"}
    forceCommonAnnotations: true
    commonAnnotationsEnvsubst: true
    patches:
      - target: {group: apps, version: v1, kind: Deployment}
        patch: "- {op: replace, path: /spec/minReadySeconds, value: 2}"
      - {target: {name: settings}, path: rename.yaml, options: {allowNameChange: true}}
    components: [../component, ../missing]
    ignoreMissingComponents: true
    kubeVersion: 1.30.4
    apiVersions: [example.com/v1/Widget]
kustomize-selectors:
  path: overlay
  kustomize:
    images: [web=registry.example/web:1]
    commonLabels: {tier: front}
    commonAnnotations: {literal: $ARGOCD_APP_REVISION}
detected-directory:
  path: directory
directory-filtered:
  path: directory
  directory:
    recurse: true
    include: "{*.json,*/*,values.yaml,marked.yaml}"
    exclude: skipped/*
