variants:
  - name: default
    dependsOn: [cozystack.networking]
    components:
      - name: metallb
        chart: {repository: "https://metallb.github.io/metallb", name: metallb, version: 0.16.1}
        install: {namespace: cozy-metallb, privileged: true}
        valuesKey: metallb
        values:
          metallb:
            # ARP and plain BGP need no FRR on every node.
            frrk8s: {enabled: false}
            {{- if eq .Values._cluster.workers "none" }}
            controller: { {{ include "platform.tolerations" . }} }
            {{- end }}
      {{- with .Values.metallb.addresses }}
      - name: metallb-addresses
        path: system/metallb-addresses
        install: {namespace: cozy-metallb, dependsOn: [metallb]}
        values:
          addresses: {{ toJson . }}
      {{- end }}
