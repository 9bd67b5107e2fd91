# 24 determinations, of which vial V17 is contaminated with copper. The classical tests agree.
version: 1
name: laboratory
key: [vial]
rules:
  - rule: grubbs
    columns: [copper_ppm, zinc_ppm]
  - rule: thompson_tau
    columns: [copper_ppm]
  - rule: tietjen_moore
    columns: [copper_ppm]
    k: 1
  - rule: generalized_esd
    columns: [copper_ppm]
    max_outliers: 3
  - rule: boxplot
    columns: [copper_ppm]
    threshold: 3
  - rule: mahalanobis
    columns: [copper_ppm, zinc_ppm]
  - rule: fragile_scale
    columns: [copper_ppm]
    k: 1
    max_change: 0.3
    severity: warn
