variant: {{ .Values.ingress.variant | quote }}
variants:
  - name: default
    dependsOn: [cozystack.networking]
    components:
      - name: ingress-nginx
        chart: {repository: "https://kubernetes.github.io/ingress-nginx", name: ingress-nginx, version: 4.15.1}
        install: {namespace: cozy-ingress-nginx}
        valuesKey: ingress-nginx
        values:
          ingress-nginx:
            controller:
              replicaCount: 2
              # A replica that is down serves nobody, and must not hold up a drain.
              unhealthyPodEvictionPolicy: AlwaysAllow
              {{- if eq .Values._cluster.workers "one" }}
              # Both replicas are on the only worker, which the chart's budget would never let drain.
              maxUnavailable: 100%
              {{- end }}
              {{- if eq .Values._cluster.workers "none" }}
              {{ include "platform.tolerations" . }}
              admissionWebhooks: {patch: { {{ include "platform.tolerations" . }} }}
              {{- end }}
              ingressClassResource: {default: true}
              {{- if .Values.publishing.proxyProtocol }}
              # With no use-forwarded-headers, so that a client cannot forge its address.
              config: {use-proxy-protocol: "true", real-ip-header: proxy_protocol, enable-real-ip: "true"}
              # The rack's load balancers forward to these.
              service: {nodePorts: {http: 30080, https: 30443}}
              {{- end }}
  - name: haproxy
    dependsOn: [cozystack.networking]
    components:
      - name: haproxy-ingress
        chart: {repository: "https://haproxytech.github.io/helm-charts", name: kubernetes-ingress, version: 1.52.1}
        install: {namespace: cozy-ingress-haproxy}
        valuesKey: kubernetes-ingress
        values:
          kubernetes-ingress:
            fullnameOverride: haproxy-ingress
            {{- if eq .Values._cluster.workers "none" }}
            crdjob: { {{ include "platform.tolerations" . }} }
            {{- end }}
            controller:
              {{- if eq .Values._cluster.workers "none" }}
              {{ include "platform.tolerations" . }}
              {{- end }}
              ingressClassResource: {default: true}
              service:
                type: LoadBalancer
                # Statistics and the profiler are not for the public address.
                enablePorts: {stat: false, admin: false}
              {{- if .Values.publishing.proxyProtocol }}
                nodePorts: {http: 30080, https: 30443}
              config: {proxy-protocol: "0.0.0.0/0,::/0"}
              {{- end }}
