"""The back ends for both vendors' GPUs: one device class, over a thin adapter for each vendor's runtime."""
