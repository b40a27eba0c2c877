variants:
  - name: default
    dependsOn: [cozystack.networking]
    components:
      - name: cert-manager
        chart: {repository: "https://charts.jetstack.io", name: cert-manager, version: v1.20.3}
        install: {namespace: cozy-cert-manager}
        valuesKey: cert-manager
        values:
          cert-manager:
            crds: {enabled: true}
            global:
              leaderElection: {namespace: cozy-cert-manager}
            # A Job that only waits for the webhook, as the Package's Ready does.
            startupapicheck: {enabled: false}
            {{- if eq .Values._cluster.workers "none" }}
            {{ include "platform.tolerations" . }}
            webhook: { {{ include "platform.tolerations" . }} }
            cainjector: { {{ include "platform.tolerations" . }} }
            {{- end }}
