apiVersion: v1
kind: ServiceAccount
metadata:
  name: package-operator
  namespace: {{ .Release.Namespace | quote }}
---
# The operator creates roles and host-network pods for its charts, so a shorter
# list of rights would only look smaller.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pilotlight:package-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: package-operator
    namespace: {{ .Release.Namespace | quote }}
{{- with .Values.mirrorToken }}
---
# The appliance serves a chart that it fetched with a login only for this token.
apiVersion: v1
kind: Secret
metadata:
  name: package-operator-mirror
  namespace: {{ $.Release.Namespace | quote }}
data:
  token: {{ b64enc . | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: package-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: package-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: package-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: package-operator
    spec:
      serviceAccountName: package-operator
      priorityClassName: system-cluster-critical
      # It installs the pod network, so it cannot wait for one, or for a Ready node.
      hostNetwork: true
      # It must still leave a node that is cordoned or unreachable.
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists}
        - {key: node.cilium.io/agent-not-ready, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ .Values._cluster.image | quote }}
          imagePullPolicy: IfNotPresent
          args: [controller, operator]
          env:
            # The kubernetes Service does not answer until kube-proxy has written its rules.
            - name: KUBERNETES_SERVICE_HOST
              value: {{ .Values._cluster.apiServerHost | quote }}
            - name: KUBERNETES_SERVICE_PORT
              value: {{ .Values._cluster.apiServerPort | quote }}
            - name: PILOTLIGHT_CLUSTER
              value: {{ .Values._cluster | toJson | quote }}
            {{- if .Values.mirrorToken }}
            - name: PILOTLIGHT_MIRROR_TOKEN
              valueFrom:
                secretKeyRef: {name: package-operator-mirror, key: token}
            {{- end }}
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
