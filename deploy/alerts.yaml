# Example Prometheus rules, for a scrape job named "pilotlight". See docs/monitoring.md.
groups:
  - name: pilotlight
    rules:
      - alert: PilotlightDown
        expr: up{job="pilotlight"} == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The appliance does not answer. The cluster runs on, but no machine can be installed."}
      - alert: PilotlightImpostor
        expr: pilotlight_machines_alarmed > 0
        labels: {severity: critical}
        annotations: {summary: "Something has posed as a machine. See `pilotlight machines`."}
      - alert: PilotlightMachineStuck
        expr: pilotlight_machines_stuck{cause!~"no-dhcp|silent|powered-off"} > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} machine(s) are stuck on {{ $labels.cause }}. See `pilotlight explain`."}
      - alert: PilotlightMachineSilent
        expr: pilotlight_machines_silent > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} machine(s) are off, or their agents do not call. See `pilotlight status`."}
      - alert: PilotlightAssetFailing
        expr: pilotlight_assets{state="failed"} > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "An asset cannot be fetched or verified. See `pilotlight status`."}
      - alert: PilotlightClusterDown
        expr: pilotlight_cluster_ready == 0 and on (instance) pilotlight_machines{phase="ready"} > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The Kubernetes API does not answer the appliance."}
      - alert: PilotlightPackageUnhealthy
        expr: pilotlight_packages{ready="false"} > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "A platform Package is not Ready. See `pilotlight status`."}
      - alert: PilotlightPoolFull
        expr: pilotlight_pools_full > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "An address pool has nothing left."}
      - alert: PilotlightCertificateExpiring
        expr: pilotlight_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.name }} {{ $labels.machine }} expires within 30 days. See `pilotlight certs`."}
      - alert: PilotlightUpkeepFailed
        expr: pilotlight_machines_set_back > 0 or pilotlight_upgrade_halted > 0 or pilotlight_reboot_halted > 0
        labels: {severity: warning}
        annotations: {summary: "A renewal, an upgrade, a reboot or a replacement has failed. See `pilotlight machines`."}
      - alert: PilotlightMaintenanceForgotten
        expr: pilotlight_machines_in_maintenance > 0
        for: 7d
        labels: {severity: info}
        annotations: {summary: "Machines have been in maintenance for a week. See `pilotlight status`."}
      - alert: PilotlightDriftWaiting
        expr: pilotlight_drift_waiting > 0
        for: 1d
        labels: {severity: warning}
        annotations: {summary: "Machines have differed from the rack file for a day. See `pilotlight upgrade --dry-run`."}
      - alert: PilotlightSnapshotOld
        expr: time() - pilotlight_etcd_snapshot_timestamp_seconds > 86400 and on (instance) pilotlight_cluster_ready == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "etcd has not been saved for a day. See `pilotlight status`."}
      - alert: PilotlightSnapshotUnrestorable
        expr: pilotlight_etcd_unrestorable > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "A snapshot of etcd could not be restored. See `pilotlight status`."}
      - alert: PilotlightPatchAvailable
        expr: pilotlight_updates_available{kind="patch"} > 0
        for: 7d
        labels: {severity: info}
        annotations: {summary: "A patch release of {{ $labels.component }} has been available for a week. See `pilotlight updates`."}
      - alert: PilotlightSupportEnding
        expr: pilotlight_support_end_timestamp_seconds - time() < 60 * 86400 unless pilotlight_support_ended == 1
        labels: {severity: info}
        annotations: {summary: "Security fixes for the rack's {{ $labels.component }} end within 60 days. See `pilotlight updates`."}
      - alert: PilotlightSupportEnded
        expr: pilotlight_support_ended == 1
        labels: {severity: warning}
        annotations: {summary: "The rack's {{ $labels.component }} gets no more security fixes. See `pilotlight updates`."}
      - alert: PilotlightUpdateCheckFailing
        expr: pilotlight_updates_check_failed == 1
        for: 1d
        labels: {severity: warning}
        annotations: {summary: "Newer releases of {{ $labels.component }} have been unknown for a day. See `pilotlight updates`."}
