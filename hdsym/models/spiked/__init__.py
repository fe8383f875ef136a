"""The spiked Wigner model."""
