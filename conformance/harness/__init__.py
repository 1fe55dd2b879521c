"""Starts engines, gateways and clients on loopback, for the tests and the benchmarks."""
