{{- $name := include "kubestow.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kubestow.metadata" . | nindent 2 }}
  {{- $annotations := deepCopy .Values.serviceAccount.annotations }}
  {{- with .Values.aws.roleArn }}{{ $_ := set $annotations "eks.amazonaws.com/role-arn" . }}{{ end }}
  annotations: {{ toJson $annotations }}

{{- $features := list "SCHEDULING" "GANGS" "TOKEN_REVIEW" }}
{{- if .Values.config }}{{ $features = append $features "NODE_LOAD" }}{{ end }}
{{- if ne .Values.cloud "none" }}{{ $features = concat $features (list "AUTOSCALING" "STATE" "ROOM" "MIGRATION" (upper .Values.cloud)) }}{{ end }}
{{- if .Values.migrateFromKarpenter }}{{ $features = append $features "FROM_KARPENTER" }}{{ end }}

{{- /* The rules by namespace, where * stands for the cluster. */}}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $own := list (merge (dict "verbs" (list "create")) $leases) (merge (dict "verbs" (list "get" "update") "resourceNames" (list (include "kubestow.lease" .))) $leases) }}
{{- $rules := dict "*" list "kube-system" $own }}
{{- if include "kubestow.shadow" . }}
{{- $features = list "RECORDING" "RECORDING_OPTIONAL" "SHADOW_STATE" "TOKEN_REVIEW" }}
{{- $rules = dict }}
{{- end }}
{{- if .Values.webhook.enabled }}
{{- $itself := dict "resourceNames" (list (print $name "-webhook")) "verbs" (list "get" "update") }}
{{- $_ := set $rules .Release.Namespace (append (get $rules .Release.Namespace | default list) (merge (dict "apiGroups" (list "") "resources" (list "secrets")) $itself)) }}
{{- $_ := set $rules "*" (list (merge (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations")) $itself)) }}
{{- end }}
{{- $needs := .Files.Get "files/rules.yaml" | fromYaml }}
{{- range $features }}
{{- range $namespace, $more := index $needs . }}
{{- $_ := set $rules $namespace (concat (get $rules $namespace | default list) $more) }}
{{- end }}
{{- end }}

{{- /* A cluster that manages itself. With clonedKinds, a rule for all kinds becomes one for each of those. */}}
{{- $clusterApi := include "kubestow.clusterApi" . | fromYaml }}
{{- if and $clusterApi (not $clusterApi.kubeconfigSecret) }}
{{- range $scope, $more := index $needs "CLUSTER-API_MANAGEMENT" }}
{{- $granted := list }}
{{- range $rule := $more }}
{{- if $rule.resourceNames }}
{{- $granted = append $granted (set $rule "resourceNames" (list $clusterApi.clusterName)) }}
{{- else if not (and $clusterApi.clonedKinds (or (eq $scope "*") (has "*" $rule.resources))) }}
{{- $granted = append $granted $rule }}
{{- else }}
{{- range $clusterApi.clonedKinds }}
{{- $crd := splitn "." 2 . }}
{{- $templates := print (trimSuffix "s" $crd._0) "templates" }}
{{- if eq $scope "*" }}
{{- $granted = append $granted (merge (dict "resourceNames" (list (print $templates "." $crd._1))) $rule) }}
{{- else }}
{{- $granted = append $granted (dict "apiGroups" (list $crd._1) "resources" (list $crd._0) "verbs" $rule.verbs) }}
{{- $granted = append $granted (dict "apiGroups" (list $crd._1) "resources" (list $templates) "verbs" (list "get")) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- $namespace := replace "CLUSTER_NAMESPACE" $clusterApi.namespace $scope }}
{{- $_ := set $rules $namespace (concat (get $rules $namespace | default list) (uniq $granted)) }}
{{- end }}
{{- end }}

{{- range $namespace, $granted := $rules }}
{{- $kind := ternary "ClusterRole" "Role" (eq $namespace "*") }}
{{- range $object := list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ $name }}
  {{- if ne $namespace "*" }}
  namespace: {{ quote $namespace }}
  {{- end }}
  labels: {{- include "kubestow.labels" $ | nindent 4 }}
{{- if eq $object $kind }}
rules: {{- toYaml $granted | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
