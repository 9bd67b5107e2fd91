"""Rules that hold numbers learned from good batches, and judge a new batch against them."""
