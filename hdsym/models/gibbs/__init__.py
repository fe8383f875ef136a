"""Gibbs measures at finite temperature, solved by the replica method."""
