# Learned from 600 rows in 1 batch, to stop at most 1% of good batches.
# Review it, then commit it. To loosen a rule, lower its weight; `dq-outliers rules NAME` explains each.
version: 1
name: orders_learned
key: [order_id]
rules:
  # The columns and their types
  - {rule: column_types, types: {order_id: number, ordered: date, region: text, items: number, amount: number, distance_km: number, minutes: number, weight_kg: number}}
  # Columns that vary, differ from each other and stay in line
  - {rule: constant_columns, columns: [order_id, ordered, region, items, amount, distance_km, minutes, weight_kg]}
  - {rule: duplicate_columns, columns: [order_id, ordered, region, items, amount, distance_km, minutes, weight_kg]}
  - {rule: misaligned_rows}
  - {rule: slipped_columns, columns: [items, amount, distance_km, minutes, weight_kg]}
  # Never missing
  - {rule: usual_missing, columns: [order_id, ordered, region, items, amount, distance_km, minutes, weight_kg], weight: 600, alpha: 0.0005}
  # order_id is an identifier, so its level is not judged
  - {rule: range, columns: [order_id], lower: 0}
  - {rule: usual_spikes, columns: [order_id], share: 0.0017, decimals: 0, weight: 600, alpha: 0.0005}
  - {rule: duplicate_rows, columns: [order_id]}
  # ordered is a date, so its level is not judged
  - {rule: range, columns: [ordered], lower: '2016-02-29', upper: '2076-03-01'}
  # region
  - {rule: usual_spikes, columns: [region], share: 0.0017, common: [[west, 0.27], [south, 0.26], [north, 0.26], [east, 0.23]], weight: 600, alpha: 0.0005}
  # items
  - {rule: range, columns: [items], lower: 0, upper: 24}
  - {rule: usual_levels, columns: [items], quantiles: [1, 1, 1, 2, 2, 3, 4, 5, 6, 7, 9], slack: 0.1, weight: 600, alpha: 0.0005}
  # amount
  - {rule: range, columns: [amount], lower: 0, upper: 510}
  - {rule: usual_levels, columns: [amount], quantiles: [14.4, 18.6, 24.7, 27.6, 34, 44.4, 62.2, 78.9, 90.7, 109.3, 164.5], slack: 1, weight: 600, alpha: 0.0005}
  - {rule: usual_spikes, columns: [amount], share: 0.005, decimals: 2, weight: 600, alpha: 0.0005}
  # distance_km
  - {rule: range, columns: [distance_km], lower: 0, upper: 1000}
  - {rule: usual_levels, columns: [distance_km], quantiles: [14.7, 19.7, 26.6, 30.5, 38.3, 49.1, 62.4, 77.6, 86.7, 110.1, 134.3], slack: 1, weight: 600, alpha: 0.0005}
  - {rule: usual_spikes, columns: [distance_km], decimals: 1, weight: 600, alpha: 0.0005}
  # minutes
  - {rule: range, columns: [minutes], lower: 0, upper: 1500}
  - {rule: usual_levels, columns: [minutes], quantiles: [24, 33, 40, 46, 56, 70, 89, 108, 119, 153, 182], slack: 2, weight: 600, alpha: 0.0005}
  - {rule: usual_spikes, columns: [minutes], share: 0.025, common: [[61, 0.03]], decimals: 0, weight: 600, alpha: 0.0005}
  # weight_kg
  - {rule: range, columns: [weight_kg], lower: -2, upper: 80}
  - {rule: usual_levels, columns: [weight_kg], quantiles: [6.2, 7.4, 8.7, 9.4, 10.6, 12, 13.2, 14.5, 15.2, 16.6, 18.3], slack: 0.1, weight: 600, alpha: 0.0005}
  - {rule: usual_spikes, columns: [weight_kg], share: 0.03, decimals: 1, weight: 600, alpha: 0.0005}
  # Columns that go together
  - {rule: usual_relation, columns: [distance_km, minutes], quantiles: [[22.7, 30.5, 38.3, 49.1, 62.4, 77.6, 98.3], [35, 46, 56, 70, 89, 108, 134]], gap: 0.055, share: 0.096,
      max_gap: 0.53, weight: 570, alpha: 0.0005}
  # A boxplot rule, fitted on the same batch and frozen
  - {rule: frozen_fences, columns: [weight_kg], fences: [{column: weight_kg, lower: 2.6999999999999993, upper: 21.075}]}
