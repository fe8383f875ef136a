"""The rules behind `gaussian_average`: from an integrand to terms, moments and a short formula."""
