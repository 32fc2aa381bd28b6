# Alert rules for the metrics of `lakegate serve` and `lakegate stream --metrics-listen`. See docs/alerts.md.
# If a server watches a table that a stream also reports, select one of the two with a `job` label.
groups:
  - name: lakegate
    rules:
      - alert: LakegateWritesRefused
        expr: increase(lakegate_writes_total{outcome="refused"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table }} refused a write in the last 10 minutes"

      - alert: LakegateManyRecordsQuarantined
        expr: |
          sum by (job, table) (rate(lakegate_records_total{outcome="quarantined"}[10m]))
            / sum by (job, table) (rate(lakegate_records_total{outcome=~"written|quarantined"}[10m]))
            > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.table }} quarantines {{ $value | humanizePercentage }} of its new records"

      - alert: LakegateProposalWaiting
        expr: lakegate_open_proposals > 0
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table }} has had an open proposal for 4 hours"

      - alert: LakegateChangedFromOutside
        expr: lakegate_unacknowledged_outside_changes > 0
        labels:
          severity: critical
        annotations:
          summary: "Another engine changed the schema or policy of {{ $labels.table }}"

      - alert: LakegateShareBroken
        expr: lakegate_share_broken > 0
        labels:
          severity: critical
        annotations:
          summary: "Recipients of {{ $labels.share }} cannot read {{ $labels.table }}"

      - alert: LakegateTableUnreadable
        expr: lakegate_table_unreadable > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The server cannot read {{ $labels.table }}; its log says why"

      - alert: LakegateAlertsNotDelivered
        expr: lakegate_alert_destination_failing > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Alerts to {{ $labels.destination }} have failed for 15 minutes"
