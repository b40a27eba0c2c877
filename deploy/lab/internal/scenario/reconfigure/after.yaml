trustedCAs: [site-ca.pem]
proxy: {http: "http://192.0.2.1:3128"}
interfaces:
  boot:
    routes: [{to: 203.0.113.0/24, via: 192.0.2.1}]
groups:
  workers:
    kubelet: {maxPods: 50}
    sysexts: {greeter: {version: $GREETER}}
    interfaces: {boot: {mtu: 1450}}
    butane:
      - "{variant: flatcar, version: 1.1.0, kernel_arguments: {should_exist: [lab.setting=changed]}}"
