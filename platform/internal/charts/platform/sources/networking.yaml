variant: {{ .Values.networking.variant | quote }}
variants:
  # Cozystack has the first for Talos, and the second for other systems. Here they are the same.
  {{- range list "cilium" "cilium-generic" }}
  - name: {{ . }}
    components:
      - name: cilium
        chart: {repository: "https://helm.cilium.io", name: cilium, version: 1.19.6}
        install: {namespace: cozy-cilium, privileged: true}
        valuesKey: cilium
        values:
          cilium:
            # The kubernetes Service may not answer until Cilium runs.
            k8sServiceHost: {{ $.Values._cluster.apiServerHost | quote }}
            k8sServicePort: {{ $.Values._cluster.apiServerPort | quote }}
            kubeProxyReplacement: {{ $.Values._cluster.noKubeProxy }}
            # Pods get addresses from the cluster's pod range, and not from Cilium's 10.0.0.0/8.
            ipam: {mode: kubernetes}
            # Each part reads its ConfigMap when it starts, so changed values must restart it.
            rollOutCiliumPods: true
            envoy: {rollOutPods: true}
            operator:
              rollOutPods: true
              # A second would never be scheduled on one machine.
              replicas: 1
            hubble:
              # Its certificates expire unless something renews them.
              enabled: false
              relay: {rollOutPods: true}
              ui: {rollOutPods: true}
  {{- end }}
  - name: bridge
    components:
      - name: bridge
        path: system/bridge
        install: {namespace: cozy-bridge, privileged: true}
  - name: noop
