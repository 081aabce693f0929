{{- define "kubestow.name" -}}
{{- ternary .Release.Name (printf "%s-kubestow" .Release.Name) (contains "kubestow" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "kubestow.selector" -}}
app.kubernetes.io/name: kubestow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "kubestow.labels" -}}
{{ include "kubestow.selector" . }}
app.kubernetes.io/version: {{ .Chart.Version | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "kubestow.metadata" -}}
name: {{ include "kubestow.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "kubestow.labels" . | nindent 2 }}
{{- end -}}

{{- define "kubestow.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.Version }}
{{- end -}}

{{- /* Empty unless it is on. An upgrade with --reuse-values may bring no such value. */}}
{{- define "kubestow.shadow" -}}
{{ if (.Values.shadow).enabled }}true{{ end }}
{{- end -}}

{{- /* As YAML, with the defaults that an upgrade with --reuse-values does not bring. Empty for another cloud. */}}
{{- define "kubestow.clusterApi" -}}
{{- if eq .Values.cloud "cluster-api" -}}
{{- if include "kubestow.shadow" . -}}
{{- fail "Shadow mode cannot price the nodes of MachineDeployments, so it does not work with cloud: cluster-api." -}}
{{- end -}}
{{- if or (.Values.catalog).csv (.Values.catalog).configMap -}}
{{- fail "cloud: cluster-api takes no catalog. Give each MachineDeployment the annotation kubestow.io/price." -}}
{{- end -}}
{{- $given := .Values.clusterApi | default dict -}}
{{- $_ := required "cloud: cluster-api needs clusterApi.clusterName" $given.clusterName -}}
{{- merge (deepCopy $given) (dict "namespace" "default" "kubeconfigKey" "kubeconfig") | toYaml -}}
{{- end -}}
{{- end -}}

{{- /* The controller's own default, so that `kubestow doctor` looks at the same lease. */}}
{{- define "kubestow.lease" -}}
{{ ternary "kubestow" (print "kubestow-" .Values.schedulerName) (eq .Values.schedulerName "kubestow") }}
{{- end -}}
