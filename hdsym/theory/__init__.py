"""The mean-field theory, all of it built on one scalar channel."""
