"""Tests that need a kernel and a system of their own. `make guest-test` runs guest_*.py."""
