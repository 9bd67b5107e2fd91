"""The search for columns that run ahead of the others, or behind them."""
