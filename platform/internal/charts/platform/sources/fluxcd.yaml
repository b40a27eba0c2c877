variants:
  - name: default
    dependsOn: [cozystack.networking]
    components:
      - name: fluxcd
        chart: {repository: "https://fluxcd-community.github.io/helm-charts", name: flux2, version: 2.18.3}
        install: {namespace: cozy-fluxcd}
        valuesKey: flux2
        values:
          flux2:
            # The controllers apply nothing with rights of their own, and follow no reference out of a namespace.
            multitenancy: {enabled: true, privileged: false, defaultServiceAccount: cozystack-reconciler}
            # Were they deleted, a Flux that came back would finalize every HelmRelease, and so uninstall it.
            crds:
              annotations: {helm.sh/resource-policy: keep}
            kustomizeController:
              container: {additionalArgs: [--no-remote-bases=true]}
            {{- if eq .Values._cluster.workers "none" }}
              {{ include "platform.tolerations" . }}
            sourceController: { {{ include "platform.tolerations" . }} }
            helmController: { {{ include "platform.tolerations" . }} }
            cli: { {{ include "platform.tolerations" . }} }
            {{- end }}
            imageAutomationController: {create: false}
            imageReflectionController: {create: false}
            notificationController: {create: false}
