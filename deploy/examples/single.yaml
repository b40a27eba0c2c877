# One machine that is the whole cluster, on a network that has a DHCP server already.
apiVersion: pilotlight/v1
kind: Rack
name: single
network:
  dhcp: proxy
  subnets:
    - cidr: 192.0.2.0/24
      gateway: 192.0.2.254
      dns: [192.0.2.254]
os: {channel: stable, version: 4593.2.5}
ssh:
  authorizedKeys:
    # An example key, whose private half nobody has. Replace it with your own.
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFDYWOCYXsx/YEGKrwzFq1h/QsJXCohAlanozKzQ9lRc example
kubernetes:
  version: 1.35.12
machines:
  - name: solo
    macs: ["52:54:00:00:00:01"]
    roles: [control-plane, worker]
    address: 192.0.2.11 # outside the other DHCP server's range
    disk: {serial: S4EVNX0N123456}
