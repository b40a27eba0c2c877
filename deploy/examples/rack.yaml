# One control plane and two workers. The appliance is 192.0.2.1.
apiVersion: pilotlight/v1
kind: Rack
name: demo
network:
  dhcp: server
  subnets:
    - cidr: 192.0.2.0/24
      gateway: 192.0.2.254
      dns: [192.0.2.253]
      pool: 192.0.2.100-192.0.2.199
os: {channel: stable, version: 4593.2.5}
ssh:
  authorizedKeys:
    # An example key, whose private half nobody has. Replace it with your own.
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFDYWOCYXsx/YEGKrwzFq1h/QsJXCohAlanozKzQ9lRc example
kubernetes:
  version: 1.35.12
  endpoint: 192.0.2.10
machines:
  - name: cp1
    macs: ["52:54:00:00:00:01"]
    roles: [control-plane]
    address: 192.0.2.11
    disk: {serial: S4EVNX0N123456}
  - name: w1
    macs: ["52:54:00:00:00:02", "52:54:00:00:01:02"]
    address: 192.0.2.21
  - name: w2
    macs: ["52:54:00:00:00:03"]
