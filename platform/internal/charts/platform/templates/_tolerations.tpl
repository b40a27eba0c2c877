{{- /* For the pods of a rack with no worker. With one, they stay away from the cluster's keys. */}}
{{- define "platform.tolerations" -}}
tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]
{{- end }}
