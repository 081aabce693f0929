{{- if .Values.topologyAgent.enabled }}
{{- $files := list "agent" }}
{{- if .Values.topologyAgent.installCrd }}{{ $files = prepend $files "crd" }}{{ end }}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}{{ $files = append $files "policy" }}{{ end }}
{{- range $files }}
{{- range $.Files.Get (printf "files/topology-agent/%s.yaml" .) | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "DaemonSet" }}
{{- $pod := $object.spec.template.spec }}
{{- $_ := set (first $pod.containers) "image" (include "kubestow.image" $) }}
{{- $_ := set (first $pod.containers) "imagePullPolicy" $.Values.image.pullPolicy }}
{{- range $.Values.image.pullSecrets }}
{{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- range $pod.volumes }}
{{- if eq .name "kubelet-config" }}{{ $_ := set . "hostPath" $.Values.topologyAgent.kubeletConfig }}{{ end }}
{{- end }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
