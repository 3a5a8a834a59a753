"""Holding labels out, and what they then tell: intervals and gains."""
