# The plant was shut down for 20% of these readings. They inflate the standard deviation so much
# that the 3-sigma rule finds none of them, while Hampel finds them all.
version: 1
name: flow_meter
key: [time]
rules:
  - rule: three_sigma
    columns: [flow]
  - rule: hampel
    columns: [flow]
  - rule: common_mode_outliers
    columns: [flow, pressure, pump_amps]
  - rule: outlier_fraction
    columns: [pressure]
    detector: boxplot
    max_fraction: 0.05
    severity: warn
  - rule: rolling_hampel
    columns: [pump_amps]
    window: 21
    threshold: 6
    order_by: [time]
