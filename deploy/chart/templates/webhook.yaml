{{- if .Values.webhook.enabled }}
{{- $name := include "kubestow.name" . }}
{{- $chosen := .Values.webhook.namespaceSelector | default dict }}
# Kubestow fills this with its certificate, and the configuration below with the caBundle.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubestow.labels" . | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}-webhook
  labels: {{- include "kubestow.labels" . | nindent 4 }}
webhooks:
  - name: scheduler-name.kubestow.io
    admissionReviewVersions: [v1]
    sideEffects: None
    # While Kubestow is away, pods go to kube-scheduler.
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      {{- with .Values.webhook.url }}
      url: {{ quote . }}
      {{- else }}
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /mutate}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {{ toJson ($chosen.matchLabels | default dict) }}
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ list "kube-system" .Release.Namespace | uniq | toJson }}
        {{- range $chosen.matchExpressions }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
