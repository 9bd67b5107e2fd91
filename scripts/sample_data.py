"""Writes the tables in sample_suites/. They are synthetic and seeded."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent.parent / "sample_suites"


def orders(seed: int, size: int = 600) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    km = (rng.gamma(5, 9, size) + 8).round(1)
    return pd.DataFrame(
        {
            "order_id": 10_001 + seed * size + np.arange(size),
            "ordered": pd.Timestamp("2026-03-01")
            + pd.to_timedelta(seed * 1440 + np.sort(rng.integers(1440, size=size)), "min"),
            "region": rng.choice(["north", "south", "east", "west"], size),
            "items": rng.poisson(2.5, size) + 1,
            "amount": rng.lognormal(3.8, 0.4, size).round(2),
            "distance_km": km,
            "minutes": (km * rng.normal(1.3, 0.05, size) + 6).round().astype(int),
            "weight_kg": rng.normal(12, 2, size).round(1),
        }
    )


def faulty_orders() -> pd.DataFrame:
    load = orders(1)
    load.loc[17, "amount"] = 9400.0
    load.loc[[88, 231, 232, 410, 555], "weight_kg"] = -999.0
    load.loc[300, ["distance_km", "minutes"]] = [25.0, 118]
    load = load.astype(object)
    for row in (120, 121, 122):
        load.iloc[row, 3:] = [*load.iloc[row, 4:], None]
    return load


def flow_meter() -> pd.DataFrame:
    rng = np.random.default_rng(2)
    running = (np.arange(500) < 280) | (np.arange(500) >= 380)
    readings = {"flow": (420, 14), "pressure": (6.2, 0.2), "pump_amps": (38, 1.5)}
    return pd.DataFrame(
        {
            "time": pd.date_range("2026-03-01", periods=500, freq="10min"),
            **{
                name: np.where(
                    running, rng.normal(level, noise, 500), level * rng.uniform(0, 0.01, 500)
                ).round(2)
                for name, (level, noise) in readings.items()
            },
        }
    )


def laboratory() -> pd.DataFrame:
    rng = np.random.default_rng(3)
    copper = rng.normal(3.2, 0.12, 24)
    table = pd.DataFrame(
        {
            "vial": [f"V{n:02}" for n in range(1, 25)],
            "copper_ppm": copper.round(2),
            "zinc_ppm": (copper * 4 + rng.normal(0, 0.1, 24)).round(2),
        }
    )
    table.loc[16, "copper_ppm"] = 4.4
    return table


def survey() -> pd.DataFrame:
    rng, rows = np.random.default_rng(4), np.arange(300)
    site, length = (
        rng.choice(["A", "B", "C", "D"], 300),
        rng.normal(40, 4, 300) + 30 * (rows >= 150),
    )
    table = pd.DataFrame(
        {
            "plant": rows + 1,
            "site": site,
            "soil": pd.Series(site).map({"A": "clay", "B": "sand", "C": "loam", "D": "peat"}),
            "treated": rows >= 150,
            "length_cm": length.round(1),
            "length_in": (length / 2.54).round(2),
            "width_cm": (length / 4 + rng.normal(0, 0.2, 300)).round(1),
            "ph": (rng.normal(6.5, 0.2, 300) + 1.5 * (site == "C")).round(2),
            "rain_mm": np.where(rows % 2, np.nan, rng.gamma(3, 5, 300).round(1)),
            "leaves": rng.poisson(20, 300).astype(object),
        }
    )
    table.loc[200:, "width_cm"] = table["width_cm"].shift()
    table.loc[40, "soil"], table.loc[61, "leaves"], table.loc[9, "plant"] = "chalk", "lots", 9
    return table


if __name__ == "__main__":
    tables = {
        "orders": faulty_orders(),
        "orders_good": orders(0),
        "flow_meter": flow_meter(),
        "laboratory": laboratory(),
        "survey": survey(),
    }
    for name, table in tables.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)
