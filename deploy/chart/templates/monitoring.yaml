{{- define "kubestow.monitoringMetadata" -}}
{{ include "kubestow.metadata" . }}
{{- with .Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "kubestow.monitoringMetadata" . | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "kubestow.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: 30s}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "kubestow.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubestow.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubestow.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  kubestow.json: {{ .Files.Get "files/monitoring/dashboard.json" | quote }}
{{- end }}
