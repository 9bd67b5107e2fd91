"""Outlier detectors and anomaly audits for pandas, pandera and Great Expectations."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so `--help` starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
