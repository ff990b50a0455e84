resources: [../base, settings.yaml]
images:
  - {name: web, newName: registry.example/web, newTag: "0"}
labels:
  - pairs: {team: overlay}
commonAnnotations: {owner: overlay}
patches:
  - target: {kind: Deployment}
    patch: "- {op: add, path: /spec/minReadySeconds, value: 1}"
