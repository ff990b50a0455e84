apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: go
spec:
  goTemplate: true
  generators:
    - list:
        elements:
          - name: go
            odd: " it's \"100%\" \\d: # {a} $$"
            lines: "first: 1\nsecond:\n  - 'two'\n"
  template:
    metadata:
      name: '{{ .name }}'
      annotations:
        argocd-image-updater.argoproj.io/image-list: registry.example.com/acme/echo:~1.0
    spec:
      project: default
      destination:
        server: https://kubernetes.default.svc
        namespace: acme
      source:
        repoURL: https://git.example.com/acme.git
        targetRevision: main
        path: echo
        helm:
          parameters:
            - name: app
              value: $ARGOCD_APP_NAME-{{ .name }}
          valuesObject:
            whole: '{{ .odd }}' # a parameter with every awkward character
            mixed: "100% \"{{ index . \"odd\" }}\" {{ .lines }}"
            '{{ .name }}-key': [yes, 010, '010', 1e3]
            list:
              - '{{- if eq .name "go" }}{{ .odd }}{{ else }}other{{ end -}}'
              - nested: |
                  {{- $lines := .lines }}
                  outer:
                    {{- $lines | trim | nindent 2 }}
                  last: {{ .name }}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: plain
spec:
  generators:
    - list:
        elements:
          - name: plain
            odd: " it's \"100%\" \\d: # {a} $$"
            lines: "first: 1\nsecond:\n  - 'two'\n"
  template:
    metadata:
      name: '{{ name }}'
      annotations:
        argocd-image-updater.argoproj.io/image-list: registry.example.com/acme/echo:~1.0
    spec:
      project: default
      destination:
        server: https://kubernetes.default.svc
        namespace: acme
      source:
        repoURL: https://git.example.com/acme.git
        targetRevision: main
        path: echo
        helm:
          values: |
            # Helm's own expressions pass through.
            later: '{{ .Release.Name }}'
            name: {{name}}
            odd: |2-
              {{ odd }}
          parameters:
            - {name: quoted, value: "{{name}}'s", forceString: true}
