# A full rack: three control planes that share a virtual address, six storage nodes and 31 workers.
# The appliance is 192.0.2.1. With a spreadsheet of the machines, `pilotlight import` writes the list.
apiVersion: pilotlight/v1
kind: Rack
name: forty
network:
  dhcp: server
  subnets:
    - cidr: 192.0.2.0/24
      gateway: 192.0.2.254
      dns: [192.0.2.253]
      ntp: [192.0.2.253]
      pool: 192.0.2.100-192.0.2.199
os: {channel: stable, version: 4593.2.5}
ssh:
  authorizedKeys:
    # An example key, whose private half nobody has. Replace it with your own.
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFDYWOCYXsx/YEGKrwzFq1h/QsJXCohAlanozKzQ9lRc example
kubernetes:
  version: 1.35.12
  endpoint: 192.0.2.10
groups:
  storage:
    labels: {tier: storage}
    butane: [storage.bu]
machines:
  # The serial selects the disk. It also proves the machine's identity, so a control plane gets the cluster's keys without approval.
  - {name: cp1, macs: ["52:54:00:00:00:01"], address: 192.0.2.11, roles: [control-plane, load-balancer], disk: {serial: S4EVNX0N100001}}
  - {name: cp2, macs: ["52:54:00:00:00:02"], address: 192.0.2.12, roles: [control-plane, load-balancer], disk: {serial: S4EVNX0N100002}}
  - {name: cp3, macs: ["52:54:00:00:00:03"], address: 192.0.2.13, roles: [control-plane, load-balancer], disk: {serial: S4EVNX0N100003}}

  # The storage nodes have several disks, so each names the disk to install Flatcar on.
  - {name: s1, macs: ["52:54:00:00:01:01"], address: 192.0.2.21, groups: [storage], disk: {serial: S4EVNX0N200001}}
  - {name: s2, macs: ["52:54:00:00:01:02"], address: 192.0.2.22, groups: [storage], disk: {serial: S4EVNX0N200002}}
  - {name: s3, macs: ["52:54:00:00:01:03"], address: 192.0.2.23, groups: [storage], disk: {serial: S4EVNX0N200003}}
  - {name: s4, macs: ["52:54:00:00:01:04"], address: 192.0.2.24, groups: [storage], disk: {serial: S4EVNX0N200004}}
  - {name: s5, macs: ["52:54:00:00:01:05"], address: 192.0.2.25, groups: [storage], disk: {serial: S4EVNX0N200005}}
  - {name: s6, macs: ["52:54:00:00:01:06"], address: 192.0.2.26, groups: [storage], disk: {serial: S4EVNX0N200006}}

  # The workers have one disk each, and keep the address that they get from the pool.
  - {name: w01, macs: ["52:54:00:00:02:01"]}
  - {name: w02, macs: ["52:54:00:00:02:02"]}
  - {name: w03, macs: ["52:54:00:00:02:03"]}
  - {name: w04, macs: ["52:54:00:00:02:04"]}
  - {name: w05, macs: ["52:54:00:00:02:05"]}
  - {name: w06, macs: ["52:54:00:00:02:06"]}
  - {name: w07, macs: ["52:54:00:00:02:07"]}
  - {name: w08, macs: ["52:54:00:00:02:08"]}
  - {name: w09, macs: ["52:54:00:00:02:09"]}
  - {name: w10, macs: ["52:54:00:00:02:10"]}
  - {name: w11, macs: ["52:54:00:00:02:11"]}
  - {name: w12, macs: ["52:54:00:00:02:12"]}
  - {name: w13, macs: ["52:54:00:00:02:13"]}
  - {name: w14, macs: ["52:54:00:00:02:14"]}
  - {name: w15, macs: ["52:54:00:00:02:15"]}
  - {name: w16, macs: ["52:54:00:00:02:16"]}
  - {name: w17, macs: ["52:54:00:00:02:17"]}
  - {name: w18, macs: ["52:54:00:00:02:18"]}
  - {name: w19, macs: ["52:54:00:00:02:19"]}
  - {name: w20, macs: ["52:54:00:00:02:20"]}
  - {name: w21, macs: ["52:54:00:00:02:21"]}
  - {name: w22, macs: ["52:54:00:00:02:22"]}
  - {name: w23, macs: ["52:54:00:00:02:23"]}
  - {name: w24, macs: ["52:54:00:00:02:24"]}
  - {name: w25, macs: ["52:54:00:00:02:25"]}
  - {name: w26, macs: ["52:54:00:00:02:26"]}
  - {name: w27, macs: ["52:54:00:00:02:27"]}
  - {name: w28, macs: ["52:54:00:00:02:28"]}
  - {name: w29, macs: ["52:54:00:00:02:29"]}
  - {name: w30, macs: ["52:54:00:00:02:30"]}
  - {name: w31, macs: ["52:54:00:00:02:31"]}
