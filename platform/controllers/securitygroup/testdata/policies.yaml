# Each case is the spec of a SecurityGroup named db, and the rules of its policy.
- name: one kind of peer in each rule
  group:
    ingress:
      - fromApp: [{kind: Postgres, name: replica}, {apiGroup: helm.sh, kind: Release, name: shop}]
        fromSG: [backup]
        fromCIDR: [192.0.2.0/24, 198.51.100.7, "2001:db8::7"]
        toPorts: [{ports: [{port: 5432, protocol: tcp}, {port: metrics}]}]
  policy:
    ingress:
      - fromEndpoints:
          - matchLabels: {apps.cozystack.io/application.group: apps.cozystack.io, apps.cozystack.io/application.kind: Postgres, apps.cozystack.io/application.name: replica}
          - matchLabels: {apps.cozystack.io/application.group: helm.sh, apps.cozystack.io/application.kind: Release, apps.cozystack.io/application.name: shop}
          - matchLabels: {securitygroup.sdn.cozystack.io/backup: ""}
        toPorts: [{ports: [{port: "5432", protocol: TCP}, {port: metrics, protocol: ANY}]}]
      - fromCIDR: [192.0.2.0/24, 198.51.100.7/32, "2001:db8::7/128"]
        toPorts: [{ports: [{port: "5432", protocol: TCP}, {port: metrics, protocol: ANY}]}]

- name: names bring a DNS rule
  group:
    egress:
      - {toSG: [cache], toCIDR: [203.0.113.0/24], toFQDNs: [{matchName: example.com, matchPattern: "*.example.com"}]}
  policy:
    egress:
      - toEndpoints: [{matchLabels: {securitygroup.sdn.cozystack.io/cache: ""}}]
      - toCIDR: [203.0.113.0/24]
      - toFQDNs: [{matchName: example.com}, {matchPattern: "*.example.com"}]
      - toEndpoints: [{matchLabels: {"k8s:io.kubernetes.pod.namespace": kube-system, "k8s:k8s-app": kube-dns}}]
        toPorts: [{ports: [{port: "53", protocol: ANY}], rules: {dns: [{matchPattern: "*"}]}}]

- name: ports alone, and empty ports
  group:
    ingress: [{toPorts: [{ports: [{protocol: UDP}, {port: "", protocol: sctp}]}]}, {}]
    egress: [{toPorts: [{}]}]
  policy:
    ingress: [{toPorts: [{ports: [{port: "0", protocol: UDP}, {port: "0", protocol: SCTP}]}]}]
    egress: [{toPorts: [{ports: [{port: "0", protocol: ANY}]}]}]

- name: a direction that allows nothing
  group: {ingress: [{}, {fromSG: []}], egress: []}
  policy: {ingress: [{}]}
