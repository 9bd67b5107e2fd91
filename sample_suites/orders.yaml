# yaml-language-server: $schema=../docs/suite.schema.json
# A nightly load. orders.csv has four planted faults, and orders_good.csv has none.
version: 1
name: orders
key: [order_id]
rules:
  - rule: file_structure
  - rule: misaligned_rows
  - rule: missing_columns
    required: [order_id, amount]
    max_missing: 0.05
  - rule: duplicate_rows
    columns: [order_id]
  - rule: disguised_missing
  - rule: outliers
    columns: [amount, weight_kg]
  - rule: robust_mahalanobis
    columns: [distance_km, minutes]
  - rule: hampel
    columns: [amount]
    by: [region]
    threshold: 5
    max_fraction: 0.02
  - rule: constant_columns
    severity: warn
  - rule: duplicate_columns
    severity: warn
