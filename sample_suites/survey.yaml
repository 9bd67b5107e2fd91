# A field survey with one fault for each of the audits that look past single values.
version: 1
name: survey
rules:
  - rule: slipped_columns
    columns: [length_cm, length_in, width_cm]
  - rule: key_mismatch
    key: [site]
    columns: [soil]
  - rule: duplicate_columns
    match: units
  - rule: duplicate_rows
    columns: [plant]
  - rule: mixed_types
  - rule: missing_pattern
    severity: warn
  - rule: inconsistent_groups
    columns: [ph]
    by: [site]
  - rule: irrelevant_columns
    columns: [plant]
    target: treated
    severity: warn
  - rule: noise_columns
    columns: [length_cm, length_in, rain_mm]
    severity: warn
