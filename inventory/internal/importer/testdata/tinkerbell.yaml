apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata:
  name: cp1
  labels: {type: cp}
spec:
  bmcRef: {apiGroup: bmc.tinkerbell.org, kind: Machine, name: bmc-cp1}
  disks: [{device: /dev/nvme0n1}]
  interfaces:
    - dhcp:
        arch: x86_64
        hostname: cp1
        mac: 52:54:00:00:00:01
        ip: {address: 192.0.2.11, netmask: 255.255.255.0, gateway: 192.0.2.1}
        name_servers: [192.0.2.2]
    - dhcp:
        mac: 52:54:00:00:01:01
        vlan_id: "20"
        ip: {address: 10.0.20.5, netmask: 255.255.255.0}
---
apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Machine
metadata: {name: bmc-cp1}
spec:
  connection:
    host: 198.51.100.11
    authSecretRef: {name: bmc-cp1-auth, namespace: tink}
---
apiVersion: v1
kind: Secret
metadata: {name: bmc-cp1-auth, namespace: tink}
stringData: {username: root, password: hunter2}
