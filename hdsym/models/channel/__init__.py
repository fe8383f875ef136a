"""The Gaussian channel."""
