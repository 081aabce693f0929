{{- $served := list .Values.schedulerName }}
{{- range .Values.config.profiles }}
{{- $served = append $served (.schedulerName | default $.Values.schedulerName) }}
{{- end }}
{{- if has "default-scheduler" $served }}
{{- fail "The chart cannot serve default-scheduler: its own pods would then depend on it. Use webhook.enabled, or the static pod." }}
{{- end }}
{{- $shadow := include "kubestow.shadow" . }}
{{- if and $shadow .Values.webhook.enabled }}
{{- fail "In shadow mode nothing would bind the pods that the webhook takes over. Turn webhook.enabled off." }}
{{- end }}
{{- $clusterApi := include "kubestow.clusterApi" . | fromYaml }}
{{- $files := dict }}
{{- with .Values.config }}{{ $_ := set $files "config.yaml" (toYaml .) }}{{ end }}
{{- $catalog := .Values.catalog | default dict }}
{{- if and $catalog.csv $catalog.configMap }}
{{- fail "Set either catalog.csv or catalog.configMap, not both." }}
{{- end }}
{{- with $catalog.csv }}{{ $_ := set $files "catalog.csv" . }}{{ end }}
{{- if and $shadow (.Values.shadow).manifests }}
{{- $_ := set $files "manifests.yaml" (toYaml (dict "apiVersion" "v1" "kind" "List" "items" .Values.shadow.manifests)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kubestow.metadata" . | nindent 2 }}
spec:
  replicas: {{ if $shadow }}{{ min .Values.replicas 1 }}{{ else }}{{ .Values.replicas }}{{ end }}
  strategy:
    # Without a surge, an upgrade needs no spare node.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "kubestow.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kubestow.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml $files | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "kubestow.name" . }}
      schedulerName: default-scheduler
      {{- /* A shadow must not preempt the pods that it watches. */}}
      {{- if not $shadow }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- end }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubestow.io/nodepool, operator: DoesNotExist}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels: {{- include "kubestow.selector" $ | nindent 20 }}
            {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kubestow
          image: {{ include "kubestow.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [kubestow]
          args:
            - run
            - --cloud={{ .Values.cloud }}
            - --scheduler-name={{ .Values.schedulerName }}
            - {{ printf "--listen=%s:%d" .Values.listen.address (int .Values.listen.port) | quote }}
            - --secure-port={{ .Values.listen.securePort }}
            {{- with .Values.listen.address }}
            - {{ print "--bind-address=" (trimAll "[]" .) | quote }}
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            {{- if $shadow }}
            - --shadow
            {{- else }}
            - --leader-elect-resource-namespace=kube-system
            - --leader-elect-resource-name={{ include "kubestow.lease" . }}
            {{- end }}
            {{- if hasKey $files "manifests.yaml" }}
            - --filename=/etc/kubestow/manifests.yaml
            {{- end }}
            {{- if not .Values.serveOtherSchedulers }}
            - --no-serve-other-schedulers
            {{- end }}
            {{- if .Values.config }}
            - --config=/etc/kubestow/config.yaml
            {{- end }}
            {{- if $catalog.csv }}
            - --catalog=/etc/kubestow/catalog.csv
            {{- else if $catalog.configMap }}
            - --catalog=/etc/kubestow-catalog/catalog.csv
            {{- end }}
            {{- if eq .Values.cloud "aws" }}
            {{- if not $shadow }}
            - {{ print "--cluster-name=" (required "cloud: aws needs aws.clusterName" .Values.aws.clusterName) | quote }}
            {{- end }}
            {{- with .Values.aws.region }}
            - {{ print "--region=" . | quote }}
            {{- end }}
            {{- with .Values.aws.interruptionQueue }}
            - {{ print "--interruption-queue=" . | quote }}
            {{- end }}
            {{- end }}
            {{- with $clusterApi }}
            - {{ print "--cluster-name=" .clusterName | quote }}
            - {{ print "--cluster-namespace=" .namespace | quote }}
            {{- if .kubeconfigSecret }}
            - --management-kubeconfig=/etc/kubestow-management/kubeconfig
            {{- end }}
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - {{ printf "--webhook-listen=%s:%d" .Values.listen.address (int .Values.webhook.port) | quote }}
            - --webhook={{ .Release.Namespace }}/{{ include "kubestow.name" . }}-webhook
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.listen.port }}}
            - {name: https, containerPort: {{ .Values.listen.securePort }}}
            {{- if .Values.webhook.enabled }}
            - {name: webhook, containerPort: {{ .Values.webhook.port }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- if or $files $catalog.configMap $clusterApi.kubeconfigSecret }}
          volumeMounts:
            {{- if $files }}
            - {name: config, mountPath: /etc/kubestow, readOnly: true}
            {{- end }}
            {{- if $catalog.configMap }}
            - {name: catalog, mountPath: /etc/kubestow-catalog, readOnly: true}
            {{- end }}
            {{- if $clusterApi.kubeconfigSecret }}
            - {name: management, mountPath: /etc/kubestow-management, readOnly: true}
            {{- end }}
      volumes:
        {{- with $clusterApi.kubeconfigSecret }}
        - name: management
          secret:
            secretName: {{ quote . }}
            defaultMode: 288  # 0440
            items: [{key: {{ quote $clusterApi.kubeconfigKey }}, path: kubeconfig}]
        {{- end }}
        {{- if $files }}
        - name: config
          configMap: {name: {{ include "kubestow.name" . }}}
        {{- end }}
        {{- with $catalog.configMap }}
        - name: catalog
          configMap:
            name: {{ quote . }}
            items: [{key: {{ $catalog.key | default "catalog.csv" | quote }}, path: catalog.csv}]
        {{- end }}
          {{- end }}
{{- if $files }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubestow.metadata" . | nindent 2 }}
data: {{ toJson $files }}
{{- end }}
