apiVersion: pilotlight/v1
kind: Rack
name: demo
network: {dhcp: server, subnets: [{cidr: 192.0.2.0/24, pool: 192.0.2.100-192.0.2.199}]}
os: {version: 4593.2.5}
proxy: {http: "http://alice:s3cret-proxy@proxy.example.com:3128"}
containerd: {registries: {registry.example.com: {username: robot, password: s3cret-rack}}}
groups:
  edge:
    proxy: {https: "http://s3cret-token@proxy.example.com:3128"}
    containerd: {registries: {registry.example.com: {username: robot, password: s3cret-group}}}
machines:
  - name: w1
    macs: ["52:54:00:00:01:01"]
    groups: [edge]
    bmc: {address: "https://192.0.2.211", username: admin, password: s3cret-bmc}
    proxy: {http: "http://alice:s3cret-own@proxy.example.com:3128"}
    containerd: {registries: {quay.example.com: {username: robot, password: s3cret-machine}}}
