# Shows all that Helm was given, so that any difference in its arguments shows too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: inputs
data:
  values: {{ toJson .Values | quote }}
  kubeVersion: {{ .Capabilities.KubeVersion.Version }}
  hasWidgets: {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" | quote }}
  hasJobs: {{ .Capabilities.APIVersions.Has "batch/v1/Job" | quote }}
