apiVersion: v1
kind: Secret
metadata: {name: n1-bmc, namespace: metal3}
data: {username: b3Bz, password: aHVudGVyMg==}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: n1, namespace: metal3}
spec:
  bootMACAddress: 52:54:00:00:00:01
  bmc:
    address: idrac-virtualmedia+https://198.51.100.11/redfish/v1/Systems/System.Embedded.1
    credentialsName: n1-bmc
  rootDeviceHints: {serialNumber: 0123456, minSizeGigabytes: 400}
status:
  hardware:
    systemVendor: {serialNumber: 7XK2LM3}
    nics: [{mac: "52:54:00:00:01:01"}, {mac: "52:54:00:00:00:01"}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: metal3.io/v1alpha1
    kind: BareMetalHost
    metadata: {name: n2, namespace: metal3}
    spec:
      architecture: aarch64
      bootMACAddress: 52:54:00:00:00:02
      bmc: {address: "198.51.100.12:6230", credentialsName: n2-bmc}
  - apiVersion: v1
    kind: Secret
    metadata: {name: n2-bmc, namespace: metal3}
    stringData: {username: ops, password: hunter2}
  - {apiVersion: v1, kind: Namespace, metadata: {name: metal3}}
---
