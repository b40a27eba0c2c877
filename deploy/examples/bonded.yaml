# yaml-language-server: $schema=../../docs/rack.schema.json
# Every machine on an LACP bond, and a storage machine with a VLAN and a disk of its own.
apiVersion: pilotlight/v1
kind: Rack
name: demo
network:
  subnets:
    - {cidr: 192.0.2.0/24, gateway: 192.0.2.254, dns: [192.0.2.253], mtu: 9000}
os: {channel: stable, version: 4593.2.5}
kubernetes: {version: 1.35.12}

hostname: "{name}.rack1.example.com"
proxy: {http: "http://proxy.example.com:3128", noProxy: [.example.com]}
sysctls: {fs.inotify.max_user_instances: 8192}
interfaces:
  bond0:
    bond: {mode: 802.3ad, hashPolicy: layer3+4}

groups:
  storage:
    labels: {tier: storage}
    taints: [{key: tier, value: storage, effect: PreferNoSchedule}]
    interfaces:
      storage: {vlan: {id: 100}, mtu: 9000}
    butane: [storage.bu]

machines:
  - name: cp1
    macs: ["52:54:00:00:00:01", "52:54:00:00:01:01"]
    roles: [control-plane, worker]
    address: 192.0.2.11
    disk: {serial: S4EVNX0N123456}
  - name: w1
    macs: ["52:54:00:00:00:02", "52:54:00:00:01:02"]
    address: 192.0.2.21
    disk: {serial: S4EVNX0N123457}
    groups: [storage]
    interfaces:
      storage: {addresses: [198.51.100.21/24, "2001:db8:100::21/64"]}
