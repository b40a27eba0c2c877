apiVersion: pilotlight/v1
kind: Rack
name: lab
network:
  dhcp: server
  subnets:
    # The appliance routes nothing, but a node needs a default route to reach Services.
    - cidr: 192.0.2.0/24
      gateway: 192.0.2.1
      dns: [192.0.2.1]
      pool: 192.0.2.100-192.0.2.199
os: {channel: stable, version: 4593.2.5}
ssh:
  authorizedKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIE7Icr0WdS66TWw8bV3mv9+ujd6YRPiVMgH32tgTu5q1"]
upstreams:
  flatcar: http://192.0.2.1:9000/release
  flatcarKey: http://192.0.2.1:9000/key.asc
  flatcarFingerprint: "3542F0877615413C65AF2B3BE0F9F8076767C378"
  sysexts: http://192.0.2.1:9000/extensions
  registries:
    registry.k8s.io: http://192.0.2.1:5000
    docker.io: http://192.0.2.1:5000
    ghcr.io: http://192.0.2.1:5000
  charts:
    https://fluxcd-community.github.io/helm-charts: http://192.0.2.1:9000/charts
images: [docker.io/library/busybox:test]
kubernetes:
  controllerManagerArgs: {cluster-signing-duration: 12m0s}
  version: 1.34.3
  endpoint: 192.0.2.10
  # The nodes' disks are small, and the limits of conntrack are the host's.
  kubelet:
    imageGCHighThresholdPercent: 100
    evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
  kubeProxy:
    conntrack: {maxPerCore: 0}
platform:
  values:
    # The lab has no images of the others.
    networking: {variant: bridge}
    bundles: {disabledPackages: [cozystack.metallb, cozystack.cert-manager]}
upkeep: {certificateLifetime: 365d, snapshotsKept: 5}
groups:
  edge:
    proxy: {http: "http://alice:not-a-real-password@proxy.example.com:3128"}
    containerd: {registries: {registry.example.com: {username: robot, password: not-a-real-password}}}
  storage: {labels: {tier: storage}, sysctls: {vm.swappiness: 1}, butane: [storage.bu]}
machines:
  - name: cp1
    macs: ["52:54:00:00:00:01"]
    address: 192.0.2.11
    disk: {serial: LAB-DISK-001}
    roles: [control-plane]
  - name: cp2
    macs: ["52:54:00:00:00:02"]
    address: 192.0.2.12
    disk: {serial: LAB-DISK-002}
    roles: [control-plane]
  - name: cp3
    macs: ["52:54:00:00:00:03"]
    address: 192.0.2.13
    disk: {serial: LAB-DISK-003}
    roles: [control-plane]
  - name: w1
    macs: ["52:54:00:00:00:04"]
    address: 192.0.2.14
    disk: {serial: LAB-DISK-004}
    roles: [worker]
  - name: w2
    macs: ["52:54:00:00:00:05"]
    address: 192.0.2.15
    disk: {serial: LAB-DISK-005}
    roles: [worker]
  - name: s1
    macs: ["52:54:00:00:00:06"]
    groups: [storage]
    bmc: {address: "https://198.51.100.21", username: pilotlight, passwordFile: bmc.password}
